'use strict';
// Runs programs on Node's own timers, with clock.c preloaded: interpret.js PROGRAMS LOGS
// It writes one line for each program: its log, or `!reason` if that cannot be compared.
// `../interpret.rs` is its twin. It has to run on Node 10 too.

const fs = require('fs');
const { parse } = require('./program.js');
const stores = require('./stores.js');

/**
 * @typedef {import('./program.js').Statement} Statement
 * @typedef {{clear(): void, setRef(on: boolean): void, refresh?(): void}} Handle
 * @typedef {{resolve(value: number | Promise<number>): void, reject(error: number): void}} Resolver
 * @typedef {{done: boolean, isTask?: boolean, wake?: () => void, cancel?: () => void}} Future
 * @typedef {{value: number, wait?: {showsStaleWake(): boolean}}} Task
 */

const NODE_10 = process.version.startsWith('v10.');
const MOST_REPEATS = 3;
/** A program that runs for longer has a task that holds an interval, and waits in vain. */
const LONGEST_MS = 2000;

/** @type {(callback: () => void) => void} */
const microtask = NODE_10 ? (callback) => void Promise.resolve().then(callback) : queueMicrotask;

/** Moves the clock, and reads it. */
function clock(advance = 0) {
  const answer = process.env[`clock+${advance}`];
  if (!answer) throw new Error('clock.c is not preloaded');
  const [ms, polls, sleptFrom, sleptUntil] = answer.split(' ').map(Number);
  return { ms, polls, sleptFrom, sleptUntil };
}

/** @param {number[]} values */
const digest = (values) => values.reduce((sum, value) => (sum * 7 + value) % 1000, 1);

/** @param {Future | undefined} future */
function drop(future) {
  // A task that ends later wakes its last waiter all the same.
  if (!future || future.done || future.isTask) return;
  future.wake = undefined;
  if (future.cancel) future.cancel();
}

/** @type {(count: number, taken: number, handler: (value: number) => void) => Promise<number>} */
async function forAwait(count, taken, handler) {
  async function* numbers() {
    try {
      for (let number = 1; number <= count; number++) yield number;
    } finally {
      await null;
      handler(0);
    }
  }
  for await (const number of numbers()) {
    handler(number);
    if (number === taken) break;
  }
  return count;
}

class Run {
  constructor() {
    this.began = clock().ms;
    /** @type {string[]} */
    this.log = [];
    /** Why the log cannot be compared. */
    this.flaw = '';
    /** The count of polls when a timer last fired, which names that timers pass. */
    this.pass = -1;
    /** @type {Handle[]} */
    this.started = [];
    /** @type {Map<number, Handle>} */
    this.handles = new Map();
    /** @type {Map<number, number>} */
    this.repeats = new Map();
    /** @type {Map<number, Promise<number>>} */
    this.promises = new Map();
    /** @type {Map<number, Resolver>} */
    this.resolvers = new Map();
    /** @type {Map<number, Future>} */
    this.futures = new Map();
    /** @type {Map<number, AsyncGenerator<number, void>>} */
    this.generators = new Map();
    /** @type {Map<number, () => void>} What posts to each remote. */
    this.remotes = new Map();
    /** @type {unknown[]} The ports of the messages that are on their way, oldest first. */
    this.posted = [];
    /** @type {(() => void)[]} */
    this.closers = [];
  }

  /** Clears what the program left unreferenced, and returns its line. */
  finish() {
    for (const handle of this.started) handle.clear();
    for (const close of this.closers) close();
    return this.flaw ? `!${this.flaw}` : this.log.join(' ');
  }

  /** @param {unknown} label */
  emit(label) {
    this.log.push(`${label}${stores.suffix()}@${clock().ms - this.began}`);
  }

