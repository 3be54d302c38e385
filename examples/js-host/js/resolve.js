'use strict';
// Which file a name stands for, by the rules of Node's manual, "Modules: Packages".

const { systemError, withCode } = require('./errors');

/** @typedef {{folder: string, manifest: any}} Package */

/** @param {string} path */
function readSource(path) {
  const isGiven = host.source !== undefined && path === `${host.cwd}/${host.argv[0]}`;
  const read = isGiven ? undefined : host.fileSync({ action: 'read', path });
  if (read?.error) throw systemError(read.error, 'open', path);
  const source = read ? host.decode(read.value) : String(host.source);
  if (source.includes('\0'))
    throw new SyntaxError(`'${path}' has a NUL character: save it as UTF-8 text`);
  return source.replace(/^\uFEFF/, '').replace(/^#!/, '//');
}

/** @type {(name: string, hint: string) => Error} */
function notFound(name, hint) {
  return withCode('MODULE_NOT_FOUND', new Error(`Cannot find module '${name}': ${hint}`));
}

/** A folder, and each one above it. @param {string | undefined} folder */
function* upFrom(folder) {
  for (; folder; folder = host.parent(folder)) yield folder;
}

/** @type {(folder: string) => Package | undefined} */
function packageAt(folder) {
  const file = host.findFile(folder, 'package.json');
  if (!file) return undefined;
  try {
    return { folder: host.parent(file) ?? folder, manifest: JSON.parse(readSource(file)) ?? {} };
  } catch (error) {
    throw withCode('ERR_INVALID_PACKAGE_CONFIG', new Error(`Cannot read '${file}': ${error}`));
  }
}

/** @param {string | undefined} folder */
const packageAround = (folder) => upFrom(folder).map(packageAt).find(Boolean);

/** A file, with or without its extension, or a folder's `main` or index. @type {(folder: string, name: string) => string | undefined} */
function findPath(folder, name) {
  /** @type {(base: string, endings: string[]) => string | undefined} */
  const first = (base, endings) =>
    endings
      .values()
      .map((ending) => host.findFile(folder, base + ending))
      .find(Boolean);
  const [files, indexes] = [
    ['', '.js', '.json'],
    ['/index.js', '/index.json'],
  ];
  const file = first(name, files);
  if (file) return file;
  const main = packageAt(name.startsWith('/') ? name : `${folder}/${name}`)?.manifest.main;
  return (main && first(`${name}/${main}`, [...files, ...indexes])) || first(name, indexes);
}

/**
 * Chooses among the conditions and the fallbacks of an entry. `null` hides it.
 * @type {(target: any, how: string) => string | null | undefined}
 */
function choose(target, how) {
  if (typeof target !== 'object' || target === null) return target;
  const applies = (/** @type {string} */ key) =>
    Array.isArray(target) || ['node', 'module-sync', how, 'default'].includes(key);
  const choices = Object.keys(target)
    .filter(applies)
    .map((key) => choose(target[key], how));
  return choices.find((choice) => choice !== undefined);
}

/** Looks `key` up in `exports` or `imports`. @type {(table: any, key: string, how: string) => string | null | undefined} */
function lookUp(table, key, how) {
  if (Object.hasOwn(table, key)) return choose(table[key], how);
  const patterns = Object.keys(table).filter((pattern) => pattern.includes('*'));
  patterns.sort((a, b) => b.indexOf('*') - a.indexOf('*') || b.length - a.length);
  for (const pattern of patterns) {
    const [before, after] = pattern.split('*');
    if (key.length < pattern.length || !key.startsWith(before) || !key.endsWith(after)) continue;
    const part = key.slice(before.length, key.length - after.length);
    return choose(table[pattern], how)?.replaceAll('*', () => part) ?? null;
  }
  return undefined;
}

/** @type {(found: Package, subpath: string, how: string) => string} */
function resolveExport({ folder, manifest: { exports } }, subpath, how) {
  const isTable = Object.keys(exports).some((key) => key.startsWith('.'));
  const target = lookUp(isTable ? exports : { '.': exports }, subpath, how);
  const message = `The "exports" of ${folder}/package.json have no '${subpath}' to ${how}`;
  if (!target) throw withCode('ERR_PACKAGE_PATH_NOT_EXPORTED', new Error(message));
  return resolveFile(folder, target, how);
}

/** @type {(folder: string, name: string, how: string) => string} */
function resolvePackage(folder, name, how) {
  const [, packageName = name, rest = ''] = /^((?:@[^/]*\/)?[^/]*)(.*)/.exec(name) ?? [];
  const own = packageAround(folder);
  if (own?.manifest.name === packageName && own.manifest.exports)
    return resolveExport(own, `.${rest}`, how);
  let hint = `it is not under node_modules, seen from ${folder}`;
  for (const above of upFrom(folder)) {
    const found = packageAt(`${above}/node_modules/${packageName}`);
    if (found?.manifest.exports) return resolveExport(found, `.${rest}`, how);
    const file = findPath(above, `node_modules/${name}`);
    if (file) return file;
    if (found)
      hint = `${found.folder} has no ${rest ? 'such file' : 'index.js, nor the file in its "main"'}`;
  }
  throw notFound(name, hint);
}

/** `how` is 'require' or 'import'. @type {(folder: string, name: string, how: string) => string} */
function resolveFile(folder, name, how) {
  if (name.startsWith('#')) {
    const own = packageAround(folder);
    const target = lookUp(own?.manifest.imports ?? {}, name, how);
    if (!own || !target) throw notFound(name, 'the nearest package.json has no such "imports"');
    return resolveFile(own.folder, target, how);
  }
  if (!/^(\.\.?(\/|$)|\/|[a-z]:\\|\\\\)/i.test(name)) return resolvePackage(folder, name, how);
  const file = findPath(folder, name);
  if (!file) throw notFound(name, `there is no such file, seen from ${folder}`);
  return file;
}

module.exports = { findPath, notFound, packageAround, readSource, resolveFile };
