'use strict';
// `stream`. Node publishes its streams as the package `readable-stream`, so we load that.

const EventEmitter = require('./events');
const { missing } = require('./missing');
const { packageAround, resolveFile } = require('./resolve');

/** The package's main file, once it has been found. @type {string | undefined} */
let main;

/**
 * Resolves `stream` or `stream/promises`, for the first of `files` that can see the package.
 * @type {(name: string, files: string[]) => string}
 */
function find(name, files) {
  // Before version 4, the package itself asks for Node's base class.
  if (packageAround(host.parent(files[0]))?.manifest.name === 'readable-stream')
    return 'node:stream/base';
  for (const file of files) {
    try {
      main ??= resolveFile(host.parent(file) ?? '', 'readable-stream', 'require');
    } catch (error) {
      if (Reflect.get(Object(error), 'code') !== 'MODULE_NOT_FOUND') throw error;
    }
  }
  if (!main)
    missing(`module '${name}'`, 'run `npm install readable-stream`, which stands in for it');
  return `node:${name}`;
}

/** Old code calls it as a function, which a class refuses. */
function Stream() {}
Object.setPrototypeOf(Stream.prototype, EventEmitter.prototype);

/** @type {(name: string, requireFile: (path: string) => any) => unknown} */
function load(name, requireFile) {
  if (name === 'stream/base') return Stream;
  const streams = requireFile(String(main));
  if (name === 'stream') return streams;
  return streams.promises ?? missing(`module '${name}'`, 'install version 4 of readable-stream');
}

module.exports = { find, load };
