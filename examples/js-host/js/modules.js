'use strict';
// `require` and `import`: loading what `resolve.js` has found.

const { checkSource } = require('./diagnose');
const { checkString } = require('./errors');
const interop = require('./require-esm');
const { addMissing, isMissingModule, missing } = require('./missing');
const { process } = require('./process');
const { findPath, notFound, packageAround, readSource, resolveFile } = require('./resolve');

/** @type {<T>(get: () => T) => () => T} */
function once(get) {
  /** @type {ReturnType<typeof get> | undefined} */
  let value;
  return () => (value ??= get());
}

/** @type {Record<string, () => object>} */
const BUILT_IN = {
  assert: () => require('./assert'),
  'assert/strict': () => require('./assert').strict,
  async_hooks: () => require('./async-hooks'),
  buffer: once(() => ({ Buffer: require('./buffer').Buffer })),
  console: () => require('./console'),
  crypto: () => require('./crypto'),
  events: () => require('./events'),
  fs: () => require('./fs'),
  'fs/promises': () => require('./fs').promises,
  module: once(() => ({
    createRequire: (/** @type {string} */ file) => requireFor(file.replace('file://', '')),
  })),
  net: () => require('./net'),
  os: once(() => ({
    EOL: '\n',
    availableParallelism: () => host.cores,
    cpus: () => Array.from({ length: host.cores }, () => ({})),
    platform: () => process.platform,
    tmpdir: () => host.tmpdir,
  })),
  path: () => require('./path'),
  perf_hooks: once(() => ({ performance: Reflect.get(globalThis, 'performance') })),
  process: () => process,
  string_decoder: () => require('./string-decoder'),
  timers: () => require('./timers'),
  'timers/promises': () => require('./timers-promises'),
  url: once(() => ({ fileURLToPath: (/** @type {string} */ url) => url.replace('file://', '') })),
  util: () => require('./util'),
  worker_threads: () => require('./messages').workerThreads,
};

/** The modules that `stream.js` finds. */
const STREAMS = /^stream(\/promises)?$/;

const [HEAD, TAIL] = ['(function (exports, require, module, __filename, __dirname) {', '\n})'];

/** @typedef {{exports: any, filename: string}} Module */
/** The CommonJS modules, by their paths. @type {Record<string, Module>} */
const cache = Object.create(null);

/**
 * The path of a file, or `node:` and the name of a built-in module.
 * @type {(from: string, name: string, how: 'require' | 'import') => string}
 */
function resolve(from, name, how) {
  const bare = checkString(name, 'id').replace(/^node:/, '');
  if (Object.hasOwn(BUILT_IN, bare)) return `node:${bare}`;
  if (STREAMS.test(bare)) return require('./stream').find(bare, [from, mainFile()]);
  if (bare !== name || isMissingModule(bare)) missing(`module '${bare}'`);
  return resolveFile(host.parent(from) ?? '', name, how);
}

/** Node's rule: by its extension, by the nearest `package.json`, or else by its syntax. @param {string} path */
function isModule(path) {
  if (/^node:|\.([cm][jt]s|json)$/.test(path)) return /\.m.s$/.test(path);
  const type = packageAround(host.parent(path))?.manifest.type;
  if (type) return type === 'module';
  const source = readSource(path);
  if (!/\b(import|export|await)\b/.test(source)) return false;
  try {
    return !host.evaluate(HEAD + source + TAIL, path);
  } catch {
    return true;
  }
}

/** What `require` gives for a path that has been resolved. @type {(path: string) => any} */
function imported(path) {
  const name = path.replace(/^node:/, '');
  if (name !== path && name.startsWith('stream')) return require('./stream').load(name, imported);
  if (name !== path) return addMissing(name, BUILT_IN[name]());
  if (path in cache) return cache[path].exports;
  if (isModule(path)) return interop.requireModule(path);
  // It is listed before it runs, so that a cycle gets its exports so far.
  const record = (cache[path] = { exports: {}, filename: path });
  try {
    evaluate(record, readSource(path));
  } catch (error) {
    delete cache[path];
    throw error;
  }
  return record.exports;
}

/** The `require` of a file. @param {string} file */
function requireFor(file) {
  const resolveHere = (/** @type {string} */ name) => resolve(file, name, 'require');
  const requireHere = (/** @type {string} */ name) => imported(resolveHere(name));
  return Object.assign(requireHere, { cache, main: cache[mainFile()], resolve: resolveHere });
}

