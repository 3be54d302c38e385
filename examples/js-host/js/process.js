'use strict';
// `process`, and what happens on each event of the loop's life cycle.

const { checkFunction, invalidType, withCode } = require('./errors');
const EventEmitter = require('./events');
const { format, inspect } = require('./inspect');
const { addMissing, checkOptions, mention } = require('./missing');
const { create } = require('./resources');

/** @param {string} text */
const printError = (text) => host.print(`${text.toWellFormed()}\n`, true);

/** @param {boolean} isError */
const writer = (isError) =>
  addMissing(
    'process.stdout',
    Object.assign(new EventEmitter(), {
      fd: isError ? 2 : 1,
      /** @type {(data: unknown, ...args: any[]) => boolean} */
      write(data, ...args) {
        const encoding = typeof args[0] === 'string' ? args[0] : undefined;
        const isText = typeof data === 'string' && !encoding;
        const text = isText ? data : require('./buffer').bytesOf(data, encoding).toString();
        host.print(text.toWellFormed(), isError);
        if (typeof args.at(-1) === 'function') process.nextTick(args.at(-1));
        return true;
      },
    }),
  );

const nanoseconds = () => BigInt(Math.round(host.now() * 1e6));

function hrtime([seconds, nanos] = [0, 0]) {
  const since = Number(nanoseconds()) - seconds * 1e9 - nanos;
  return [Math.floor(since / 1e9), since % 1e9];
}

/** Takes uncaught exceptions in place of the listeners. @type {Listener | null} */
let capture = null;

/** What `process.argv` has for a script with no file. @type {Record<string, string[]>} */
const FIRST_ARGUMENTS = { '[eval]': [], '[stdin]': ['-'] };

class Process extends EventEmitter {
  argv = ['js-host', ...(FIRST_ARGUMENTS[host.argv[0]] ?? [host.argv[0]]), ...host.argv.slice(1)];
  /** @type {string[]} */
  execArgv = [];
  // Libraries choose their scheduler by these, and have to choose as on Node.
  [Symbol.toStringTag] = 'process';
  title = 'node';
  release = { name: 'node' };
  version = 'v24.0.0';
  versions = { node: '24.0.0' };
  arch = { x86_64: 'x64', aarch64: 'arm64' }[host.arch] ?? host.arch;
  env = host.env;
  pid = host.pid;
  platform = { macos: 'darwin', windows: 'win32' }[host.platform] ?? host.platform;
  stdout = writer(false);
  stderr = writer(true);
  hrtime = Object.assign(hrtime, { bigint: nanoseconds });
  cwd = () => host.cwd;
  uptime = () => host.now() / 1000;
  _exiting = false;
  /** @type {number | undefined} */
  #exitCode;

  /** @returns {number | undefined} */
  get exitCode() {
    return this.#exitCode;
  }

  /** @param {number | string | null | undefined} code */
  set exitCode(code) {
    const number = typeof code === 'string' && code !== '' ? Number(code) : (code ?? undefined);
    if (number !== undefined && !Number.isInteger(number))
      throw invalidType('code', 'integer', code);
    this.#exitCode = number === undefined ? undefined : Number(number) | 0;
  }

  /** @type {(callback: Listener, ...args: unknown[]) => void} */
  nextTick = (callback, ...args) => {
    checkFunction(callback);
    if (this._exiting) return;
    create('TickObject', { callback, args }, () => host.nextTick(() => void callback(...args)));
  };

  /** @type {(code?: number | string) => never} */
  exit = (code) => {
    if (code !== undefined) this.exitCode = code;
    stop(emitExit());
  };

  hasUncaughtExceptionCaptureCallback = () => capture !== null;

  /** @type {(fn: Listener | null) => void} */
  setUncaughtExceptionCaptureCallback = (fn) => {
    if (fn !== null && typeof fn !== 'function') throw invalidType('fn', 'function or null', fn);
    if (fn && capture) {
      // Scripts match on Node's message, which misnames the method.
      const message =
        '`setupUncaughtExceptionCapture()` was called while a capture callback is set';
      throw withCode('ERR_UNCAUGHT_EXCEPTION_CAPTURE_ALREADY_SET', new Error(message));
    }
    capture = fn;
  };

