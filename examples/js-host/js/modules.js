'use strict';
// `require` and `import`, for the built-in modules, for paths, and under `node_modules`.

const { checkString, systemError, withCode } = require('./errors');
const { addMissing, isMissingModule, missing } = require('./missing');
const { process } = require('./process');

/** @type {(get: () => object) => () => object} */
function once(get) {
  /** @type {object | undefined} */
  let value;
  return () => (value ??= get());
}

/** @type {Record<string, () => object>} */
const BUILT_IN = {
  assert: () => require('./assert'),
  async_hooks: once(() => ({ AsyncLocalStorage: require('./context').AsyncLocalStorage })),
  buffer: once(() => ({ Buffer: require('./buffer').Buffer })),
  console: () => require('./console'),
  crypto: () => require('./crypto'),
  events: () => require('./events'),
  fs: () => require('./fs'),
  'fs/promises': () => require('./fs').promises,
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
  worker_threads: () => require('./messages'),
};

const PARAMETERS = 'exports, require, module, __filename, __dirname';

/** @typedef {{exports: unknown, filename: string}} Module */
/** @type {Map<string, Module>} */
const loaded = new Map();

/** @type {(folder: string, name: string) => string | undefined} */
function findModule(folder, name) {
  const endings = ['', '.js', '.json', '/index.js'];
  return endings.map((ending) => host.findFile(folder, name + ending)).find(Boolean);
}

/** @type {(folder: string | undefined, name: string) => string | undefined} */
function findAbove(folder, name) {
  if (folder === undefined) return undefined;
  return findModule(folder, name) ?? findAbove(host.parent(folder), name);
}

/** @type {(name: string, hint: string) => Error} */
function notFound(name, hint) {
  return withCode('MODULE_NOT_FOUND', new Error(`Cannot find module '${name}': ${hint}`));
}

/** The path of a file, or `node:` and the name of a built-in module. @type {(folder: string, name: string) => string} */
function resolve(folder, name) {
  const bare = checkString(name, 'id').replace(/^node:/, '');
  if (Object.hasOwn(BUILT_IN, bare)) return `node:${bare}`;
  if (bare !== name || isMissingModule(bare)) missing(`module '${bare}'`);
  const isPath = /^(\.\.?(\/|$)|\/)/.test(name);
  const file = isPath ? findModule(folder, name) : findAbove(folder, `node_modules/${name}`);
  if (file) return file;
  const hint = isPath ? 'there is no such file' : 'it is not under node_modules';
  throw notFound(name, `${hint}, seen from ${folder}`);
}

/** @param {string} path */
function readSource(path) {
  const { error, value } = host.fileSync({ action: 'read', path });
  if (error) throw systemError(error, 'open', path);
  const source = host.decode(value);
  if (source.includes('\0'))
    throw new SyntaxError(`'${path}' has a NUL character: save it as UTF-8 text`);
  return source.replace(/^\uFEFF/, '').replace(/^#!/, '//');
}

/** Node's rule: by its extension, by the nearest `package.json`, or else by its syntax. @param {string} path */
function isModule(path) {
  if (/^node:|\.(mjs|cjs|json)$/.test(path)) return path.endsWith('.mjs');
  const manifest = findAbove(host.parent(path), 'package.json');
  const type = manifest && JSON.parse(readSource(manifest)).type;
  if (type) return type === 'module';
  const source = readSource(path);
  if (!/\b(import|export|await)\b/.test(source)) return false;
  try {
    return !host.compile(PARAMETERS, source, path);
  } catch {
    return true;
  }
}

/** The exports of a built-in module, or of a file that is not an ES module. @param {string} path */
function imported(path) {
  const name = path.replace(/^node:/, '');
  if (name !== path) return addMissing(name, BUILT_IN[name]());
  const known = loaded.get(path);
  if (known) return known.exports;
  if (isModule(path)) missing('`require` of an ES module');
  /** @type {Module} */
  const record = { exports: {}, filename: path };
  // It is listed before it runs, so that a cycle gets its exports so far.
  loaded.set(path, record);
  try {
    evaluate(record, readSource(path));
  } catch (error) {
    loaded.delete(path);
    throw error;
  }
  return record.exports;
}

/** @type {(record: Module, source: string) => void} */
function evaluate(record, source) {
  const { exports, filename } = record;
  if (filename.endsWith('.json')) {
    record.exports = JSON.parse(source);
    return;
  }
  const folder = host.parent(filename) ?? '';
  const requireHere = (/** @type {string} */ name) => imported(resolve(folder, name));
  const require = Object.assign(requireHere, { main: loaded.get(mainFile()) });
  const body = host.compile(PARAMETERS, host.instrument(source), filename);
  body.call(exports, exports, require, record, filename, folder);
}

/** @type {(path: string) => ModuleDescription} */
function describeImport(path) {
  const meta = { url: `file://${path}`, filename: path, dirname: host.parent(path) ?? '' };
  if (isModule(path)) return { source: host.instrument(readSource(path)), meta };
  // A file has to run in its turn, so its names are read from its text, as Node does.
  const assigned = () => [...readSource(path).matchAll(/exports\.(\w+) *=|exports *= *\{([^}]*)/g)];
  const names = path.startsWith('node:')
    ? Object.getOwnPropertyNames(imported(path))
    : assigned().flatMap(([, one, many]) => one ?? many.match(/(?<=(^|,)\s*)\w+/g) ?? []);
  const exported = [...new Set(names)].filter((name) => /^(?!default$)[a-z_]\w*$/i.test(name));
  const each = exported.map(
    (name) => `const _${name} = all.${name}; export { _${name} as ${name} };`,
  );
  const source = `const all = __host.imported(${JSON.stringify(path)}); export default all;`;
  return { source: source + each.join(''), meta };
}

function mainFile() {
  const file = findModule('.', host.argv[0]);
  if (!file) throw notFound(host.argv[0], 'there is no such file');
  return file;
}

/** @param {string} path */
function runModule(path) {
  const unsettled = () => {
    host.print('Warning: Detected unsettled top-level await\n', true);
    process.exitCode ??= 13;
  };
  const settled = () => void process.off('exit', unsettled);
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

const hooks = {
  isModule: () => isModule(mainFile()),
  main: () => void (isModule(mainFile()) ? runModule : imported)(mainFile()),
  describeImport,
  /** @type {(base: string, name: string) => string} */
  resolveImport: (base, name) => resolve(host.parent(base) ?? '', name),
};

module.exports = { hooks, imported, importing };
