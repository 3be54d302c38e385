'use strict';
// The parts of Node that js-host lacks. Using one says so, even if the script catches the error.

const { invalidType, withCode } = require('./errors');
const { MEMBERS, MODULES } = require('./node-api');

const named = new Set();

/** Says once that a part is missing, and returns the message. @param {string} name */
function mention(name, cure = 'run this script with Node') {
  const message = `js-host does not have Node's ${name}`;
  if (!named.has(name)) host.print(`(js-host) ${message}: ${cure}\n`, true);
  named.add(name);
  return message;
}

/** @type {(name: string, cure?: string) => never} */
function missing(name, cure) {
  throw withCode('ERR_JS_HOST_MISSING', new Error(mention(name, cure)));
}

/** What can be read of any function or promise-like value, without using it. */
const HARMLESS = ['name', 'length', 'prototype', 'call', 'apply', 'bind', 'then', 'constructor'];

/** Stands for a function, a class or a value. It can be passed around, but not used. @param {string} name */
function standIn(name) {
  const refuse = () => missing(name);
  /** @param {string | symbol} key */
  const isUse = (key) =>
    typeof key === 'string'
      ? !HARMLESS.includes(key)
      : key === Symbol.toPrimitive || key === Symbol.for('nodejs.util.inspect.custom');
  return new Proxy(function () {}, {
    apply: refuse,
    construct: refuse,
    get: (target, key) => (isUse(key) ? refuse() : Reflect.get(target, key)),
  });
}

/** Gives `object` a stand-in for each member that Node's has and it lacks. @type {<T extends object>(owner: string, object: T) => T} */
function addMissing(owner, object) {
  for (const name of MEMBERS[owner]?.match(/\S+/g) ?? []) {
    if (name in object) continue;
    const value = standIn(owner === 'globalThis' ? name : `${owner}.${name}`);
    Object.defineProperty(object, name, { value, writable: true, configurable: true });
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
const isMissingModule = (name) => MODULES.split(/\s+/).includes(name);

module.exports = { addMissing, checkOptions, isMissingModule, mention, missing };