  /**
   * @param {'once' | 'again' | 'interval'} mode Whether it may run again, and if by itself.
   * @param {number} delay
   * @param {() => void} callback
   * @returns {Handle}
   */
  timer(mode, delay, callback) {
    let fired = false;
    let refreshedIn = NaN;
    let clearedLate = false;
    let start = clock().ms;
    const timer = (mode === 'interval' ? setInterval : setTimeout)(() => {
      const { ms, polls, sleptFrom, sleptUntil } = clock();
      // An overdue list waits for 1 ms, by design.
      const latest = Math.max(start + Math.max(delay, 1), sleptFrom + 1);
      if (NODE_10 && sleptUntil > latest) this.flaw = 'overslept';
      [fired, start, this.pass] = [true, ms, polls];
      if (!NODE_10 && refreshedIn === this.pass) this.flaw = 'fired-early';
      if (ms - this.began < LONGEST_MS) return callback();
      this.flaw = 'never-ends';
      clearTimeout(timer);
    }, delay);
    return this.track({
      clear: () => {
        clearedLate = fired && mode === 'again';
        clearTimeout(timer);
      },
      setRef: (on) => (on ? timer.ref() : timer.unref()),
      refresh: () => {
        // Node would set both going again, the second with no callback. nodeloop sets neither.
        if ((fired && mode === 'once') || clearedLate) return;
        if (this.pass === clock().polls) refreshedIn = this.pass;
        start = clock().ms;
        timer.refresh();
      },
    });
  }

  /** @param {() => void} callback */
  immediate(callback) {
    const immediate = setImmediate(callback);
    return this.track({
      clear: () => clearImmediate(immediate),
      setRef: (on) => (on ? immediate.ref() : immediate.unref()),
    });
  }

  /** @param {Handle} handle */
  track(handle) {
    this.started.push(handle);
    return handle;
  }

  /** @param {number} slot */
  promise(slot) {
    return this.promises.get(slot) || Promise.resolve(0);
  }

  /** @param {number} slot */
  takeFuture(slot) {
    const future = this.futures.get(slot) || { done: true };
    this.futures.delete(slot);
    return future;
  }

  /**
   * Runs the statements of a task. What follows an await is the callback of what it awaits.
   * @param {Statement[]} body
   * @param {Task} task
   * @param {() => void} done
   */
  awaitEach(body, task, done) {
    for (const [index, statement] of body.entries()) {
      const rest = stores.bind(() => this.awaitEach(body.slice(index + 1), task, done));
      switch (statement.word) {
        case 'await':
        case 'select':
          return this.awaitFutures(statement, task, rest);
        case 'await_promise':
          return void this.awaitPromise(statement, task, rest);
        case 'await_scope': {
          const [which, value] = statement.numbers;
          return stores.run(which, value, () => this.awaitEach(statement.body, task, rest));
        }
        case 'interval':
          return this.awaitTicks(statement, task, rest);
        default:
          this.step(statement, task.value);
      }
    }
    done();
  }

  /** @type {(statement: Statement, task: Task, rest: () => void) => void} */
  awaitFutures({ word, numbers }, task, rest) {
    const futures = numbers.map((slot) => this.takeFuture(slot));
    const ready = () => futures[word === 'await' ? 'every' : 'some']((future) => future.done);
    const wait = { showsStaleWake: () => futures.some((f) => f.isTask && f.done) && ready() };
    const poll = () => {
      if (task.wait !== wait) {
        // Rust allows a wake that is left from an earlier wait to poll the task, or not to.
        if (task.wait && task.wait.showsStaleWake()) this.flaw = 'stale-wake';
      } else if (ready()) {
        task.wait = undefined;
        if (word === 'select') task.value = futures.findIndex((future) => future.done);
        futures.forEach(drop);
        rest();
      }
    };
    task.wait = wait;
    for (const future of futures) future.wake = poll;
    poll();
  }

  /** @type {(statement: Statement, task: Task, rest: () => void) => Promise<void>} */
  async awaitPromise({ numbers }, task, rest) {
    try {
      task.value = await this.promise(numbers[0]);
    } catch (error) {
      task.value = -Number(error);
    }
    rest();
  }

  /** @type {(statement: Statement, task: Task, rest: () => void) => void} */
  awaitTicks({ numbers: [period, ticks], body }, task, rest) {
    let owed = 0;
    let waiting = false;
    const timer = this.timer('interval', period, () => {
      owed++;
      if (waiting) next();
    });
    const next = stores.bind(() => {
      if (ticks === 0) {
        timer.clear();
        return rest();
      }
      waiting = owed === 0;
      if (waiting) return;
      owed--;
      ticks--;
      this.awaitEach(body, task, next);
    });
    next();
  }

  /** @param {Statement[]} body */
  handler(body) {
    return (value = 0) => {
      for (const statement of body) this.step(statement, value);
      return value + 1;
    };
  }

