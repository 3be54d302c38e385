'use strict';
// `MessageChannel`, and the rest of `worker_threads` that needs no thread.
//
// A message waits at its port until that is started, by `start` or by a listener, and then arrives in
// the poll phase. No port holds the loop, though one with a listener does in Node.

const { clone, cloneError, uncloneable } = require('./clone');
const { typeError, withCode } = require('./errors');
const { Event, NodeEventTarget, insideOf } = require('./event-target');
const { inspect } = require('./inspect');
const { missing } = require('./missing');
const { create } = require('./resources');

/** @typedef {{data: unknown, ports: MessagePort[]}} Message */

/** What `markAsUntransferable` has been given. */
const untransferable = new WeakSet();

/** One end of a channel. It outlives a port that is transferred. */
class End {
  /** What has arrived, and last `null` if the other end has closed. @type {(Message | null)[]} */
  inbox = [];
  /** @type {End | undefined} */
  peer;
  /** @type {Port | undefined} */
  port;

  /** @param {Message | null} message */
  take(message) {
    this.inbox.push(message);
    this.port?.askForDelivery();
  }

  disconnect() {
    const { peer } = this;
    if (!peer) return;
    this.peer = peer.peer = undefined;
    peer.take(null);
  }
}

/** The state of a `MessagePort`. */
class Port {
  /** `undefined` once it has closed or been transferred. @type {End | undefined} */
  end;
  /** `close` has been called, and the close phase may be yet to come. */
  isClosing = false;
  isStarted = false;
  isReferenced = false;
  /** Ports are served in the order in which they were made. */
  #number = host.openPort();
  /** How many deliveries the loop owes it. */
  #owed = 0;
  /** The stores of the code that made it, in which its events come. */
  #frame;
  /** Its listeners are hearing a message. */
  #isReceiving = false;
  /** They closed it then, and as in Node still get what has arrived. */
  #goesOn = false;

  /** @param {End} [end] */
  constructor(end) {
    this.face = /** @type {MessagePort} */ (Reflect.construct(NodeEventTarget, [], MessagePort));
    states.set(this.face, this);
    if (end) this.attach(end);
    this.#frame = create('MESSAGEPORT', this.face, host.frame);
    insideOf(this.face).onChange = (type) => {
      if (type !== 'message') return;
      this.isReferenced = this.isStarted = this.face.listenerCount(type) > 0;
      this.askForDelivery();
    };
  }

  /** @param {End} end */
  attach(end) {
    this.end = Object.assign(end, { port: this });
    this.askForDelivery();
  }

