'use strict';
// `timers/promises`.

const { abortError, checkBoolean, invalidType, withCode } = require('./errors');
const { checkOptions } = require('./missing');
const timers = require('./timers');

/** @typedef {{signal?: InstanceType<typeof import('./abort').AbortSignal>, ref?: boolean}} Options */
/** @typedef {{unref(): unknown} & Disposable} Timer */

/**
 * Starts a timer that obeys `options`, and returns the function that ends it.
 * @type {(options: Options, start: () => Timer, onAbort: () => void) => () => void}
 */
function startWith(options, start, onAbort) {
  if (typeof options !== 'object' || options === null)
    throw invalidType('options', 'object', options);
  const { signal, ref = true } = checkOptions('timers/promises', options, ['signal', 'ref']);
  checkBoolean(ref, 'options.ref');
  if (signal !== undefined) require('./abort').checkSignal(signal, 'options.signal');
  if (signal?.aborted) throw abortError(options.signal);
  const timer = start();
  if (!ref) timer.unref();
  const abort = () => {
    timer[Symbol.dispose]();
    onAbort();
  };
  signal?.addEventListener('abort', abort);
  return () => {
    timer[Symbol.dispose]();
    signal?.removeEventListener('abort', abort);
  };
}

/** @type {(options: Options, start: (resolve: Listener) => Timer) => Promise<unknown>} */
function once(options, start) {
  let end = () => {};
  const promise = new Promise((resolve, reject) => {
    end = startWith(
      options,
      () => start(resolve),
      () => reject(abortError(options.signal)),
    );
  });
  // The hops of this `finally` are Node's too.
  return options?.signal ? promise.finally(end) : promise;
}

/** @type {(delay?: number, value?: unknown, options?: Options) => Promise<unknown>} */
const setTimeout = (delay, value, options = {}) =>
  once(options, (resolve) => timers.setTimeout(resolve, delay, value));

/** @type {(value?: unknown, options?: Options) => Promise<unknown>} */
const setImmediate = (value, options = {}) =>
  once(options, (resolve) => timers.setImmediate(resolve, value));

/** @type {(period?: number, value?: unknown, options?: Options) => AsyncGenerator<unknown>} */
const setInterval = async function* (period, value, options = {}) {
  let owed = 0;
  let wake = () => {};
  const tick = () => {
    owed++;
    wake();
  };
  const end = startWith(
    options,
    () => timers.setInterval(tick, period),
    () => wake(),
  );
  try {
    while (!options.signal?.aborted) {
      if (owed === 0) await new Promise((resolve) => (wake = () => resolve(undefined)));
      for (; owed > 0; owed--) yield value;
    }
    throw abortError(options.signal);
  } finally {
    end();
  }
};

class Scheduler {
  constructor() {
    throw withCode('ERR_ILLEGAL_CONSTRUCTOR', new TypeError('Illegal constructor'));
  }

  /** @type {(delay: number, options?: Options) => Promise<unknown>} */
  wait(delay, options) {
    return setTimeout(delay, undefined, options);
  }

  yield() {
    return setImmediate();
  }
}

const scheduler = Object.create(Scheduler.prototype);
module.exports = { setTimeout, setImmediate, setInterval, scheduler };
