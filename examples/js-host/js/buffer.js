'use strict';
// `Buffer`: bytes, and their text in each encoding but UTF-16.

const { checkNumber, invalidType } = require('./errors');
const { addMissing, missing } = require('./missing');

/** @typedef {[encode: (text: string) => Uint8Array, decode: (bytes: Uint8Array) => string]} Encoding */

/** @type {(mask: number) => Encoding} */
const singleByte = (mask) => [
  (text) => Uint8Array.from(text.split(''), (letter) => letter.charCodeAt(0)),
  (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte & mask)).join(''),
];

/** Node reads either alphabet, and skips what is in neither. @param {string} text */
function fromBase64(text) {
  const digits = text
    .split('=')[0]
    .replaceAll('-', '+')
    .replaceAll('_', '/')
    .replace(/[^a-z\d+/]/gi, '');
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

/** Node stops at the first pair that is not one. @param {string} text */
function fromHex(text) {
  const digits = text.search(/[^\da-f]|$/i);
  return Uint8Array.fromHex(text.slice(0, digits - (digits % 2)));
}

/** @type {Record<string, Encoding>} */
const ENCODINGS = {
  utf8: [(text) => host.encode(text.toWellFormed()), host.decode],
  hex: [fromHex, (bytes) => bytes.toHex()],
  base64: [fromBase64, (bytes) => bytes.toBase64()],
  base64url: [fromBase64, (bytes) => bytes.toBase64({ alphabet: 'base64url', omitPadding: true })],
  latin1: singleByte(0xff),
  binary: singleByte(0xff),
  ascii: singleByte(0x7f),
};

/** An encoding's name as `ENCODINGS` has it. @param {string | null} [name] */
const canonical = (name) => (name || 'utf8').toLowerCase().replace('-', '');

/** @param {string | null} [name] */
const encodingOf = (name) => ENCODINGS[canonical(name)] ?? missing(`encoding '${name}'`);

/** @extends {Uint8Array<any>} */
class Buffer extends Uint8Array {
  /** @type {(data: any, encodingOrOffset?: any, length?: any) => Buffer} */
  static from = (data, encodingOrOffset, length) => {
    if (typeof data === 'string') return new Buffer(encodingOf(encodingOrOffset)[0](data));
    if (data instanceof ArrayBuffer) return new Buffer(data, encodingOrOffset, length);
    if (data?.type === 'Buffer') return new Buffer(data.data);
    if (typeof data?.length === 'number') return new Buffer(data);
    throw invalidType('value', 'string, Buffer, ArrayBuffer or Array', data);
  };

  /** @type {(size: number, fill?: any, encoding?: string) => Buffer} */
  static alloc = (size, fill = 0, encoding) =>
    new Buffer(checkNumber(size, 'size')).fill(fill, 0, size, encoding);

  static allocUnsafe = (/** @type {number} */ size) => Buffer.alloc(size);
  static allocUnsafeSlow = Buffer.allocUnsafe;
  static isBuffer = (/** @type {unknown} */ value) => value instanceof Buffer;
  static isEncoding = (/** @type {string} */ name) => !!name && canonical(name) in ENCODINGS;

  /** @type {(data: any, encoding?: string) => number} */
  static byteLength = (data, encoding) => data?.byteLength ?? bytesOf(data, encoding).length;

  /** @type {(parts: Uint8Array[], length?: number) => Buffer} */
  static concat = (parts, length) => {
    const whole = new Buffer(length ?? parts.reduce((sum, part) => sum + part.length, 0));
    parts.reduce((at, part) => at + bytesOf(part).copy(whole, at), 0);
    return whole;
  };

  /** @type {(target: Uint8Array, at?: number, start?: number, end?: number) => number} */
  copy(target, at = 0, start, end) {
    const part = this.subarray(start, end).subarray(0, target.length - at);
    target.set(part, at);
    return part.length;
  }

  /** The encoding may follow any of the other arguments. @type {(value: any, ...args: any[]) => this} */
  fill(value, ...args) {
    const [start, end] = args.filter((arg) => typeof arg !== 'string');
    if (typeof value === 'number') return super.fill(value, start, end);
    const pattern = bytesOf(
      value,
      args.find((arg) => typeof arg === 'string'),
    );
    this.subarray(start, end).forEach((_, at, part) => (part[at] = pattern[at % pattern.length]));
    return this;
  }

  /** A view, where a typed array's is a copy. @type {(start?: number, end?: number) => any} */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @type {(value: any, ...args: any[]) => number} */
  indexOf(value, ...args) {
    const from = args.find((arg) => typeof arg === 'number') ?? 0;
    if (typeof value === 'number') return super.indexOf(value, from);
    const wanted = bytesOf(
      value,
      args.find((arg) => typeof arg === 'string'),
    );
    return this.toString('latin1').indexOf(
      wanted.toString('latin1'),
      from < 0 ? this.length + from : from,
    );
  }

  /** @type {(value: any, ...args: any[]) => boolean} */
  includes(value, ...args) {
    return this.indexOf(value, ...args) >= 0;
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return this.length === other.length && this.every((byte, at) => byte === other[at]);
  }

  /** @type {(encoding?: string | null, start?: number, end?: number) => string} */
  toString(encoding, start, end) {
    return encodingOf(encoding)[1](this.subarray(start, end));
  }

  toJSON() {
    return { type: 'Buffer', data: [...this] };
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    const shown = [...this.subarray(0, 50)].map((byte) => byte.toString(16).padStart(2, '0'));
    const more = this.length > 50 ? ` ... ${this.length - 50} more bytes` : '';
    return `<Buffer ${shown.join(' ')}${more}>`;
  }
}
addMissing('Buffer', Buffer);
addMissing('Buffer.prototype', Buffer.prototype);

/**
 * What a writer sends for `data`. Anything but text or bytes is an error.
 * @type {(data: unknown, encoding?: string | null) => Buffer}
 */
function bytesOf(data, encoding) {
  if (typeof data === 'string') return Buffer.from(data, encoding);
  if (ArrayBuffer.isView(data)) return new Buffer(data.buffer, data.byteOffset, data.byteLength);
  throw invalidType('data', 'string or an instance of Buffer, TypedArray, or DataView', data);
}

/**
 * What a reader with this encoding gives.
 * @type {(bytes: Uint8Array, encoding?: string | null) => Buffer | string}
 */
const present = (bytes, encoding) =>
  encoding ? encodingOf(encoding)[1](bytes) : new Buffer(bytes);

module.exports = { Buffer, bytesOf, canonical, present };
