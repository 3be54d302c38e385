'use strict';
// Node's `Timeout` and `Immediate` objects, around the loop's handles.

const { checkFunction } = require('./errors');
const { process } = require('./process');
const { create } = require('./resources');
const { promisify } = require('./util');

const LONGEST = 2 ** 31 - 1;
const warnedOf = new Set();

/** @param {number} delay */
function warnIfOutOfRange(delay) {
  /** @type {(name: string, problem: string) => void} */
  const warn = (name, problem) => {
    if (name === 'TimeoutOverflowWarning' || !warnedOf.has(name)) {
      warnedOf.add(name);
      process.emitWarning(`${delay} ${problem}.\nTimeout duration was set to 1.`, name);
    }
  };
  if (delay > LONGEST) warn('TimeoutOverflowWarning', 'does not fit into a 32-bit signed integer');
  else if (delay < 0) warn('TimeoutNegativeWarning', 'is a negative number');
  else if (Number.isNaN(delay)) warn('TimeoutNaNWarning', 'is not a number');
}

/** The waiting timeouts whose number has been asked for. @type {Map<string, Timeout>} */
const byNumber = new Map();
let count = 0;

// Libraries read and write the underscored fields, so they work as they do in Node.
class Timeout {
  _destroyed = false;
  #number = ++count;
  #args;
  #handle;
  #referenced = true;
  /** The handle is that of a timeout which has begun, and so cannot be refreshed. */
  #spent = false;

  /**
   * @param {Listener} callback
   * @param {unknown} delay
   * @param {unknown[]} args
   * @param {boolean} repeats
   */
  constructor(callback, delay, args, repeats) {
    /** @type {Listener | null} */
    this._onTimeout = checkFunction(callback);
    const millis = delay === undefined ? 1 : Number(delay);
    warnIfOutOfRange(millis);
    this._idleTimeout = millis >= 1 && millis <= LONGEST ? millis : 1;
    this._repeat = repeats ? this._idleTimeout : null;
    this.#args = args;
    this.#handle = create('Timeout', this, () => this.#start());
  }

  // A spent timeout starts afresh. Were the loop to keep its callback for a `refresh`, that would
  // keep this object, in a cycle that the engine's collector cannot see.
  #start() {
    const repeats = this._repeat !== null;
    const start = repeats ? host.setInterval : host.setTimeout;
    const handle = start(() => this.#fire(repeats), this._repeat ?? this._idleTimeout);
    handle.setRef(this.#referenced);
    this.#spent = this._destroyed = false;
    return handle;
  }

  /** @param {boolean} repeats */
  #fire(repeats) {
    this.#spent = !repeats;
    try {
      if (this._onTimeout) Reflect.apply(this._onTimeout, this, this.#args);
    } finally {
      if (!this._onTimeout || this._idleTimeout < 0) this.close();
      else if (this.#spent && this._repeat) this.#handle = this.#start();
      else if (this.#spent) this.#destroy();
    }
  }

  #destroy() {
    this._destroyed = true;
    byNumber.delete(String(this.#number));
  }

  refresh() {
    if (!this.#spent) this.#handle.refresh();
    else if (this._onTimeout) this.#handle = this.#start();
    return this;
  }

  close() {
    this._onTimeout = null;
    this.#handle.clear();
    this.#destroy();
    return this;
  }

  /** @type {(timeout: object, on: boolean) => void} */
  static #setRef = (timeout, on) => {
    if (#handle in timeout) timeout.#handle.setRef((timeout.#referenced = on));
  };

  ref() {
    Timeout.#setRef(this, true);
    return this;
  }

  unref() {
    Timeout.#setRef(this, false);
    return this;
  }

  hasRef() {
    return this.#referenced;
  }

  [Symbol.toPrimitive]() {
    if (!this._destroyed) byNumber.set(String(this.#number), this);
    return this.#number;
  }

  [Symbol.dispose]() {
    this.close();
  }
}

class Immediate {
  _destroyed = false;
  #handle;

  /**
   * @param {Listener} callback
   * @param {unknown[]} args
   */
  constructor(callback, args) {
    checkFunction(callback);
    const fire = () => {
      this._destroyed = true;
      Reflect.apply(callback, this, args);
    };
    this.#handle = create('Immediate', this, () => host.setImmediate(fire));
  }

  ref() {
    this.#handle.setRef(true);
    return this;
  }

  unref() {
    this.#handle.setRef(false);
    return this;
  }

  hasRef() {
    return this.#handle.hasRef();
  }

  [Symbol.dispose]() {
    this._destroyed = true;
    this.#handle.clear();
  }
}

/** @type {(callback: Listener, delay?: unknown, ...args: unknown[]) => Timeout} */
const setTimeout = (callback, delay, ...args) => new Timeout(callback, delay, args, false);

/** @type {typeof setTimeout} */
const setInterval = (callback, period, ...args) => new Timeout(callback, period, args, true);

/** @type {(callback: Listener, ...args: unknown[]) => Immediate} */
const setImmediate = (callback, ...args) => new Immediate(callback, args);

/** @param {unknown} timeout */
function clearTimeout(timeout) {
  if (timeout instanceof Timeout) timeout.close();
  else if (['number', 'string'].includes(typeof timeout)) byNumber.get(String(timeout))?.close();
}

/** @param {unknown} immediate */
function clearImmediate(immediate) {
  if (immediate instanceof Immediate) immediate[Symbol.dispose]();
}

const promises = () => require('./timers-promises');
Object.defineProperty(setTimeout, promisify.custom, { get: () => promises().setTimeout });
Object.defineProperty(setImmediate, promisify.custom, { get: () => promises().setImmediate });

const timers = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate,
};
module.exports = Object.defineProperty(timers, 'promises', { get: promises });
