'use strict';
// `async_hooks`. A *frame* holds the store of each storage, and every callback runs in the frame in
// which it was scheduled.

const { checkFunction, checkString } = require('./errors');
const { addMissing, checkOptions } = require('./missing');
const { create, createHook } = require('./resources');

require('./context').startAnnouncing();

class AsyncResource {
  #frame;

  /** @type {(callback: Listener, type?: string, receiver?: unknown) => Listener} */
  static bind = (callback, type, receiver) =>
    new AsyncResource(type ?? 'bound').bind(callback, receiver);

  /**
   * @param {string} type
   * @param {unknown} [options]
   */
  constructor(type, options) {
    checkString(type, 'type');
    checkOptions('AsyncResource', options, ['requireManualDestroy']);
    this.#frame = create(type, this, host.frame);
  }

  /** @type {(callback: Listener, receiver?: unknown, ...args: unknown[]) => unknown} */
  runInAsyncScope(callback, receiver, ...args) {
    const outer = host.frame();
    host.setFrame(this.#frame);
    try {
      return Reflect.apply(callback, receiver, args);
    } finally {
      host.setFrame(outer);
    }
  }

  /** @type {(callback: Listener, receiver?: unknown) => Listener} */
  bind(callback, receiver) {
    return new Proxy(checkFunction(callback, 'fn'), {
      apply: (_, caller, args) => this.runInAsyncScope(callback, receiver ?? caller, ...args),
    });
  }

  /** Only a `destroy` hook could hear of it. */
  emitDestroy() {
    return this;
  }
}
addMissing('asyncResource', AsyncResource.prototype);

class AsyncLocalStorage {
  #default;

  static bind = (/** @type {Listener} */ callback) => AsyncResource.bind(callback);
  static snapshot = () => AsyncResource.bind((callback, ...args) => callback(...args));

  /** @param {unknown} [options] */
  constructor(options) {
    const given = checkOptions('AsyncLocalStorage', options, ['defaultValue', 'name']);
    this.#default = given.defaultValue;
    this.name = String(given.name ?? '');
  }

  getStore() {
    const frame = host.frame();
    return frame?.has(this) ? frame.get(this) : this.#default;
  }

  /** @param {unknown} store */
  enterWith(store) {
    host.setFrame(new Map(host.frame()).set(this, store));
  }

  /** It restores only its own store, as Node's does. @type {(store: unknown, callback: Listener, ...args: unknown[]) => unknown} */
  run(store, callback, ...args) {
    const outer = this.getStore();
    this.enterWith(store);
    try {
      return callback(...args);
    } finally {
      this.enterWith(outer);
    }
  }

  /** @type {(callback: Listener, ...args: unknown[]) => unknown} */
  exit(callback, ...args) {
    return this.run(undefined, callback, ...args);
  }

  /** It changes the frame itself, and so reaches what has been scheduled in that. */
  disable() {
    host.frame()?.delete(this);
  }
}
addMissing('asyncLocalStorage', AsyncLocalStorage.prototype);

module.exports = { AsyncLocalStorage, AsyncResource, createHook };
