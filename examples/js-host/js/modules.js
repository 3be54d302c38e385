'use strict';
// CommonJS: `require` for the built-in modules, for paths, and under `node_modules`.

const { checkString, withCode } = require('./errors');

/** @type {Record<string, () => unknown>} */
const BUILT_IN = {
  assert: () => require('./assert'),
  events: () => require('./events'),
  fs: () => require('./fs'),
  process: () => require('./process').process,
  timers: () => require('./timers'),
  'timers/promises': () => require('./timers-promises'),
  util: () => require('./util'),
};

/** @typedef {{exports: unknown, filename: string}} Module */
/** @type {Map<string, Module>} */
const loaded = new Map();

/** @type {(folder: string, name: string) => string | undefined} */
function findModule(folder, name) {
  const endings = ['', '.js', '.json', '/index.js'];
  return endings.map((ending) => host.findFile(folder, name + ending)).find(Boolean);
}

/** @type {(folder: string | undefined, name: string) => string | undefined} */
function findPackage(folder, name) {
  if (folder === undefined) return undefined;
  return findModule(folder, `node_modules/${name}`) ?? findPackage(host.parent(folder), name);
}

/** @type {(name: string, hint: string) => Error} */
function notFound(name, hint) {
  return withCode('MODULE_NOT_FOUND', new Error(`Cannot find module '${name}': ${hint}`));
}

/** @type {(folder: string, name: string) => unknown} */
function requireFrom(folder, name) {
  const bare = checkString(name, 'id').replace(/^node:/, '');
  if (Object.hasOwn(BUILT_IN, bare)) return BUILT_IN[bare]();
  const isPath = /^(\.\.?(\/|$)|\/)/.test(name);
  const file = isPath ? findModule(folder, name) : findPackage(folder, name);
  if (file) return load(file).exports;
  const builtIn = Object.keys(BUILT_IN).join(', ');
  const packageHint = `it is not under node_modules, and js-host has only ${builtIn}`;
  throw notFound(name, isPath ? `there is no such file, seen from ${folder}` : packageHint);
}

/** @param {string} filename */
function load(filename) {
  const known = loaded.get(filename);
  if (known) return known;
  /** @type {Module} */
  const record = { exports: {}, filename };
  // It is listed before it runs, so that a cycle gets its exports so far.
  loaded.set(filename, record);
  try {
    evaluate(record, host.readSource(filename).replace(/^\uFEFF/, ''));
  } catch (error) {
    loaded.delete(filename);
    throw error;
  }
  return record;
}

/** @type {(record: Module, source: string) => void} */
function evaluate(record, source) {
  const { exports, filename } = record;
  if (filename.endsWith('.json')) {
    record.exports = JSON.parse(source);
    return;
  }
  const folder = host.parent(filename) ?? '';
  const [main] = loaded.values();
  const require = Object.assign(requireFrom.bind(null, folder), { main });
  const parameters = 'exports, require, module, __filename, __dirname';
  const body = host.compile(parameters, source.replace(/^#!/, '//'), filename);
  body.call(exports, exports, require, record, filename, folder);
}

function runMain() {
  const file = findModule('.', host.argv[0]);
  if (!file) throw notFound(host.argv[0], 'there is no such file');
  load(file);
}

module.exports = { runMain };
