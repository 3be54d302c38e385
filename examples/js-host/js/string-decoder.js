'use strict';
// `string_decoder`: the text of a stream of bytes, with no character cut where a chunk ends.

const { Buffer, bytesOf, canonical } = require('./buffer');

/** How many bytes at the end are only the start of a character. @type {(bytes: Uint8Array, encoding: string) => number} */
function unfinished(bytes, encoding) {
  if (encoding.startsWith('base64')) return bytes.length % 3;
  if (encoding !== 'utf8') return 0;
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    // The leading ones of a first byte count its character's bytes. Later bytes have a single one.
    const ones = Math.clz32(~(bytes[bytes.length - back] << 24));
    if (ones !== 1) return ones > back ? back : 0;
  }
  return 0;
}

class StringDecoder {
  #held = Buffer.alloc(0);

  /** @param {string} [encoding] */
  constructor(encoding) {
    this.encoding = canonical(encoding);
  }

  /** @param {Uint8Array | string} chunk */
  write(chunk) {
    if (typeof chunk === 'string') return chunk;
    const bytes = Buffer.concat([this.#held, bytesOf(chunk)]);
    const end = bytes.length - unfinished(bytes, this.encoding);
    this.#held = bytes.slice(end);
    return bytes.toString(this.encoding, 0, end);
  }

  /** @param {Uint8Array | string} chunk */
  end(chunk = '') {
    const text = this.write(chunk) + this.#held.toString(this.encoding);
    this.#held = Buffer.alloc(0);
    return text;
  }
}

module.exports = { StringDecoder };
