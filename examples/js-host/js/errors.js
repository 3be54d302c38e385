'use strict';
// Node's argument errors.

/**
 * @template {Error} E
 * @param {string} code
 * @param {E} error
 */
const withCode = (code, error) => Object.assign(error, { code });

/** @type {(name: string, type: string, value: unknown) => Error} */
function invalidType(name, type, value) {
  const shown = require('./util').inspect(value);
  const primitive = value !== null && value !== undefined && Object(value) !== value;
  const received = primitive ? `type ${typeof value} (${shown})` : shown;
  const message = `The "${name}" argument must be of type ${type}. Received ${received}`;
  return withCode('ERR_INVALID_ARG_TYPE', new TypeError(message));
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

module.exports = { checkFunction, checkString, invalidType, withCode };