  /** Each message is a callback of its own, so that ticks and microtasks run between two. */
  askForDelivery() {
    const inbox = this.end?.inbox ?? [];
    const due = this.isStarted ? inbox.length : Number(inbox[0] === null);
    for (; this.#owed < due; this.#owed++) host.post(this.#number, () => this.#deliver());
  }

  #deliver() {
    this.#owed--;
    const message = this.end?.inbox[0];
    if (message === null) return this.close();
    if (!message || !this.isStarted || (this.isClosing && !this.#goesOn)) return;
    this.end?.inbox.shift();
    // Node makes a transferred port only now.
    for (const port of message.ports) stateOf(port).#number = host.openPort();
    host.setFrame(this.#frame);
    this.#isReceiving = true;
    insideOf(this.face).dispatch(this.face, new MessageEvent('message', message), message.data);
    this.#isReceiving = false;
    this.askForDelivery();
  }

  close() {
    if (this.isClosing) return;
    this.isClosing = true;
    this.#goesOn = this.#isReceiving;
    host.closeSoon(() => {
      this.end?.disconnect();
      this.end = undefined;
      this.isReferenced = false;
      host.setFrame(this.#frame);
      this.face.dispatchEvent(new Event('close'));
    });
  }

  /** Closes it, and hands its end to another. @param {Port} heir */
  moveTo(heir) {
    const { end } = this;
    this.end = undefined;
    this.close();
    if (end) heir.attach(end);
  }
}

/** @type {WeakMap<object, Port>} */
const states = new WeakMap();

/** @param {any} port */
function stateOf(port) {
  const state = states.get(port);
  if (!state) throw typeError('The "port" argument must be a MessagePort instance');
  return state;
}

/** Reads a list of what to transfer, or options that have one. @type {(given: any) => any[]} */
function transferList(given) {
  if (given === undefined || given === null) return [];
  const isList = Object(given) !== given || Symbol.iterator in given;
  const list = isList ? given : given.transfer;
  const iterator = Object(list) === list && list[Symbol.iterator]?.();
  if (typeof iterator?.next === 'function') return [...Iterator.from(iterator)];
  if (list === undefined) return [];
  const name = isList ? 'transferList' : 'options.transfer';
  throw typeError(`Optional ${name} argument must be an iterable`);
}

/** Copies `value`, and takes what is in `list` from its owner. If it throws, nothing is taken. @type {(value: unknown, list: any[], sender?: MessagePort) => Message} */
function pack(value, list, sender) {
  const copies = new Map();
  for (const [index, item] of list.entries()) {
    const kind = states.has(item) ? 'MessagePort' : item instanceof ArrayBuffer && 'ArrayBuffer';
    if (!kind || untransferable.has(item))
      throw cloneError('Cannot transfer object of unsupported type.');
    if (item === sender) throw cloneError('Transfer list contains source port');
    if (item.detached || states.get(item)?.isClosing)
      throw cloneError(`${kind} in transfer list is already detached`);
    if (list.indexOf(item) < index) throw cloneError(`Transfer list contains duplicate ${kind}`);
    if (states.has(item)) copies.set(item, new Port().face);
  }
  const data = clone(value, copies, (object) => {
    if (states.has(object)) throw cloneError('A MessagePort has to be in the transfer list');
  });
  for (const item of list) {
    if (states.has(item)) stateOf(item).moveTo(stateOf(copies.get(item)));
    else item.transfer();
  }
  return { data, ports: list.filter((item) => states.has(item)).map((port) => copies.get(port)) };
}

/** @type {(port: any, name: string) => MessagePort} */
function checkEventPort(port, name) {
  if (states.has(port)) return port;
  const wrong = `eventInitDict.${name} ("${inspect(port)}")`;
  throw typeError(`MessageEvent constructor: Expected ${wrong} to be an instance of MessagePort.`);
}

class MessageEvent extends Event {
  /**
   * @param {string} type
   * @param {any} [options]
   */
  constructor(type, options = {}) {
    super(type, options);
    this.data = options.data ?? null;
    this.origin = String(options.origin ?? '');
    this.lastEventId = String(options.lastEventId ?? '');
    const { source = null, ports = [] } = options;
    if (!Object(ports)[Symbol.iterator])
      throw typeError(
        `MessageEvent constructor: eventInitDict.ports (${inspect(ports)}) is not iterable.`,
      );
    this.source = source === null ? null : checkEventPort(source, 'source');
    this.ports = [...ports].map((port) => checkEventPort(port, 'ports'));
  }
}

class MessagePort extends NodeEventTarget {
  /** @type {(value: unknown, transfer?: unknown) => void} */
  postMessage(value, transfer) {
    const { end, isClosing } = stateOf(this);
    const message = pack(value, transferList(transfer), this);
    if (isClosing || !end?.peer) return;
    if (!message.ports.some((port) => stateOf(port).end === end.peer))
      return end.peer.take(message);
    const warning = 'The target port was posted to itself, and the communication channel was lost';
    require('./process').process.emitWarning(warning);
    end.peer.disconnect();
  }

  start() {
    stateOf(this).isStarted = true;
    stateOf(this).askForDelivery();
  }

  /** @param {Listener} [callback] */
  close(callback) {
    if (callback) this.once('close', callback);
    stateOf(this).close();
  }

  ref() {
    stateOf(this).isReferenced = true;
  }

  unref() {
    stateOf(this).isReferenced = false;
  }

  hasRef() {
    return stateOf(this).isReferenced;
  }

  get onmessage() {
    return insideOf(this).handler('message');
  }

  set onmessage(handler) {
    insideOf(this).setHandler('message', handler);
  }

  get onmessageerror() {
    return insideOf(this).handler('messageerror');
  }

  set onmessageerror(handler) {
    insideOf(this).setHandler('messageerror', handler);
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    const { end, isReferenced } = stateOf(this);
    return `MessagePort [EventTarget] { active: ${Boolean(end)}, refed: ${isReferenced} }`;
  }
}

class MessageChannel {
  constructor() {
    const [one, other] = [new End(), new End()];
    [one.peer, other.peer] = [other, one];
    this.port1 = new Port(one).face;
    this.port2 = new Port(other).face;
  }
}

/** @type {(code: string, message: string) => () => never} */
const refusal = (code, message) => () => {
  throw withCode(code, new TypeError(message));
};
const noPort = refusal('ERR_CONSTRUCT_CALL_INVALID', 'A MessagePort comes from a MessageChannel');
const noCall = refusal('ERR_CONSTRUCT_CALL_REQUIRED', 'Call MessageChannel with `new`');
const classes = {
  MessageChannel: new Proxy(MessageChannel, { apply: noCall }),
  MessagePort: new Proxy(MessagePort, { apply: noPort, construct: noPort }),
};
MessagePort.prototype.constructor = classes.MessagePort;

/** @type {(set: WeakSet<object>) => (value: any) => void} */
const marker = (set) => (value) => void (Object(value) === value && set.add(value));

const workerThreads = {
  ...classes,
  isMainThread: true,
  parentPort: null,
  threadId: 0,
  workerData: null,
  markAsUncloneable: marker(uncloneable),
  markAsUntransferable: marker(untransferable),
  isMarkedAsUntransferable: (/** @type {any} */ value) => untransferable.has(value),
  /** @param {MessagePort} port */
  receiveMessageOnPort(port) {
    const inbox = stateOf(port).end?.inbox ?? [];
    return inbox[0] ? { message: inbox.shift()?.data } : undefined;
  },
  /** @param {MessagePort} port */
  moveMessagePortToContext(port) {
    if (!stateOf(port).isClosing) missing("contexts of the module 'vm'");
    throw withCode('ERR_CLOSED_MESSAGE_PORT', new Error('Cannot send data on closed MessagePort'));
  },
};

/** @type {(value: unknown, options?: {transfer?: unknown}) => unknown} */
const structuredClone = (value, options) => pack(value, transferList(options)).data;

module.exports = { ...classes, MessageEvent, structuredClone, workerThreads };
