'use strict';
// `fs.ReadStream`. As in Node, opening, each read and closing are jobs of the pool, one after another.

const { Buffer } = require('./buffer');
const { checkNumber } = require('./errors');
const EventEmitter = require('./events');
const { addMissing, checkOptions, missing } = require('./missing');
const { process } = require('./process');
const { StringDecoder } = require('./string-decoder');

class ReadStream extends EventEmitter {
  bytesRead = 0;
  destroyed = false;
  #start;
  /** The most bytes in a chunk. */
  #length;
  /** The offsets of the first and the last byte to read. */
  #first;
  #last;
  /** @type {InstanceType<typeof StringDecoder> | undefined} */
  #decoder;
  /** A job is under way. */
  #isBusy = true;
  /** `undefined` until somebody has decided. @type {boolean | undefined} */
  #flows;
  /** A chunk that came while it was paused. @type {Uint8Array | undefined} */
  #held;

  /**
   * @param {(call: [Omit<FileRequest, 'path'>, Listener?], callback: Listener) => void} start
   * @param {{encoding?: string, highWaterMark?: number, start?: number, end?: number}} options
   */
  constructor(start, { encoding, highWaterMark = 65536, start: first = 0, end = Infinity }) {
    super();
    this.#start = start;
    this.#length = checkNumber(highWaterMark, 'highWaterMark', 1);
    this.#first = checkNumber(first, 'start');
    this.#last = checkNumber(end, 'end', first);
    if (encoding) this.setEncoding(encoding);
    process.nextTick(() =>
      this.#job({ action: 'chunk' }, () => {
        this.emit('open', 17);
        this.emit('ready');
      }),
    );
  }

  /** @type {(request: Omit<FileRequest, 'path'>, then: (bytes: Uint8Array) => void) => void} */
  #job(request, then) {
    this.#isBusy = true;
    this.#start([request, (bytes) => bytes], (error, bytes) => {
      this.#isBusy = false;
      if (this.destroyed || error) return this.#close(error);
      then(bytes);
      process.nextTick(() => this.#advance());
    });
  }

  #advance() {
    if (this.#isBusy || this.destroyed || !this.#flows) return;
    if (this.#held) this.#give(this.#held);
    if (this.destroyed) return;
    const start = this.#first + this.bytesRead;
    const length = Math.min(this.#length, this.#last + 1 - start);
    if (length === 0) return this.#give(new Uint8Array());
    const request = { action: 'chunk', start, length };
    this.#job(request, (bytes) => (this.#flows ? this.#give(bytes) : (this.#held = bytes)));
  }

  /** @param {Uint8Array} bytes */
  #give(bytes) {
    this.#held = undefined;
    this.bytesRead += bytes.length;
    const chunk = this.#decoder?.[bytes.length > 0 ? 'write' : 'end'](bytes) ?? Buffer.from(bytes);
    if (chunk.length > 0) this.emit('data', chunk);
    if (bytes.length > 0) return;
    this.destroyed = true;
    process.nextTick(() => (this.emit('end'), this.#close()));
  }

  /** @param {unknown} [error] */
  #close(error) {
    this.destroyed = true;
    if (error) process.nextTick(() => (this.emit('error', error), this.emit('close')));
    else this.#start([{ action: 'nothing' }], () => process.nextTick(() => this.emit('close')));
  }

  /** @type {(name: string | symbol, listener: Listener) => this} */
  on(name, listener) {
    if (name === 'readable') missing("event 'readable'");
    super.on(name, listener);
    return name === 'data' && this.#flows === undefined ? this.resume() : this;
  }

  resume() {
    this.#flows = true;
    process.nextTick(() => this.#advance());
    return this;
  }

  pause() {
    this.#flows = false;
    return this;
  }

  /** @param {string} encoding */
  setEncoding(encoding) {
    this.#decoder = new StringDecoder(encoding);
    return this;
  }

  /** @param {unknown} [error] */
  destroy(error) {
    if (!this.destroyed && !this.#isBusy) this.#close(error);
    this.destroyed = true;
    return this;
  }

  /** @param {Listener} [callback] */
  close(callback) {
    if (callback) this.once('close', callback);
    this.destroy();
  }

  /** @type {(writer: {write: Listener, end?: Listener}, options?: unknown) => unknown} */
  pipe(writer, options) {
    const { end = true } = checkOptions('pipe', options, ['end']);
    this.on('data', (chunk) => writer.write(chunk)).on('end', () => end && writer.end?.());
    return writer;
  }

  async *[Symbol.asyncIterator]() {
    for await (const [chunk] of EventEmitter.on(this, 'data', { close: ['close'] })) yield chunk;
  }
}

addMissing('readStream', ReadStream.prototype);

module.exports = ReadStream;