  /** @type {(statement: Statement, value: number) => void} */
  step(statement, value) {
    const [slot, argument] = statement.numbers;
    const handle = this.handles.get(slot);
    const resolver = this.resolvers.get(slot);
    switch (statement.word) {
      case 'log':
        return this.emit(slot);
      case 'show':
        return this.emit(`${slot}=${value}`);
      case 'busy_wait':
        return void clock(slot);
      case 'throw':
        throw slot;
      case 'queue_tick':
        return process.nextTick(this.handler(statement.body));
      case 'queue_microtask':
        return microtask(() => this.handler(statement.body)());
      case 'scope':
        return stores.run(slot, argument, () => this.handler(statement.body)(value));
      case 'generator':
        return void this.generators.set(slot, this.generator(slot, argument, statement.body));
      case 'remote':
        return void this.remotes.set(slot, this.remote(statement.body));
      case 'post': {
        const post = this.remotes.get(slot);
        return post && this.mayRepeat(slot) ? post() : undefined;
      }
      case 'unhandled':
        return void this.promise(slot).then((value) => value);
      case 'drop':
        return drop(this.takeFuture(slot));
      case 'clear':
        return handle && handle.clear();
      case 'set_ref':
        return handle && handle.setRef(argument === 1);
      case 'refresh':
        return handle && handle.refresh && this.mayRepeat(slot) ? handle.refresh() : undefined;
      case 'fulfil':
        return resolver && resolver.resolve(argument);
      case 'follow':
        return resolver && resolver.resolve(this.promise(argument));
      case 'fail':
        return resolver && resolver.reject(argument);
      default:
        this.fillSlot(statement);
    }
  }

  /** @param {number} slot */
  mayRepeat(slot) {
    const count = (this.repeats.get(slot) || 0) + 1;
    this.repeats.set(slot, count);
    return count <= MOST_REPEATS;
  }

  /** @type {(slot: number, count: number, body: Statement[]) => AsyncGenerator<number, void>} */
  async *generator(slot, count, body) {
    try {
      for (let number = 1; number <= count; number++) {
        await new Promise((resolve) => this.awaitEach(body, { value: 0 }, () => resolve(0)));
        this.emit(`yield${slot}`);
        yield number;
      }
    } finally {
      this.emit(`return${slot}`);
    }
  }

  /**
   * Opens a port that runs `body` for each message, and returns what posts one.
   * @param {Statement[]} body
   */
  remote(body) {
    const { port1, port2 } = new MessageChannel();
    port1.on('message', (/** @type {number} */ polls) => {
      if (polls === clock().polls) this.flaw = 'post-within-a-phase';
      if (this.posted.shift() !== port1) this.flaw = 'ports-take-turns';
      if (body.some(({ word }) => word === 'throw')) this.flaw = 'throw-in-a-message';
      this.handler(body)();
    });
    port1.unref();
    this.closers.push(() => port1.removeAllListeners().close());
    return () => {
      this.posted.push(port1);
      port2.postMessage(clock().polls);
      void process.env['clock-posted'];
    };
  }

  /** @param {Statement} statement */
  fillSlot(statement) {
    const [slot] = statement.numbers;
    const handle = this.makeHandle(statement);
    const future = this.makeFuture(statement);
    if (handle) {
      this.handles.set(slot, handle);
    } else if (future) {
      drop(this.futures.get(slot));
      this.futures.set(slot, future);
    } else {
      const promise = this.makePromise(statement);
      promise.catch(() => 0);
      this.promises.set(slot, promise);
    }
  }

  /** @type {(statement: Statement) => Handle | undefined} */
  makeHandle({ word, numbers: [, delay, runs], body }) {
    const callback = this.handler(body);
    if (word === 'set_immediate') return this.immediate(callback);
    if (word === 'set_timeout') return this.timer('once', delay, callback);
    if (word === 'set_timeout_mut') return this.timer('again', delay, callback);
    if (word !== 'set_interval') return undefined;
    const timer = this.timer('interval', delay, () => {
      try {
        callback();
      } finally {
        if (--runs === 0) timer.clear();
      }
    });
    return timer;
  }

