'use strict';
// The structured clone: a deep copy of a value, as a message carries it.

/** What `markAsUncloneable` has been given. */
const uncloneable = new WeakSet();

/** @param {string} message */
const cloneError = (message) => new DOMException(message, 'DataCloneError');

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** A copy of an object, without its properties or entries. @type {(value: any, copy: (part: unknown) => any) => any} */
function shellOf(value, copy) {
  if (value instanceof SharedArrayBuffer) return value;
  if (value instanceof ArrayBuffer) {
    if (value.detached) throw cloneError('An ArrayBuffer is detached and could not be cloned');
    return value.slice();
  }
  if (ArrayBuffer.isView(value)) {
    const type = Reflect.get(globalThis, Reflect.get(value, Symbol.toStringTag));
    return new type(
      copy(value.buffer),
      value.byteOffset,
      Reflect.get(value, 'length') ?? value.byteLength,
    );
  }
  if (
    [Promise, WeakMap, WeakSet, WeakRef, Function].some((type) => value instanceof type) ||
    uncloneable.has(value)
  )
    throw cloneError(`${require('./inspect').inspect(value, { depth: -1 })} could not be cloned.`);
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value);
  if ([Number, String, Boolean, BigInt].some((type) => value instanceof type))
    return Object(value.valueOf());
  if (value instanceof Error) {
    const error = new (ERRORS.find((type) => type.name === value.name) ?? Error)(value.message);
    return Object.assign(error, { stack: value.stack });
  }
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  return Array.isArray(value) ? new Array(value.length) : {};
}

/**
 * `copies` has the copy of each object so far. `check` sees each other object, and may refuse it.
 * @type {(value: any, copies: Map<unknown, any>, check: (object: object) => void) => any}
 */
function clone(value, copies, check) {
  if (typeof value === 'symbol') throw cloneError(`${String(value)} could not be cloned.`);
  if (Object(value) !== value) return value;
  if (copies.has(value)) return copies.get(value);
  check(value);
  const copy = (/** @type {unknown} */ part) => clone(part, copies, check);
  const shell = shellOf(value, copy);
  copies.set(value, shell);
  if (shell instanceof Map) for (const [key, item] of value) shell.set(copy(key), copy(item));
  else if (shell instanceof Set) for (const item of value) shell.add(copy(item));
  else if (Array.isArray(shell) || Object.getPrototypeOf(shell) === Object.prototype) {
    const plain = { writable: true, enumerable: true, configurable: true };
    for (const key of Object.keys(value))
      Object.defineProperty(shell, key, { ...plain, value: copy(value[key]) });
  }
  return shell;
}

module.exports = { clone, cloneError, uncloneable };
