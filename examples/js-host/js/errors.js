'use strict';
// Node's errors.

/**
 * @template {Error} E
 * @param {string} code
 * @param {E} error
 */
const withCode = (code, error) => Object.assign(error, { code });

/** How Node's messages describe a wrong value. @param {any} value */
function describe(value) {
  const { inspect } = require('./inspect');
  if (value === null || value === undefined) return String(value);
  if (typeof value === 'function') return `function ${value.name}`;
  if (typeof value !== 'object') return `type ${typeof value} (${inspect(value)})`;
  return value.constructor?.name ? `an instance of ${value.constructor.name}` : inspect(value);
}

/** @param {string} message */
const typeError = (message) => withCode('ERR_INVALID_ARG_TYPE', new TypeError(message));

/** @type {(name: string, type: string, value: unknown) => Error} */
function invalidType(name, type, value) {
  const role = name.includes('.') ? 'property' : 'argument';
  return typeError(`The "${name}" ${role} must be of type ${type}. Received ${describe(value)}`);
}

/** @param {{reason: unknown} | undefined} signal */
function abortError(signal) {
  const error = new Error('The operation was aborted', { cause: signal?.reason });
  error.name = 'AbortError';
  return withCode('ABORT_ERR', error);
}

/** @type {(value: unknown, name: string) => boolean} */
function checkBoolean(value, name) {
  if (typeof value !== 'boolean') throw invalidType(name, 'boolean', value);
  return value;
}

/** @type {<F>(value: F, name?: string) => F} */
const checkFunction = (value, name = 'callback') => {
  if (typeof value !== 'function') throw invalidType(name, 'function', value);
  return value;
};

/** @type {(value: unknown, name: string) => string} */
function checkString(value, name) {
  if (typeof value !== 'string') throw invalidType(name, 'string', value);
  return value;
}

/** @type {(value: unknown, name: string, least?: number) => number} */
function checkNumber(value, name, least = 0) {
  if (typeof value !== 'number') throw invalidType(name, 'number', value);
  if (value >= least) return value;
  const message = `The value of "${name}" is out of range. It must be >= ${least}. Received ${value}`;
  throw withCode('ERR_OUT_OF_RANGE', new RangeError(message));
}

/** @type {Record<string, string>} */
const CODES = {
  AddrInUse: 'EADDRINUSE',
  AlreadyExists: 'EEXIST',
  BrokenPipe: 'EPIPE',
  ConnectionRefused: 'ECONNREFUSED',
  ConnectionReset: 'ECONNRESET',
  InvalidInput: 'EINVAL',
  IsADirectory: 'EISDIR',
  NotADirectory: 'ENOTDIR',
  NotFound: 'ENOENT',
  PermissionDenied: 'EACCES',
};

/** @type {(error: HostError, syscall: string, path?: string) => Error} */
function systemError([kind, message], syscall, path) {
  const code = CODES[kind] ?? 'UNKNOWN';
  const reason = message.replace(/ \(os error \d+\)/, '').toLowerCase();
  const error = new Error(`${code}: ${reason}, ${syscall}${path ? ` '${path}'` : ''}`);
  return Object.assign(error, { code, syscall, path });
}

module.exports = {
  abortError,
  checkBoolean,
  typeError,
  checkFunction,
  checkNumber,
  checkString,
  invalidType,
  systemError,
  withCode,
};
