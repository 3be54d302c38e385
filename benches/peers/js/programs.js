'use strict';
// The twins of src/programs.rs, which says what each program is.
const assert = require('node:assert');
const { AsyncLocalStorage } = require('node:async_hooks');

/** @type {(numbers: number[]) => number} */
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

/** @type {(count: number, start: (index: number) => Promise<number>) => Promise<number>} */
async function inParallel(count, start) {
  const started = [];
  for (let index = 0; index < count; index++) started.push(start(index));
  return total(await Promise.all(started));
}

const UPLOADS = 10_000;

/** @type {(key: number) => Promise<number>} */
const ask = (key) => Promise.resolve(key + 1);

/** @type {(file: number) => Promise<number>} */
async function uploadAsync(file) {
  const blob = await ask(file);
  const previous = await ask(blob);
  const version = await ask(previous);
  const query = await ask(version);
  const record = await ask(query);
  const link = await ask(record);
  const commit = await ask(link);
  return commit - file - 6;
}

/** @type {(file: number) => Promise<number>} */
const uploadThen = (file) =>
  ask(file)
    .then(ask)
    .then(ask)
    .then((version) => ask(version).then(ask))
    .then(ask)
    .then(ask)
    .then((commit) => commit - file - 6)
    .catch(() => 0);

const storage = new AsyncLocalStorage();

/** @type {(request: number) => number} */
const sees = (request) => Number(storage.getStore() === request);

/** @type {(request: number) => Promise<number>} */
const chainInScope = (request) =>
  storage.run(request, () => {
    let chain = Promise.resolve(0);
    for (let link = 0; link < 100; link++) chain = chain.then((sum) => sum + sees(request));
    return chain;
  });

/** @type {(request: number) => Promise<number>} */
const awaitsInScope = (request) =>
  storage.run(request, async () => {
    let sum = 0;
    for (let hop = 0; hop < 100; hop++) {
      await null;
      sum += sees(request);
    }
    return sum;
  });

const VALUES = 10_000;

async function* source() {
  for (let index = 0; index < VALUES; index++) yield 0;
}

/** @param {AsyncIterable<number>} input */
async function* addOne(input) {
  for await (const value of input) yield value + 1;
}

async function stages() {
  let sum = 0;
  for await (const value of addOne(addOne(source()))) sum += value;
  return sum / 2;
}

const USERS = 100;
const FRIENDS = 10;

class Loader {
  /** @type {Map<number, Promise<number>>} */
  cache = new Map();
  /** @type {{key: number, resolve: (value: number) => void}[]} */
  batch = [];

  /** @param {number} key */
  load(key) {
    let promise = this.cache.get(key);
    if (!promise) this.cache.set(key, (promise = this.enqueue(key)));
    return promise;
  }

  /** @type {(key: number) => Promise<number>} */
  enqueue(key) {
    if (this.batch.length === 0) queueMicrotask(() => process.nextTick(() => this.dispatch()));
    return new Promise((resolve) => {
      this.batch.push({ key, resolve });
    });
  }

  dispatch() {
    for (const { key, resolve } of this.batch.splice(0)) resolve(key);
  }
}

/** @type {(loader: Loader, key: number) => Promise<number>} */
async function friend(loader, key) {
  const employer = (await loader.load(key)) % 50;
  return Number((await loader.load(employer)) === employer);
}

/** @type {(loader: Loader, key: number) => Promise<number>} */
async function user(loader, key) {
  const first = USERS + ((await loader.load(key)) * FRIENDS) / 2;
  const friends = [];
  for (let index = 0; index < FRIENDS; index++) friends.push(friend(loader, first + index));
  return total(await Promise.all(friends));
}

function query() {
  const loader = new Loader();
  return inParallel(USERS, (key) => user(loader, key));
}

/** @param {(operations: number, run: () => Promise<number>) => Promise<number[]>} cpuCost */
module.exports = (cpuCost) => {
  /** @type {(count: number, operations: number, round: () => Promise<number>) => () => Promise<number[]>} */
  const rounds = (count, operations, round) => () =>
    cpuCost(count * operations, async () => {
      for (let done = 0; done < count; done++) assert.strictEqual(await round(), operations);
      return count * operations;
    });
  return {
    doxbee_async: rounds(10, UPLOADS, () => inParallel(UPLOADS, uploadAsync)),
    doxbee_then: rounds(10, UPLOADS, () => inParallel(UPLOADS, uploadThen)),
    context_handlers: rounds(100, 10_000, () => inParallel(100, chainInScope)),
    context_awaits: rounds(100, 10_000, () => inParallel(100, awaitsInScope)),
    generator_stages: rounds(20, VALUES, stages),
    loader: rounds(100, USERS * FRIENDS, query),
  };
};
