'use strict';
// `util`.

const { checkFunction } = require('./errors');
const { format, inspect } = require('./inspect');

/** @type {(child: Function, parent: Function) => void} */
function inherits(child, parent) {
  checkFunction(parent, 'superCtor');
  Object.setPrototypeOf(checkFunction(child, 'ctor').prototype, parent.prototype);
  Object.defineProperty(child, 'super_', { value: parent, writable: true, configurable: true });
}

/** @param {Listener} original */
function promisify(original) {
  /** @type {(this: unknown, ...args: unknown[]) => Promise<unknown>} */
  const promisified = function (...args) {
    return new Promise((resolve, reject) => {
      /** @type {Listener} */
      const callback = (error, value) => (error ? reject(error) : resolve(value));
      Reflect.apply(original, this, [...args, callback]);
    });
  };
  return Reflect.get(checkFunction(original, 'original'), promisify.custom) ?? promisified;
}
promisify.custom = Symbol.for('nodejs.util.promisify.custom');

/** @type {(original: Listener, message: string, code?: string) => Listener} */
function deprecate(original, message, code) {
  let hasWarned = false;
  const warn = () => {
    if (!hasWarned) require('./process').process.emitWarning(message, 'DeprecationWarning', code);
    hasWarned = true;
  };
  return new Proxy(original, {
    apply: (...args) => (warn(), Reflect.apply(...args)),
    construct: (...args) => (warn(), Reflect.construct(...args)),
  });
}

/** @param {(...args: unknown[]) => Promise<unknown>} original */
function callbackify(original) {
  checkFunction(original, 'original');
  const { nextTick } = require('./process').process;
  const falsy = (/** @type {unknown} */ reason) =>
    Object.assign(new Error('Promise was rejected with falsy value'), {
      code: 'ERR_FALSY_VALUE_REJECTION',
      reason,
    });
  /** @type {(this: unknown, ...args: any[]) => void} */
  const callbackified = function (...args) {
    const callback = checkFunction(args.pop(), 'last argument').bind(this);
    original.apply(this, args).then(
      (value) => nextTick(callback, null, value),
      (reason) => nextTick(callback, reason || falsy(reason)),
    );
  };
  return callbackified;
}

/** @param {string} section */
function debuglog(section) {
  const name = section.toUpperCase();
  const enabled = (host.env.NODE_DEBUG ?? '').toUpperCase().split(',').includes(name);
  /** @param {unknown[]} values */
  const log = (...values) => {
    if (enabled) host.print(`${name} ${host.pid}: ${format(...values).toWellFormed()}\n`, true);
  };
  return Object.assign(log, { enabled });
}

module.exports = { callbackify, debuglog, deprecate, format, inherits, inspect, promisify };
