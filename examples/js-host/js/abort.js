'use strict';
// `AbortController` and `AbortSignal`.

const { checkFunction, invalidType } = require('./errors');
const { Event, EventTarget, insideOf } = require('./event-target');

/** The reason of each signal that has been aborted. @type {WeakMap<AbortSignal, unknown>} */
const reasons = new WeakMap();

/** @type {(signal: AbortSignal, reason?: unknown) => AbortSignal} */
function abort(signal, reason = new DOMException('This operation was aborted', 'AbortError')) {
  if (signal.aborted) return signal;
  reasons.set(signal, reason);
  signal.dispatchEvent(new Event('abort'));
  return signal;
}

class AbortSignal extends EventTarget {
  constructor() {
    super();
    insideOf(this)._maxListeners = 0;
  }

  static abort = (/** @type {unknown} */ reason) => abort(new AbortSignal(), reason);

  /** @param {number} delay */
  static timeout(delay) {
    const signal = new AbortSignal();
    const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError');
    require('./timers')
      .setTimeout(() => abort(signal, reason), delay)
      .unref();
    return signal;
  }

  /** @param {AbortSignal[]} sources */
  static any(sources) {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return abort(signal, source.reason);
      addAbortListener(source, () => abort(signal, source.reason));
    }
    return signal;
  }

  get aborted() {
    return reasons.has(this);
  }

  get reason() {
    return reasons.get(this);
  }

  get onabort() {
    return insideOf(this).handler('abort');
  }

  set onabort(handler) {
    insideOf(this).setHandler('abort', handler);
  }

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    return `AbortSignal { aborted: ${this.aborted} }`;
  }
}

class AbortController {
  signal = new AbortSignal();

  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.signal, reason);
  }
}

/** Packages bring signals of their own, so Node asks only for this. @type {(signal: unknown, name: string) => void} */
function checkSignal(signal, name) {
  if (!('aborted' in Object(signal))) throw invalidType(name, 'AbortSignal', signal);
}

/** A listener that no other can stop. @type {(signal: AbortSignal, listener: Listener) => Disposable} */
function addAbortListener(signal, listener) {
  checkSignal(signal, 'signal');
  checkFunction(listener, 'listener');
  if (signal.aborted) require('./context').queueMicrotask(listener);
  else if (insideOf(signal)) insideOf(signal).add('abort', { listener, once: true, insists: true });
  else signal.addEventListener('abort', listener, { once: true });
  return { [Symbol.dispose]: () => signal.removeEventListener('abort', listener) };
}

module.exports = { AbortController, AbortSignal, addAbortListener, checkSignal };