  /** @type {(statement: Statement) => Future | undefined} */
  makeFuture({ word, numbers, body }) {
    /** @type {Future} */
    const future = { done: false, isTask: word.startsWith('spawn') };
    const finish = () => {
      future.done = true;
      if (future.wake && future.isTask) microtask(future.wake);
      else if (future.wake) future.wake();
    };
    const start = () => this.awaitEach(body, { value: 0 }, finish);
    if (word === 'sleep') future.cancel = this.timer('once', numbers[1], finish).clear;
    else if (word === 'immediate') future.cancel = this.immediate(finish).clear;
    else if (word === 'next_tick') process.nextTick(finish);
    else if (word === 'microtask') microtask(finish);
    else if (word === 'spawn') microtask(start);
    else if (word === 'spawn_eager') start();
    else return undefined;
    return future;
  }

  /** @type {(statement: Statement) => Promise<number>} */
  makePromise({ word, numbers, body }) {
    const [slot, argument, returned] = numbers;
    const handler = this.handler(body);
    const inputs = () => numbers.slice(1).map((input) => this.promise(input));
    switch (word) {
      case 'resolve':
        return Promise.resolve(argument);
      case 'reject':
        return Promise.reject(argument);
      case 'with_resolvers':
        return new Promise((resolve, reject) => this.resolvers.set(slot, { resolve, reject }));
      case 'next':
      case 'close': {
        const generator = this.generators.get(argument);
        const answer = generator && (word === 'next' ? generator.next() : generator.return());
        return Promise.resolve(answer).then((result) => (result && result.value) || 0);
      }
      case 'then':
        return this.promise(argument).then(handler);
      case 'catch':
        return this.promise(argument).catch(handler);
      case 'finally':
        return this.promise(argument).finally(handler);
      case 'and_then':
        return this.promise(argument).then((value) => {
          handler(value);
          return this.promise(returned);
        });
      case 'try_then':
        return this.promise(argument).then((value) => {
          throw handler(value);
        });
      case 'then_or_else':
        return this.promise(argument).then(
          (value) => {
            throw handler(value);
          },
          (error) => (handler(error), this.promise(returned)),
        );
      case 'or_else':
        return this.promise(argument).catch((error) => (handler(error), this.promise(returned)));
      case 'rethrow':
        return this.promise(argument).catch((error) => {
          throw handler(error);
        });
      case 'all_of':
        return Promise.all([this.promise(argument), this.promise(returned).then(String)]).then(
          ([number, text]) => digest([number, Number(text)]),
        );
      case 'return_promise':
        return (async () => (handler(), this.promise(argument)))();
      case 'for_await':
        return forAwait(argument, returned, handler);
      case 'race':
        return Promise.race(inputs());
      case 'all':
        return Promise.all(inputs()).then(digest);
      case 'all_settled':
        return Promise.allSettled(inputs()).then((results) =>
          digest(results.map((result) => ('value' in result ? result.value : result.reason + 10))),
        );
      case 'any':
        return new Promise((resolve, reject) => {
          Promise.any(inputs())
            .then(resolve)
            .catch((error) => reject(digest(error.errors)));
        });
      case 'from_async':
        return new Promise((resolve, reject) =>
          this.awaitEach(body, { value: 0 }, () => (argument === 1 ? resolve : reject)(slot)),
        );
      default:
        throw new Error(`unknown statement \`${word}\``);
    }
  }
}

const programs = fs.readFileSync(process.argv[2], 'utf8').split('\n');
/** @type {string[]} */
const lines = [];
/** @type {Run | undefined} */
let run;

function startNext() {
  run = new Run();
  run.awaitEach(parse(programs[lines.length]), { value: 0 }, () => {});
}

process.on('uncaughtException', (thrown, origin) => {
  if (run && origin === 'unhandledRejection') return run.emit('unhandled');
  if (!run || typeof thrown !== 'number') throw thrown;
  run.emit(thrown);
  // After a microtask has thrown, Node lends its stores to the later ones that have none. We do not.
  stores.clear();
});
// A program starts once the loop of the one before has ended.
process.on('beforeExit', () => {
  if (!run) return lines.length < programs.length ? startNext() : undefined;
  lines.push(run.finish());
  run = undefined;
  // This outlasts every list and wake-up that the program left behind.
  if (lines.length < programs.length) setTimeout(() => {}, 1000);
});
process.on('exit', () => {
  if (run) lines.push(run.finish());
  fs.writeFileSync(process.argv[3], lines.map((line) => `${line}\n`).join(''));
});
startNext();
