'use strict';
// Sets up the globals, and exports the hooks that `src/engine.rs` calls.

/** @type {Map<string, {exports: unknown}>} */
const builtIns = new Map();

/** @param {string} path */
function require(path) {
  const name = path.slice('./'.length);
  let module = builtIns.get(name);
  if (!module) {
    builtIns.set(name, (module = { exports: {} }));
    const source = host.builtInSource(name);
    host.compile('module, require, host', source, `js-host:${name}`)(module, require, host);
  }
  return /** @type {any} */ (module.exports);
}

const { AbortController, AbortSignal } = require('./abort');
const { checkFunction } = require('./errors');
const { runMain } = require('./modules');
const { process, hooks } = require('./process');
const { format } = require('./util');

/** @type {(isError: boolean) => (...values: unknown[]) => void} */
const printer =
  (isError) =>
  (...values) =>
    host.print(format(...values).toWellFormed(), isError);
const [log, error] = [printer(false), printer(true)];
const enqueueJob = queueMicrotask;

Object.assign(globalThis, require('./timers'), {
  AbortController,
  AbortSignal,
  console: { log, info: log, debug: log, error, warn: error },
  global: globalThis,
  process,
  /** @param {() => void} callback */
  queueMicrotask: (callback) => enqueueJob(checkFunction(callback)),
});
Object.defineProperty(globalThis, 'performance', { value: { now: host.now } });

const epoch = host.virtualEpoch;
if (epoch !== undefined) {
  Date.now = () => Math.floor(epoch) + Math.floor(host.now());
  globalThis.Date = new Proxy(Date, {
    construct: (real, args, as) => Reflect.construct(real, args.length ? args : [real.now()], as),
  });
  // A run on the virtual clock has to repeat itself. This is Park and Miller's generator.
  let seed = 123456789;
  Math.random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff;
}

module.exports = {
  ...hooks,
  main: runMain,
  /** The file and line of the innermost call that is not one of ours. */
  site() {
    const frames = [...String(new Error().stack).matchAll(/ at (?:.*? \()?(.+):(\d+):\d+\)?$/gm)];
    const [, file, line] = frames.find(([, file]) => !file.startsWith('js-host:')) ?? frames[1];
    return [file, Number(line)];
  },
};
