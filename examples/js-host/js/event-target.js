'use strict';
// `EventTarget` and `Event`. As in Node there is no tree, so an event neither bubbles nor is captured.

const { invalidType } = require('./errors');
const { addMissing, checkOptions } = require('./missing');

/** The events on which `stopImmediatePropagation` has been called. */
const stopped = new WeakSet();

class Event {
  /** @type {unknown} */
  target = null;
  /** @type {unknown} */
  currentTarget = null;
  defaultPrevented = false;

  /**
   * @param {string} type
   * @param {{bubbles?: boolean, cancelable?: boolean}} [options]
   */
  constructor(type, options) {
    this.type = String(type);
    this.bubbles = Boolean(options?.bubbles);
    this.cancelable = Boolean(options?.cancelable);
  }

  preventDefault() {
    this.defaultPrevented = this.cancelable;
  }

  stopImmediatePropagation() {
    stopped.add(this);
  }

  stopPropagation() {}
}
['NONE', 'CAPTURING_PHASE', 'AT_TARGET', 'BUBBLING_PHASE'].forEach((name, value) =>
  Object.defineProperty(Event, name, { value, enumerable: true }),
);
addMissing('event', Event.prototype);

class CustomEvent extends Event {
  /**
   * @param {string} type
   * @param {any} [options]
   */
  constructor(type, options) {
    super(type, options);
    this.detail = options?.detail ?? null;
  }
}

/**
 * A listener. One that `wantsValue` was added with `on`, and gets what the event carries. One that
 * `insists` is called even if the event has been stopped.
 * @typedef {{listener: any, once?: boolean, capture?: boolean, wantsValue?: boolean, insists?: boolean}} Entry
 */

/** The listeners of one target, which the built-in modules reach through `insideOf`. */
class Listeners {
  /** @type {Map<unknown, Entry[]>} */
  #entries = new Map();
  /** The value of each `onmessage` and the like, and its entry. @type {Map<string, {value: any, entry: Entry}>} */
  #handlers = new Map();
  /** @type {number | undefined} */
  _maxListeners;
  /** Told of each type whose listeners have changed. @type {(type: unknown) => void} */
  onChange = () => {};

  /** @param {unknown} type */
  #of(type) {
    return this.#entries.get(type) ?? [];
  }

  /** @param {unknown} type */
  listeners(type) {
    return this.#of(type).map((entry) => entry.listener);
  }

  /** @type {(type: unknown, listener: unknown, capture?: boolean) => Entry | undefined} */
  find(type, listener, capture) {
    return this.#of(type).find((it) => it.listener === listener && !it.capture === !capture);
  }

  /** @type {(type: unknown, entry: Entry) => void} */
  add(type, entry) {
    if (this.find(type, entry.listener, entry.capture)) return;
    this.#entries.set(type, [...this.#of(type), entry]);
    this.onChange(type);
  }

  /** @type {(type: unknown, entry?: Entry) => void} */
  remove(type, entry) {
    this.#entries.set(
      type,
      this.#of(type).filter((other) => other !== entry),
    );
    this.onChange(type);
  }

  /** @param {string} type */
  handler(type) {
    return this.#handlers.get(type)?.value ?? null;
  }

  /** @type {(type: string, value: unknown) => void} */
  setHandler(type, value) {
    this.remove(type, this.#handlers.get(type)?.entry);
    // Wrapped, so that the same function can be a listener besides.
    const entry = { listener: typeof value === 'function' && new Proxy(value, {}) };
    this.#handlers.set(type, { value, entry });
    if (entry.listener) this.add(type, entry);
  }

  /** @type {(target: EventTarget, event: Event, value: unknown) => void} */
  dispatch(target, event, value) {
    event.target = event.currentTarget = target;
    for (const entry of this.#of(event.type)) {
      const { listener, once, wantsValue, insists } = entry;
      if (!this.#of(event.type).includes(entry) || (stopped.has(event) && !insists)) continue;
      if (once) this.remove(event.type, entry);
      try {
        if (typeof listener === 'function') listener.call(target, wantsValue ? value : event);
        else listener.handleEvent?.(event);
      } catch (error) {
        // As in Node, the other listeners still run.
        host.nextTick(() => host.throw(error, false));
      }
    }
    event.currentTarget = null;
  }
}

/** @type {WeakMap<object, Listeners>} */
const insides = new WeakMap();

/** `undefined` for what is no `EventTarget`. @param {any} target */
const insideOf = (target) => /** @type {Listeners} */ (insides.get(target));

/** `true` in place of the options is `capture`. @param {unknown} options */
function optionsIn(options) {
  const given = typeof options === 'boolean' ? { capture: options } : options;
  return checkOptions('addEventListener', given, ['capture', 'once', 'passive', 'signal']);
}

class EventTarget {
  constructor() {
    insides.set(this, new Listeners());
  }

  /** @type {(type: string, listener: unknown, options?: unknown) => void} */
  addEventListener(type, listener, options) {
    const { capture, once, signal } = optionsIn(options);
    if (listener === null || listener === undefined || signal?.aborted) return;
    if (Object(listener) !== listener) throw invalidType('listener', 'EventListener', listener);
    insideOf(this).add(String(type), { listener, capture, once });
    signal?.addEventListener('abort', () => this.removeEventListener(type, listener, options));
  }

  /** @type {(type: string, listener: unknown, options?: unknown) => void} */
  removeEventListener(type, listener, options) {
    const inside = insideOf(this);
    inside.remove(String(type), inside.find(String(type), listener, optionsIn(options).capture));
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    if (!(event instanceof Event)) throw invalidType('event', 'Event', event);
    insideOf(this).dispatch(this, event, event);
    return !event.defaultPrevented;
  }
}

/** A target that also has the methods of an emitter, as a `MessagePort` does. */
class NodeEventTarget extends EventTarget {
  /** @type {(type: string, listener: Listener) => this} */
  on(type, listener) {
    insideOf(this).add(type, { listener, wantsValue: true });
    return this;
  }

  /** @type {(type: string, listener: Listener) => this} */
  once(type, listener) {
    insideOf(this).add(type, { listener, wantsValue: true, once: true });
    return this;
  }

  /** @type {(type: string, listener: Listener) => this} */
  off(type, listener) {
    this.removeEventListener(type, listener);
    return this;
  }

  /** @type {(type: string, value?: unknown) => boolean} */
  emit(type, value) {
    const isHeard = this.listenerCount(type) > 0;
    insideOf(this).dispatch(this, new CustomEvent(type, { detail: value }), value);
    return isHeard;
  }

  /** @param {string} type */
  listenerCount(type) {
    return insideOf(this).listeners(type).length;
  }
}
const { on, off } = NodeEventTarget.prototype;
Object.assign(NodeEventTarget.prototype, { addListener: on, removeListener: off });
addMissing('port', NodeEventTarget.prototype);

module.exports = { CustomEvent, Event, EventTarget, NodeEventTarget, insideOf };
