'use strict';
// The two storages of every program, as in `../stores.rs`. Node 10 has none, and its programs use none.

const { AsyncLocalStorage } = require('async_hooks');

const storages = AsyncLocalStorage ? [new AsyncLocalStorage(), new AsyncLocalStorage()] : [];

/**
 * Calls `callback` with `value` in one of the storages, or with none there if it is 0.
 * @type {(which: number, value: number, callback: () => void) => void}
 */
exports.run = (which, value, callback) =>
  value === 0 ? storages[which].exit(callback) : storages[which].run(value, callback);

/**
 * Ties `callback` to the present context, as `await` does with the code after it.
 * @type {(callback: () => void) => () => void}
 */
exports.bind = (callback) => (AsyncLocalStorage ? AsyncLocalStorage.bind(callback) : callback);

/** Empties both storages for the rest of the running callback. */
exports.clear = () => storages.forEach((storage) => storage.enterWith(undefined));

/** What follows a label: `#first.second`, or nothing if neither storage has a value. */
exports.suffix = () => {
  const values = storages.map((storage) => storage.getStore() || 0);
  return values.some(Boolean) ? `#${values.join('.')}` : '';
};