  /** @type {(warning: string | Error, options?: any, code?: unknown) => void} */
  emitWarning = (warning, options, code) => {
    const given = typeof options === 'object' ? options : { type: options, code };
    const { type = 'Warning', ...rest } = checkOptions('process.emitWarning', given, [
      'type',
      'code',
      'detail',
    ]);
    const error =
      warning instanceof Error ? warning : Object.assign(new Error(warning), rest, { name: type });
    this.nextTick(() => this.emit('warning', error));
  };
}

const process = new Process();
// A script runs the same until a signal comes, so this is no error.
process.on('newListener', (name) => /^SIG/.test(String(name)) && mention(`event '${name}'`));
process.on('warning', ({ name, message, code, detail }) =>
  printError(
    `(js-host) ${code ? `[${code}] ` : ''}${name}: ${message}${detail ? `\n${detail}` : ''}`,
  ),
);

/** Returns the exit code, which a listener may change. */
function emitExit() {
  if (!process._exiting) {
    process._exiting = true;
    process.emit('exit', process.exitCode ?? 0);
  }
  return process.exitCode ?? 0;
}

/** @type {(code: number) => never} */
function stop(code) {
  host.exit(code);
  for (;;); // until the engine's interrupt, which runs no `catch` and no `finally`
}

/** @type {(error: unknown, isRejection: boolean) => void} */
function uncaught(error, isRejection) {
  const origin = isRejection ? 'unhandledRejection' : 'uncaughtException';
  try {
    process.emit('uncaughtExceptionMonitor', error, origin);
    if (capture) return void capture(error);
    if (process.emit('uncaughtException', error, origin)) return;
  } catch (another) {
    printError(inspect(another));
    stop(7);
  }
  if (!process._exiting) process.exitCode = 1;
  try {
    emitExit();
  } catch {
    // As in Node, the first exception is the one to report.
  }
  printError(`${require('./diagnose').explain(error)}Uncaught ${inspect(error)}`);
  stop(process.exitCode ?? 1);
}

/**
 * The promises that have been rejected in this drain and have no handler, and who rejected each.
 * @type {Map<unknown, {reason: unknown, frame: Frame, blame: () => void}>}
 */
const rejections = new Map();
/** Those that have got a handler in this drain, after they were reported. @type {unknown[]} */
const handledLate = [];

function reportRejections() {
  for (const promise of handledLate.splice(0)) process.emit('rejectionHandled', promise);
  const reports = [...rejections];
  rejections.clear();
  for (const [promise, { reason, frame, blame }] of reports) {
    host.setFrame(frame);
    blame();
    if (!process.emit('unhandledRejection', reason, promise)) host.throw(asError(reason), true);
  }
}

/** @param {unknown} reason */
function asError(reason) {
  if (reason instanceof Error) return reason;
  // Scripts match on Node's message.
  const error = new Error(
    'This error originated either by throwing inside of an async function without a catch block, ' +
      'or by rejecting a promise which was not handled with .catch(). ' +
      `The promise rejected with the reason "${format(reason)}".`,
  );
  error.name = 'UnhandledPromiseRejection';
  return withCode('ERR_UNHANDLED_REJECTION', error);
}

const hooks = {
  uncaught,
  reportRejections,
  /** @type {(promise: unknown, reason: unknown, handled: boolean) => void} */
  trackRejection(promise, reason, handled) {
    if (!handled) rejections.set(promise, { reason, frame: host.frame(), blame: host.culprit() });
    else if (!rejections.delete(promise)) handledLate.push(promise);
  },
  beforeExit: () => void process.emit('beforeExit', process.exitCode ?? 0),
  exit: () => void emitExit(),
  exitCode: () => process.exitCode ?? 0,
};

module.exports = { process, hooks };
