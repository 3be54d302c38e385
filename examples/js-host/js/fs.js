'use strict';
// `fs.readFile` and `fs.stat`.

const { checkFunction, checkString, withCode } = require('./errors');

/** @type {Record<string, string>} */
const CODES = {
  NotFound: 'ENOENT',
  PermissionDenied: 'EACCES',
  IsADirectory: 'EISDIR',
  NotADirectory: 'ENOTDIR',
  InvalidInput: 'EINVAL',
};

/** @type {(error: [string, string], syscall: string, path: string) => Error} */
function systemError([kind, message], syscall, path) {
  const code = CODES[kind] ?? 'UNKNOWN';
  const error = new Error(`${code}: ${message}, ${syscall} '${path}'`);
  return Object.assign(error, { code, syscall, path });
}

/** @param {string} encoding */
function checkEncoding(encoding) {
  if (/^utf-?8$/i.test(encoding)) return;
  const message = `js-host reads only 'utf8', and not '${encoding}'`;
  throw withCode('ERR_INVALID_ARG_VALUE', new TypeError(message));
}

class Buffer extends Uint8Array {
  toString(encoding = 'utf8') {
    checkEncoding(encoding);
    return host.decode(this);
  }
}

/** @type {(path: string, options: any, callback?: Listener) => void} */
function readFile(path, options, callback = options) {
  const done = /** @type {Listener} */ (checkFunction(callback));
  const encoding = typeof options === 'string' ? options : options?.encoding;
  if (encoding) checkEncoding(encoding);
  host.readFile(checkString(path, 'path'), ({ error, bytes }) => {
    if (error) done(systemError(error, 'open', path));
    else done(null, encoding ? host.decode(bytes) : new Buffer(bytes));
  });
}

/** @type {(path: string, options: any, callback?: Listener) => void} */
function stat(path, options, callback = options) {
  const done = /** @type {Listener} */ (checkFunction(callback));
  host.stat(checkString(path, 'path'), ({ error, size, mtimeMs, isFile, isDirectory }) => {
    if (error) done(systemError(error, 'stat', path));
    else done(null, { size, mtimeMs, isFile: () => isFile, isDirectory: () => isDirectory });
  });
}

module.exports = { readFile, stat };
