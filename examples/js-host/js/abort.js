'use strict';
// As much of `AbortController` as `timers/promises` needs.

/** @type {WeakMap<AbortSignal, Set<Listener>>} */
const listeners = new WeakMap();

class AbortSignal {
  aborted = false;
  /** @type {unknown} */
  reason;

  constructor() {
    listeners.set(this, new Set());
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    const controller = new AbortController();
    controller.abort(reason);
    return controller.signal;
  }

  /** @type {(type: string, listener: Listener) => void} */
  addEventListener(type, listener) {
    if (type === 'abort') listeners.get(this)?.add(listener);
  }

  /** @type {(type: string, listener: Listener) => void} */
  removeEventListener(type, listener) {
    if (type === 'abort') listeners.get(this)?.delete(listener);
  }
}

class AbortController {
  signal = new AbortSignal();

  /** @param {unknown} reason */
  abort(reason = Object.assign(new Error('This operation was aborted'), { name: 'AbortError' })) {
    const target = this.signal;
    if (target.aborted) return;
    Object.assign(target, { aborted: true, reason });
    for (const listener of listeners.get(target) ?? []) listener({ type: 'abort', target });
  }
}

module.exports = { AbortController, AbortSignal };
