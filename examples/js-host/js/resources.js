'use strict';
// `async_hooks.createHook`, as far as `init`: hearing of each new timer, immediate, tick and port.

const { checkFunction } = require('./errors');
const { checkOptions } = require('./missing');

/** The `init` of each hook that is enabled. @type {Map<object, Listener>} */
const enabled = new Map();
/** The key under which a frame has the number of the resource that is running. */
const RUNNING = {};
/** The latest resource's number. The script's own is 1. */
let count = 1;

/** Tells the hooks of a resource, and has what `schedule` schedules run as that. @type {<T>(type: string, resource: object, schedule: () => T) => T} */
function create(type, resource, schedule) {
  if (enabled.size === 0) return schedule();
  const [outer, number] = [host.frame(), ++count];
  for (const [hook, init] of enabled)
    init.call(hook, number, type, outer?.get(RUNNING) ?? 1, resource);
  host.setFrame(new Map(outer).set(RUNNING, number));
  try {
    return schedule();
  } finally {
    host.setFrame(outer);
  }
}

/** @param {unknown} callbacks */
function createHook(callbacks) {
  const { init = () => {} } = checkOptions('async_hooks.createHook', callbacks, ['init']);
  checkFunction(init, 'hook.init');
  host.print('(js-host) async_hooks.createHook hears of no promise, file or socket here\n', true);
  const hook = {
    enable: () => (enabled.set(hook, init), hook),
    disable: () => (enabled.delete(hook), hook),
  };
  return hook;
}

module.exports = { create, createHook };
