'use strict';
// The parts of Node that js-host lacks. Using one says so, even if the script catches the error.

const { invalidType, withCode } = require('./errors');

/** @type {Record<string, string>} */
const MEMBERS = {
  globalThis:
    'fetch structuredClone URL URLSearchParams TextEncoder TextDecoder EventTarget Event Blob ' +
    'BroadcastChannel WebSocket ReadableStream WritableStream PerformanceObserver',
  Buffer: 'compare copyBytesFrom',
  buffer: 'compare write readUInt8 readUInt16BE readUInt32BE readInt32BE writeUInt8 writeUInt32BE',
  console: 'table assert count dir group groupEnd trace clear',
  performance: 'mark measure eventLoopUtilization timerify',
  process: 'memoryUsage cpuUsage kill chdir abort getActiveResourcesInfo binding',
  async_hooks: 'createHook executionAsyncId triggerAsyncId AsyncResource',
  crypto: 'createHash createHmac createCipheriv randomBytes randomFill randomUUID scrypt',
  events: 'getEventListeners setMaxListeners addAbortListener',
  fs: 'createWriteStream watch watchFile read write rename copyFile rm rmSync openSync lstat',
  'fs/promises': 'open watch rename copyFile rm lstat',
  net: 'isIP BlockList',
  os: 'freemem totalmem hostname homedir loadavg uptime networkInterfaces',
  path: 'parse format relative',
  perf_hooks: 'monitorEventLoopDelay PerformanceObserver createHistogram',
  url: 'parse format pathToFileURL URL',
  util: 'callbackify debuglog deprecate parseArgs styleText',
  worker_threads: 'Worker BroadcastChannel receiveMessageOnPort',
};

const MODULES =
  'child_process cluster dgram diagnostics_channel dns domain http http2 https inspector module ' +
  'querystring readline repl stream test tls tty v8 vm zlib';

const named = new Set();

/** @type {(name: string) => never} */
function missing(name) {
  const message = `js-host does not have Node's ${name}`;
  if (!named.has(name)) host.print(`(js-host) ${message}: run this script with Node\n`, true);
  named.add(name);
  throw withCode('ERR_JS_HOST_MISSING', new Error(message));
}

/** @type {<T extends object>(owner: string, object: T) => T} */
function addMissing(owner, object) {
  for (const name of MEMBERS[owner]?.split(' ') ?? []) {
    const value = function () {
      missing(owner === 'globalThis' ? name : `${owner}.${name}`);
    };
    if (!(name in object)) Reflect.set(object, name, value);
  }
  return object;
}

/**
 * Refuses by name each option that is not `honoured`, unless it has its value in `defaults`.
 * @type {(owner: string, options: any, honoured?: string[], defaults?: Record<string, unknown>) => any}
 */
function checkOptions(owner, options, honoured = [], defaults = {}) {
  if (options === undefined || options === null) return {};
  if (typeof options !== 'object') throw invalidType('options', 'object', options);
  for (const name in options) {
    const value = options[name];
    if (value !== undefined && value !== defaults[name] && !honoured.includes(name))
      missing(`option '${name}' of ${owner}`);
  }
  return options;
}

/** @param {string} name */
const isMissingModule = (name) => MODULES.split(' ').includes(name.split('/')[0]);

module.exports = { addMissing, checkOptions, isMissingModule, missing };
