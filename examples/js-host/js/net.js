'use strict';
// `net`: TCP, on loopback only.

const { Buffer, bytesOf } = require('./buffer');
const { systemError } = require('./errors');
const EventEmitter = require('./events');
const { addMissing, checkOptions, missing } = require('./missing');
const { process } = require('./process');
const { StringDecoder } = require('./string-decoder');

/** The options that may be spelled out, since js-host does as they say. */
const DEFAULTS = { allowHalfOpen: false, pauseOnConnect: false, keepAlive: false, backlog: 511 };

/**
 * Reads `(port, host?, callback?)` or `({port, host}, callback?)`.
 * @type {(owner: string, args: any[]) => {port: number, name?: string, callback?: Listener}}
 */
function addressIn(owner, args) {
  const backlog = args.slice(1).find((arg) => typeof arg === 'number');
  const options = typeof args[0] === 'object' ? args[0] : { port: args[0], host: args[1], backlog };
  checkOptions(owner, options, ['port', 'host', 'path'], DEFAULTS);
  const port = typeof options.port === 'function' ? 0 : Number(options.port ?? 0);
  const name = typeof options.host === 'string' ? options.host : undefined;
  if (Number.isNaN(port) || options.path) missing('Unix sockets');
  if (name && !['localhost', '127.0.0.1', '0.0.0.0', '::', '::1'].includes(name))
    missing('network beyond loopback');
  return { port, name, callback: args.find((arg) => typeof arg === 'function') };
}

class Socket extends EventEmitter {
  destroyed = false;
  remoteAddress = '127.0.0.1';
  /** Tells its server. */
  _onDestroy = () => {};
  /** @type {SocketHandle | undefined} */
  #handle;
  /** @type {InstanceType<typeof StringDecoder> | undefined} */
  #decoder;
  /** Writes, and last the end. The first is under way if there is a handle. @type {Listener[]} */
  #queue = [];
  #hasEnded = false;
  /** How many of its two directions are open. */
  #open = 2;

  /** @param {unknown} [options] */
  constructor(options) {
    super();
    checkOptions('net.Socket', options, [], DEFAULTS);
  }

  /** @param {SocketHandle} handle */
  _adopt(handle) {
    this.#handle = handle;
    this.#queue[0]?.();
    handle.read(({ error, value }) => {
      if (error) return void this.destroy(systemError(error, 'read'));
      const chunk =
        this.#decoder?.[value.length > 0 ? 'write' : 'end'](value) ?? Buffer.from(value);
      if (chunk.length > 0) this.emit('data', chunk);
      if (value.length === 0)
        process.nextTick(() => (this.emit('end'), this.end(), this.#closeHalf()));
    });
    return this;
  }

  /** @param {any[]} args */
  connect(...args) {
    const { port, name = 'localhost', callback } = addressIn('net.connect', args);
    if (callback) this.once('connect', callback);
    host.connect(port, name === 'localhost', ({ error, value }) => {
      if (error) this.destroy(systemError(error, 'connect', `127.0.0.1:${port}`));
      else if (this.destroyed) value.destroy(() => {});
      else this._adopt(value).emit('connect');
    });
    return this;
  }

  /** @type {(start: (done: (result: HostResult<void>) => void) => void, then?: Listener) => void} */
  #enqueue(start, then) {
    const step = () =>
      start(({ error }) => {
        if (error) return void this.destroy(systemError(error, 'write'));
        this.#queue.shift();
        this.#queue[0]?.();
        then?.();
      });
    if (this.#queue.push(step) === 1 && this.#handle) step();
  }

  /** @type {(data: unknown, ...args: any[]) => boolean} */
  write(data, ...args) {
    const callback = args.find((arg) => typeof arg === 'function');
    const bytes = bytesOf(data, typeof args[0] === 'string' ? args[0] : undefined);
    this.#enqueue((done) => this.#handle?.write(bytes, done), callback);
    return true;
  }

  /** @param {any[]} args */
  end(...args) {
    if (typeof args.at(-1) === 'function') this.once('finish', args.pop());
    if (this.#hasEnded) return this;
    if (args[0] !== undefined) this.write(args[0], args[1]);
    this.#hasEnded = true;
    const finished = () => (this.emit('finish'), this.#closeHalf());
    this.#enqueue((done) => this.#handle?.end(done), finished);
    return this;
  }

  #closeHalf() {
    if (--this.#open === 0) this.destroy();
  }

  /** @param {unknown} [error] */
  destroy(error) {
    if (this.destroyed) return this;
    this.destroyed = true;
    if (error) process.nextTick(() => this.emit('error', error));
    const closed = () => void this.emit('close', Boolean(error));
    if (this.#handle) this.#handle.destroy(closed);
    else host.closeSoon(closed);
    this._onDestroy();
    return this;
  }

  /** @param {string} encoding */
  setEncoding(encoding) {
    this.#decoder = new StringDecoder(encoding);
    return this;
  }

  /** @type {(writer: Socket, options?: unknown) => Socket} */
  pipe(writer, options) {
    const { end = true } = checkOptions('pipe', options, ['end']);
    this.on('data', (chunk) => writer.write(chunk)).on('end', () => end && writer.end?.());
    return writer;
  }

  resume = () => this;
  setNoDelay = () => this;
}

class Server extends EventEmitter {
  /** @type {ServerHandle | undefined} */
  #handle;
  #connections = 0;

  /** @param {any[]} args */
  constructor(...args) {
    super();
    if (typeof args[0] === 'object') checkOptions('net.Server', args[0], [], DEFAULTS);
    if (typeof args.at(-1) === 'function') this.on('connection', args.at(-1));
  }

  /** @param {any[]} args */
  listen(...args) {
    const { port, name, callback } = addressIn('server.listen', args);
    if (callback) this.once('listening', callback);
    const bind = () => {
      const { error, value } = host.listen(port, (result) => this.#accept(result));
      this.#handle = value;
      process.nextTick(() =>
        error ? this.emit('error', systemError(error, 'listen')) : this.emit('listening'),
      );
    };
    // Node looks up any host first, which takes a tick at the least.
    if (name) process.nextTick(bind);
    else bind();
    return this;
  }

  /** @param {HostResult<SocketHandle>} result */
  #accept({ error, value }) {
    if (error) return void this.emit('error', systemError(error, 'accept'));
    this.#connections++;
    const socket = new Socket();
    socket._onDestroy = () => (this.#connections--, this.#closeIfIdle());
    this.emit('connection', socket._adopt(value));
  }

  #closeIfIdle() {
    if (!this.#handle && this.#connections === 0) process.nextTick(() => this.emit('close'));
  }

  /** @param {Listener} [callback] */
  close(callback) {
    if (callback) this.once('close', callback);
    this.#handle?.close();
    this.#handle = undefined;
    this.#closeIfIdle();
    return this;
  }

  unref() {
    this.#handle?.unref();
    return this;
  }

  address() {
    return this.#handle ? { address: '127.0.0.1', family: 'IPv4', port: this.#handle.port } : null;
  }
}

addMissing('socket', Socket.prototype);
addMissing('server', Server.prototype);

const connect = (/** @type {any[]} */ ...args) => new Socket().connect(...args);
const createServer = (/** @type {any[]} */ ...args) => new Server(...args);

module.exports = { Server, Socket, connect, createConnection: connect, createServer };
