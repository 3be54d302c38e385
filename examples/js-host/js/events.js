'use strict';
// `events`.

const { checkBoolean, checkFunction, checkNumber, invalidType, withCode } = require('./errors');
const { inspect } = require('./inspect');

/** @typedef {string | symbol} Name */

const errorMonitor = Symbol('events.errorMonitor');
const captureRejectionSymbol = Symbol.for('nodejs.rejection');
/** Whether an emitter turns its listeners' rejections into errors. The prototype has the default. */
const CAPTURES = Symbol('captures');
const defaults = { maxListeners: 10 };

// Libraries such as `readable-stream` read and write `_events`, so it is as in Node: for each name, a
// listener or an array of several. Old code inherits without calling the constructor, so it may be absent.

/** @type {(emitter: any, name: Name) => Listener[] & {warned?: boolean}} */
function listOf(emitter, name) {
  const entry = emitter._events?.[name] ?? [];
  return typeof entry === 'function' ? [entry] : entry;
}

/** @type {(emitter: object, name: Name) => boolean} */
const isHeard = (emitter, name) => listOf(emitter, name).length > 0;

/** @type {(emitter: any, name: Name, list: Listener[]) => void} */
function store(emitter, name, list) {
  emitter._events ??= Object.create(null);
  if (list.length === 0) delete emitter._events[name];
  else emitter._events[name] = list.length === 1 ? list[0] : list;
}

/** What the caller gave, for a listener that `once` has wrapped. @param {Listener} listener */
const unwrap = (listener) => listener.listener ?? listener;

/** @type {<E extends EventEmitter>(emitter: E, name: Name, listener: Listener, end: 'push' | 'unshift') => E} */
function add(emitter, name, listener, end) {
  checkFunction(listener, 'listener');
  if (isHeard(emitter, 'newListener')) emitter.emit('newListener', name, unwrap(listener));
  const list = listOf(emitter, name);
  const [count, most] = [list[end](listener), emitter._maxListeners ?? defaults.maxListeners];
  store(emitter, name, list);
  if (most > 0 && count > most && !list.warned) {
    list.warned = true;
    const message = `${count} ${String(name)} listeners added to ${inspect(emitter, { depth: -1 })}. MaxListeners is ${most}. If that is no leak, raise it with setMaxListeners()`;
    const facts = { name: 'MaxListenersExceededWarning', emitter, type: name, count };
    require('./process').process.emitWarning(Object.assign(new Error(message), facts));
  }
  return emitter;
}

/** @type {(emitter: EventEmitter, name: Name, listener: Listener) => Listener} */
function onlyOnce(emitter, name, listener) {
  checkFunction(listener, 'listener');
  let hasFired = false;
  /** @type {Listener} */
  const wrapper = (...args) => {
    if (hasFired) return undefined;
    hasFired = true;
    emitter.removeListener(name, wrapper);
    return Reflect.apply(listener, emitter, args);
  };
  return Object.assign(wrapper, { listener });
}

/** @param {unknown} error */
function unhandled(error) {
  if (error instanceof Error) return error;
  let shown;
  try {
    shown = inspect(error);
  } catch {
    shown = String(error);
  }
  const wrapper = withCode('ERR_UNHANDLED_ERROR', new Error(`Unhandled error. (${shown})`));
  return Object.assign(wrapper, { context: error });
}

/** Reports the rejection of what a listener returned, in a tick. @type {(emitter: any, result: any, event: unknown[]) => void} */
function capture(emitter, result, event) {
  /** @param {unknown} error */
  const report = (error) => {
    if (emitter[captureRejectionSymbol]) return emitter[captureRejectionSymbol](error, ...event);
    // Or a listener of 'error' that rejects would be called for ever.
    emitter[CAPTURES] = false;
    try {
      emitter.emit('error', error);
    } finally {
      emitter[CAPTURES] = true;
    }
  };
  try {
    const { then } = result;
    const later = (/** @type {unknown} */ error) => host.nextTick(() => report(error));
    if (typeof then === 'function') then.call(result, undefined, later);
  } catch (error) {
    emitter.emit('error', error);
  }
}

/** The constructor's work. @type {(emitter: any, options: unknown) => void} */
function setUp(emitter, options) {
  if (!Object.hasOwn(emitter, '_events')) emitter._events = Object.create(null);
  // A subclass passes on options of its own, so others are not refused.
  const captures = Object(options).captureRejections;
  if (captures) emitter[CAPTURES] = checkBoolean(captures, 'options.captureRejections');
}

/** @type {(target: any) => boolean} */
const isEmitter = (target) => typeof target?.on === 'function';

/** The part of an `EventTarget` that is like an emitter's. @param {unknown} target */
function insideOf(target) {
  const inside = require('./event-target').insideOf(target);
  if (!inside) throw invalidType('emitter', 'EventEmitter or EventTarget', target);
  return inside;
}

