'use strict';
// `require` of an ES module. It is run at once, by importing it into a module of our own.
//
// QuickJS aborts if that leads back to a module whose body is running. So we keep the graph of imports,
// and refuse such a cycle first, as Node does.

const { withCode } = require('./errors');

/** What each module imports. @type {Map<string, string[]>} */
const imports = new Map();
/** The modules whose bodies have begun and not ended. @type {Set<string>} */
const running = new Set();
/** The namespace of each module that has been required. @type {Map<string, any>} */
const namespaces = new Map();
/** How many calls of `requireModule` are under way. */
let depth = 0;

/** What the modules' own text calls, on `__host`. */
const callbacks = {
  began: (/** @type {string} */ path) => running.add(path),
  ended: (/** @type {string} */ path) => running.delete(path),
  /** @type {(path: string, namespace: object) => unknown} */
  required: (path, namespace) => namespaces.set(path, namespace),
};

/** What to put before and after the body of a module. @param {string} path */
const marks = (path) => [
  `__host.began(${JSON.stringify(path)});`,
  `\n;__host.ended(${JSON.stringify(path)});`,
];

/** Returns `path`, which `importer` imports. @type {(importer: string, path: string) => string} */
function noteImport(importer, path) {
  const reached = new Set(depth > 0 ? [path] : []);
  for (const module of reached) {
    const message = `Cannot require() '${path}' in a cycle: '${module}' is still running`;
    if (running.has(module)) throw withCode('ERR_REQUIRE_CYCLE_MODULE', new Error(message));
    for (const next of imports.get(module) ?? []) reached.add(next);
  }
  imports.set(importer, [...(imports.get(importer) ?? []), path]);
  return path;
}

/** @param {string} path */
function run(path) {
  const quoted = JSON.stringify(path);
  const source = `import * as all from ${quoted}; __host.required(${quoted}, all);`;
  depth++;
  try {
    return host.runModule(`js-host:require ${path}`, { source, meta: {} });
  } finally {
    depth--;
  }
}

/** @param {string} path */
function requireModule(path) {
  if (!namespaces.has(path)) {
    const body = run(path);
    body.catch(() => {});
    const result = host.promiseResult(body);
    if (result?.isRejected) throw result.value;
    const message = `'${path}' awaits at its top level, so load it with import(), not require()`;
    if (!result) throw withCode('ERR_REQUIRE_ASYNC_MODULE', new Error(message));
  }
  const namespace = namespaces.get(path);
  return 'module.exports' in namespace ? namespace['module.exports'] : namespace;
}

module.exports = { callbacks, marks, noteImport, requireModule };
