'use strict';
// Sets up the globals, and exports the hooks that `src/engine.rs` calls.

/** @type {Map<string, {exports: unknown}>} */
const builtIns = new Map();

/** @param {string} path */
function require(path) {
  const name = path.slice('./'.length);
  let module = builtIns.get(name);
  if (!module) {
    builtIns.set(name, (module = { exports: {} }));
    const source = `(function (module, require, host) {${host.builtInSource(name)}})`;
    host.evaluate(source, `js-host:${name}`)(module, require, host);
  }
  return /** @type {any} */ (module.exports);
}

const { place, thrownAt } = require('./stack');
const { addMissing } = require('./missing');
const { awaiting, iterating, queueMicrotask: queueJob } = require('./context');
const { BUILT_IN_NAMES, hooks: moduleHooks, imported, importing } = require('./modules');
const { process, hooks } = require('./process');

Object.assign(globalThis, require('./timers'), {
  console: addMissing('console', require('./console')),
  global: globalThis,
  process: addMissing('process', process),
  queueMicrotask: queueJob,
});
const counting = (/** @type {number} */ limit) => (host.countTo(limit), 0);
Object.defineProperty(globalThis, '__host', {
  value: {
    awaiting,
    counting,
    iterating,
    imported,
    importing,
    ...require('./require-esm').callbacks,
  },
});
Object.defineProperty(globalThis, 'performance', {
  value: addMissing('performance', { now: host.now, timeOrigin: host.virtualEpoch ?? Date.now() }),
});

/** @type {(name: string, get: () => unknown) => void} */
function addLazyGlobal(name, get) {
  const set = (/** @type {unknown} */ value) => addLazyGlobal(name, () => value);
  Object.defineProperty(globalThis, name, { get, set, configurable: true });
}

// A search starts an engine for each run, so what few scripts use is loaded when it is asked for.
const LAZY = {
  AbortController: './abort',
  AbortSignal: './abort',
  Buffer: './buffer',
  CustomEvent: './event-target',
  Event: './event-target',
  EventTarget: './event-target',
  MessageChannel: './messages',
  MessageEvent: './messages',
  MessagePort: './messages',
  structuredClone: './messages',
};
for (const [name, path] of Object.entries(LAZY)) {
  addLazyGlobal(name, () => require(path)[name]);
}
if (host.argv[0] === '[eval]') {
  for (const name of BUILT_IN_NAMES.filter((name) => !(name in globalThis))) {
    addLazyGlobal(name, () => imported(`node:${name}`));
  }
}
Object.defineProperty(globalThis, Symbol.toStringTag, { value: 'global' });
addMissing('globalThis', globalThis);

const epoch = host.virtualEpoch;
if (epoch !== undefined) {
  Date.now = () => Math.floor(epoch) + Math.floor(host.now());
  // A run on the virtual clock has to repeat itself. This is Park and Miller's generator.
  let seed = 123456789;
  Math.random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff;
  globalThis.Date = new Proxy(Date, {
    construct: (real, args, as) => Reflect.construct(real, args.length ? args : [real.now()], as),
  });
}

module.exports = {
  ...hooks,
  ...moduleHooks,
  site: place,
  thrownAt,
};
