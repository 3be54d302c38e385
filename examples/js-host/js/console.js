'use strict';
// `console`.

const { format } = require('./inspect');

/** @type {(isError: boolean) => (...values: unknown[]) => void} */
const printer =
  (isError) =>
  (...values) =>
    host.print(`${format(...values).toWellFormed()}\n`, isError);
const [log, error] = [printer(false), printer(true)];

/** When each label of `console.time` began. @type {Map<string, number>} */
const began = new Map();

/** @param {unknown[]} data */
function timeLog(label = 'default', ...data) {
  const since = began.get(label);
  if (since === undefined) error(`Warning: No such label '${label}'`);
  else log('%s: %dms', label, (host.now() - since).toFixed(3), ...data);
}

module.exports = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  time: (label = 'default') => void began.set(label, host.now()),
  timeLog,
  timeEnd(label = 'default') {
    timeLog(label);
    began.delete(label);
  },
};