/** @type {(record: Module, source: string) => void} */
function evaluate(record, source) {
  const { exports, filename } = record;
  if (filename.endsWith('.json')) {
    record.exports = JSON.parse(source);
    return;
  }
  const body = host.evaluate(
    host.instrument(filename, HEAD, checkSource(filename, source), TAIL),
    filename,
  );
  const require = requireFor(filename);
  body.call(
    exports,
    exports,
    require,
    Object.assign(record, { require }),
    filename,
    host.parent(filename),
  );
}

/**
 * The names that a CommonJS file exports. It has to run in its turn, so they are read from its text,
 * as Node does.
 * @type {(path: string, seen?: Set<string>) => string[]}
 */
function exportedNames(path, seen = new Set()) {
  if (path.startsWith('node:')) return Object.getOwnPropertyNames(imported(path));
  if (seen.has(path)) return [];
  seen.add(path);
  const all = (/** @type {RegExp} */ pattern) =>
    [...readSource(path).matchAll(pattern)].map((match) => match[1]);
  const passedOn = all(/(?:exports *= *|__export(?:Star)?\()require\(['"](\.[^'"]*)/g);
  return [
    ...all(/exports\.([\w$]+) *=/g),
    ...all(/defineProperty\(exports, *['"]([\w$]+)/g),
    ...all(/exports *= *\{([^}]*)/g).flatMap((list) => list.match(/(?<=(^|,)\s*)[\w$]+/g) ?? []),
    ...passedOn.flatMap((name) => {
      const file = findPath(host.parent(path) ?? '', name);
      return file ? exportedNames(file, seen) : [];
    }),
  ];
}

/** @type {(path: string) => ModuleDescription} */
function describeImport(path) {
  const meta = { url: `file://${path}`, filename: path, dirname: host.parent(path) ?? '' };
  const [head, tail] = interop.marks(path);
  if (isModule(path)) {
    return { source: host.instrument(path, head, checkSource(path, readSource(path)), tail), meta };
  }
  const names = [...new Set(exportedNames(path))].filter((name) =>
    /^(?!default$)[a-z_$][\w$]*$/i.test(name),
  );
  const each = names.map((name) => `const _${name} = all.${name}; export { _${name} as ${name} };`);
  const source = `const all = __host.imported(${JSON.stringify(path)}); export default all;`;
  return { source: head + source + each.join('') + tail, meta };
}

const mainFile = once(() => {
  if (host.source !== undefined) return `${host.cwd}/${host.argv[0]}`;
  const file = findPath('.', host.argv[0]);
  if (!file) throw notFound(host.argv[0], 'there is no such file');
  return file;
});

/** @param {string} path */
function runModule(path) {
  const unsettled = () => {
    host.print('Warning: Detected unsettled top-level await\n', true);
    process.exitCode ??= 13;
  };
  const settled = () => void process.removeListener('exit', unsettled);
  const body = host.runModule(path, describeImport(path));
  process.on('exit', unsettled);
  body.then(settled, (error) => (settled(), host.throw(error, false)));
}

/** Gives `import()` the microtasks that Node's loader takes. @param {() => Promise<unknown>} load */
async function importing(load) {
  for (let hops = 4; hops > 0; hops--) await null;
  const namespace = await load();
  for (let hops = 3; hops > 0; hops--) await null;
  return namespace;
}

/** @param {string} name */
function getBuiltinModule(name) {
  const bare = name.replace(/^node:/, '');
  const isBuiltIn = Object.hasOwn(BUILT_IN, bare) || isMissingModule(bare) || STREAMS.test(bare);
  return isBuiltIn ? imported(resolve(mainFile(), bare, 'require')) : undefined;
}
Object.assign(process, { getBuiltinModule });

const hooks = {
  isModule: () => isModule(mainFile()),
  main: () => void (isModule(mainFile()) ? runModule : imported)(mainFile()),
  describeImport,
  /** @type {(base: string, name: string) => string} */
  resolveImport: (base, name) => interop.noteImport(base, resolve(base, name, 'import')),
};

module.exports = { BUILT_IN_NAMES: Object.keys(BUILT_IN), hooks, imported, importing };
