'use strict';
// `fs`. Each everyday call is described once, and has a callback, a promise and a synchronous form.

const { Buffer, bytesOf, present } = require('./buffer');
const { checkFunction, checkString, systemError } = require('./errors');
const { addMissing, checkOptions, missing } = require('./missing');

/** @typedef {[request: Omit<FileRequest, 'path'>, finish?: (value: any) => unknown]} Call */

/** A string in place of the options is their encoding. @param {unknown} options */
const expand = (options) => (typeof options === 'string' ? { encoding: options } : options);

/** @param {unknown} path */
function checkPath(path) {
  if (typeof path === 'number') missing('file descriptors in place of paths');
  return checkString(Buffer.isBuffer(path) ? String(path) : path, 'path');
}

/** The action for each flag that writes. @type {Record<string, string>} */
const WRITES = { w: 'write', a: 'append', wx: 'create', ax: 'create' };

/** @type {(name: string, usualFlag: string) => (data: unknown, options?: unknown) => Call} */
const writing = (name, usualFlag) => (data, options) => {
  const defaults = { mode: 0o666, flush: false };
  const given = checkOptions(name, expand(options), ['encoding', 'flag'], defaults);
  const flag = String(given.flag ?? usualFlag);
  const action = WRITES[flag.replace(/\+$/, '')] ?? missing(`flag '${flag}' of ${name}`);
  return [{ action, bytes: bytesOf(data, given.encoding) }];
};

/** @param {Metadata} metadata */
const statsOf = ({ size, mtimeMs, isFile, isDirectory }) =>
  addMissing('stats', {
    size,
    mtimeMs,
    isFile: () => isFile,
    isDirectory: () => isDirectory,
  });

/** Each is given the arguments after the path. @type {Record<string, (...args: any[]) => Call>} */
const CALLS = {
  readFile(options) {
    const { encoding } = checkOptions('fs.readFile', expand(options), ['encoding'], { flag: 'r' });
    return [{ action: 'read' }, (bytes) => present(bytes, encoding)];
  },
  writeFile: writing('fs.writeFile', 'w'),
  appendFile: writing('fs.appendFile', 'a'),
  stat(options) {
    checkOptions('fs.stat', options, [], { bigint: false, throwIfNoEntry: true });
    return [{ action: 'stat' }, statsOf];
  },
  access(mode) {
    checkOptions('fs.access', { mode }, [], { mode: 0 });
    return [{ action: 'stat' }];
  },
  readdir(options) {
    const defaults = { encoding: 'utf8', withFileTypes: false, recursive: false };
    checkOptions('fs.readdir', expand(options), [], defaults);
    return [{ action: 'readdir' }, (names) => names];
  },
  mkdir(options) {
    const given = ['number', 'string'].includes(typeof options) ? { mode: options } : options;
    const { recursive } = checkOptions('fs.mkdir', given, ['recursive'], { mode: 0o777 });
    return [{ action: recursive ? 'mkdirs' : 'mkdir' }];
  },
  unlink: () => [{ action: 'unlink' }],
};

/** @type {(request: FileRequest, error: HostError) => Error} */
const errorOf = ({ action, path }, error) =>
  systemError(error, /read$|write|append|create|chunk/.test(action) ? 'open' : action, path);

/** @type {(path: string, call: Call, callback: Listener) => void} */
function start(path, [call, finish], callback) {
  const request = { ...call, path: checkPath(path) };
  checkFunction(callback);
  host.file(request, ({ error, value }) => {
    if (error) callback(errorOf(request, error));
    else if (finish) callback(null, finish(value));
    else callback(null);
  });
}

/** @type {Record<string, any>} */
const fs = { promises: {} };
for (const [name, describe] of Object.entries(CALLS)) {
  /** @type {(path: string, ...args: any[]) => void} */
  fs[name] = (path, ...args) => start(path, describe(...args.slice(0, -1)), args.at(-1));

  /** @type {(...args: unknown[]) => Promise<unknown>} */
  fs.promises[name] = async (...args) => await require('./util').promisify(fs[name])(...args);

  /** @type {(path: string, ...args: unknown[]) => unknown} */
  fs[`${name}Sync`] = (path, ...args) => {
    const [call, finish] = describe(...args);
    const request = { ...call, path: checkPath(path) };
    const { error, value } = host.fileSync(request);
    if (error) throw errorOf(request, error);
    return finish?.(value);
  };
}

addMissing('fs/promises', fs.promises);

let descriptors = 16;

module.exports = Object.assign(fs, {
  constants: { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4 },
  existsSync: (/** @type {unknown} */ path) =>
    !host.fileSync({ action: 'stat', path: String(path) }).error,
  // Nothing here uses a descriptor, so these two only take their time on the pool.
  /** @type {(path: string, ...args: any[]) => void} */
  open(path, ...args) {
    const [flag = 'r', mode] = args.slice(0, -1);
    checkOptions('fs.open', { mode }, [], { mode: 0o666 });
    // 'w' would empty a file that the script then cannot write.
    const kind = String(flag).replace(/\+$/, '');
    const action = kind === 'r' ? 'chunk' : WRITES[kind];
    if (!action || kind === 'w') missing(`flag '${flag}' of fs.open`);
    start(path, [{ action }, () => ++descriptors], args.at(-1));
  },
  /** @type {(descriptor: number, callback?: Listener) => void} */
  close: (_, callback = () => {}) => start('', [{ action: 'nothing' }], callback),
  /** @type {(descriptor: number, data: unknown, offset?: unknown, length?: unknown) => number} */
  writeSync(descriptor, data, offset, length) {
    if (descriptor !== 1 && descriptor !== 2) missing('fs.writeSync to a file');
    const rest =
      typeof data === 'string' ? { position: offset, encoding: length } : { offset, length };
    checkOptions('fs.writeSync', rest, [], { position: null, encoding: 'utf8', offset: 0 });
    const bytes = bytesOf(data);
    host.print(bytes.toString(), descriptor === 2);
    return bytes.length;
  },
  /** @type {(path: string, options?: unknown) => unknown} */
  createReadStream(path, options) {
    const honoured = ['encoding', 'highWaterMark', 'start', 'end'];
    const defaults = { flags: 'r', fd: null, mode: 0o666, autoClose: true, emitClose: true };
    const given = checkOptions('fs.createReadStream', expand(options), honoured, defaults);
    const ReadStream = require('./read-stream');
    return new ReadStream(start.bind(null, checkPath(path)), given);
  },
});