class EventEmitter {
  /** @param {unknown} [options] */
  constructor(options) {
    setUp(this, options);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  on(name, listener) {
    return add(this, name, listener, 'push');
  }

  /** @type {(name: Name, listener: Listener) => this} */
  prependListener(name, listener) {
    return add(this, name, listener, 'unshift');
  }

  /** @type {(name: Name, listener: Listener) => this} */
  once(name, listener) {
    this.on(name, onlyOnce(this, name, listener));
    return this;
  }

  /** @type {(name: Name, listener: Listener) => this} */
  prependOnceListener(name, listener) {
    return this.prependListener(name, onlyOnce(this, name, listener));
  }

  /** @type {(name: Name, listener: Listener) => this} */
  removeListener(name, listener) {
    checkFunction(listener, 'listener');
    const list = listOf(this, name);
    const index = list.findLastIndex((other) => other === listener || other.listener === listener);
    if (index < 0) return this;
    const [removed] = list.splice(index, 1);
    store(this, name, list);
    if (isHeard(this, 'removeListener')) this.emit('removeListener', name, unwrap(removed));
    return this;
  }

  /** @param {Name[]} given */
  removeAllListeners(...given) {
    const others = () => this.eventNames().filter((name) => name !== 'removeListener');
    for (const name of given.length > 0 ? [given[0]] : [...others(), 'removeListener']) {
      if (!isHeard(this, 'removeListener')) store(this, name, []);
      for (const listener of listOf(this, name).toReversed()) this.removeListener(name, listener);
    }
    return this;
  }

  /** @type {(name: Name, ...args: unknown[]) => boolean} */
  emit(name, ...args) {
    if (name === 'error' && isHeard(this, errorMonitor)) this.emit(errorMonitor, ...args);
    const list = [...listOf(this, name)];
    if (name === 'error' && list.length === 0) throw unhandled(args[0]);
    for (const listener of list) {
      const result = Reflect.apply(listener, this, args);
      if (result && Reflect.get(this, CAPTURES)) capture(this, result, [name, ...args]);
    }
    return list.length > 0;
  }

  /** @param {Name} name */
  listeners(name) {
    return listOf(this, name).map(unwrap);
  }

  /** @param {Name} name */
  rawListeners(name) {
    return [...listOf(this, name)];
  }

  /** @type {(name: Name, listener?: Listener) => number} */
  listenerCount(name, listener) {
    const list = listOf(this, name);
    return (listener ? list.filter((it) => it === listener || unwrap(it) === listener) : list)
      .length;
  }

  eventNames() {
    return Reflect.ownKeys(Reflect.get(this, '_events') ?? {});
  }

  /** @param {number} most */
  setMaxListeners(most) {
    this._maxListeners = checkNumber(most, 'setMaxListeners');
    return this;
  }

  getMaxListeners() {
    return this._maxListeners ?? defaults.maxListeners;
  }

  static errorMonitor = errorMonitor;
  static captureRejectionSymbol = captureRejectionSymbol;

  static get defaultMaxListeners() {
    return defaults.maxListeners;
  }

  static set defaultMaxListeners(most) {
    defaults.maxListeners = checkNumber(most, 'defaultMaxListeners');
  }

  /** @returns {boolean} */
  static get captureRejections() {
    return Reflect.get(EventEmitter.prototype, CAPTURES) ?? false;
  }

  static set captureRejections(on) {
    Reflect.set(
      EventEmitter.prototype,
      CAPTURES,
      checkBoolean(on, 'EventEmitter.captureRejections'),
    );
  }

  /** @type {(target: any, name: Name) => Listener[]} */
  static getEventListeners = (target, name) =>
    typeof target?.listeners === 'function'
      ? target.listeners(name)
      : insideOf(target).listeners(name);

  /** @type {(target: any, name: Name) => number} */
  static listenerCount = (target, name) => EventEmitter.getEventListeners(target, name).length;

  /** @type {(target: any) => number} */
  static getMaxListeners = (target) =>
    (isEmitter(target) ? target : insideOf(target))._maxListeners ?? defaults.maxListeners;

  /** @type {(most?: number, ...targets: any[]) => void} */
  static setMaxListeners = (most = defaults.maxListeners, ...targets) => {
    checkNumber(most, 'setMaxListeners');
    if (targets.length === 0) defaults.maxListeners = most;
    for (const target of targets)
      (isEmitter(target) ? target : insideOf(target))._maxListeners = most;
  };

  /** @type {(emitter: any, name: Name, options?: any) => Promise<any[]>} */
  static once = (...args) => require('./event-waits').once(...args);

  /** @type {(emitter: any, name: Name, options?: any) => AsyncIterableIterator<any>} */
  static on = (...args) => require('./event-waits').on(...args);

  /** @type {(signal: any, listener: Listener) => Disposable} */
  static addAbortListener = (...args) => require('./abort').addAbortListener(...args);
}

const { on, removeListener } = EventEmitter.prototype;
Object.assign(EventEmitter.prototype, { addListener: on, off: removeListener });

// Old code says `EventEmitter.call(this)`, which a class refuses, and copies the methods with `for in`.
const callable = new Proxy(EventEmitter, {
  apply: (_, emitter, [options]) => emitter && setUp(emitter, options),
});
for (const name of Object.getOwnPropertyNames(EventEmitter.prototype)) {
  const change = name === 'constructor' ? { value: callable } : { enumerable: true };
  Object.defineProperty(EventEmitter.prototype, name, change);
}
module.exports = Object.assign(callable, { EventEmitter: callable });
