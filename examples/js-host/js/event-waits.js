'use strict';
// `events.once` and `events.on`: waiting for an emitter or an `EventTarget`.

const { abortError, invalidType } = require('./errors');
const { checkOptions } = require('./missing');

/** Adds a listener, and returns the function that removes it. @type {(target: any, name: unknown, listener: Listener, how?: 'on' | 'once') => () => unknown} */
function listen(target, name, listener, how = 'on') {
  if (typeof target?.on === 'function') {
    target[how](name, listener);
    return () => target.removeListener(name, listener);
  }
  if (typeof target?.addEventListener !== 'function')
    throw invalidType('emitter', 'EventEmitter or EventTarget', target);
  target.addEventListener(name, listener, { once: how === 'once' });
  return () => target.removeEventListener(name, listener);
}

/**
 * Listens for `name`, and for what cuts the wait short. Returns the functions that remove the listeners.
 * @type {(emitter: any, name: unknown, signal: any, how: 'on' | 'once', give: Listener, fail: Listener) => (() => unknown)[]}
 */
function watch(emitter, name, signal, how, give, fail) {
  if (signal !== undefined) require('./abort').checkSignal(signal, 'options.signal');
  if (signal?.aborted) throw abortError(signal);
  const removers = [listen(emitter, name, give, how)];
  if (name !== 'error' && emitter.on) removers.push(listen(emitter, 'error', fail, how));
  if (!signal) return removers;
  const abort = require('./abort').addAbortListener(signal, () => fail(abortError(signal)));
  return [...removers, abort[Symbol.dispose]];
}

/** It is `async` because Node's is, which costs two microtasks. @type {(emitter: any, name: unknown, options?: any) => Promise<any[]>} */
async function once(emitter, name, options = {}) {
  if (options === null) throw invalidType('options', 'object', options);
  const { signal } = checkOptions('events.once', options, ['signal']);
  if (signal?.aborted) throw abortError(signal);
  return new Promise((resolve, reject) => {
    const stop = () => removers.forEach((remove) => remove());
    /** @type {Listener} */
    const give = (...args) => (stop(), resolve(args));
    const removers = watch(emitter, name, signal, 'once', give, (error) => (stop(), reject(error)));
  });
}

/** @type {(emitter: any, name: unknown, options?: any) => AsyncIterableIterator<any>} */
function on(emitter, name, options) {
  const { close = [], signal } = checkOptions('events.on', options, ['close', 'signal']);
  /** Results that nobody has asked for yet. @type {(() => Promise<any>)[]} */
  const ready = [];
  /** Requests that have no result yet. @type {PromiseWithResolvers<any>[]} */
  const waiting = [];
  const done = { value: undefined, done: true };
  let isOver = false;
  /** @type {Listener} */
  const give = (...value) => {
    if (waiting.length > 0) waiting.shift()?.resolve({ value, done: false });
    else ready.push(() => Promise.resolve({ value, done: false }));
  };
  /** @type {Listener} */
  const fail = (error) => {
    if (waiting.length > 0) waiting.shift()?.reject(error);
    else ready.push(() => Promise.reject(error));
    void finish();
  };
  const finish = () => {
    isOver = true;
    for (const remove of removers.splice(0)) remove();
    for (const request of waiting.splice(0)) request.resolve(done);
    return Promise.resolve(done);
  };
  const removers = watch(emitter, name, signal, 'on', give, fail);
  for (const end of close) removers.push(listen(emitter, end, finish));
  return {
    next() {
      if (ready.length > 0 || isOver) return (ready.shift() ?? finish)();
      waiting.push(Promise.withResolvers());
      return waiting[waiting.length - 1].promise;
    },
    return: finish,
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

module.exports = { on, once };
