// Node's `fetch` and `http2` as clients. The arguments are a client's name and a port on loopback.
// It prints what the client sees.

import { once } from 'node:events';
import http2 from 'node:http2';
import { argv, exit } from 'node:process';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const origin = `http://127.0.0.1:${argv[3]}`;
const upload = Buffer.alloc(8 << 20);

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function fetchText(path, options) {
  const response = await fetch(origin + path, options);
  return `${response.status} ${await response.text()}`;
}

/**
 * @param {string} path
 * @param {string} [method]
 */
function request(path, method = 'GET') {
  return http2.connect(origin).request({ ':path': path, ':method': method });
}

/** @param {http2.ClientHttp2Stream} stream */
async function answerOf(stream) {
  const [headers] = await once(stream, 'response');
  return `${headers[':status']} ${await text(stream.iterator({ destroyOnReturn: false }))}`;
}

/**
 * Sends 30 messages of `size` bytes in three seconds, and ends the stream.
 * @param {http2.ClientHttp2Stream} stream
 * @param {number} size
 */
async function trickle(stream, size) {
  for (let sent = 0; sent < 30; sent++) {
    stream.write('x'.repeat(size));
    await sleep(100);
  }
  stream.end();
}

/** @type {Record<string, () => Promise<unknown>>} */
const clients = {
  'fetch-twice': async () => `${await fetchText('/')}, ${await fetchText('/')}`,
  'fetch-upload': () => fetchText('/count', { method: 'POST', body: upload }),
  'fetch-refused': async () =>
    `${await fetchText('/refuse', { method: 'POST', body: upload })}, ${await fetchText('/')}`,
  'fetch-leave': async () => (await fetch(`${origin}/events`)).body?.cancel().then(() => 'left'),
  'http2-upload': () => answerOf(request('/count', 'POST').end(upload)),
  'http2-refused': () => answerOf(request('/refuse', 'POST').end(upload)),
  'http2-wait': () => answerOf(request('/wait')),
  'http2-leave': () => once(request('/events'), 'data').then(() => 'left'),
  'http2-idle': async () => {
    const stream = request('/');
    const closed = once(/** @type {http2.Http2Session} */ (stream.session), 'close');
    const answer = await answerOf(stream);
    await closed;
    return `${answer}, then the session closed`;
  },
  'http2-trickle': async () => {
    const stream = request('/count', 'POST');
    return (await Promise.all([answerOf(stream), trickle(stream, 8)]))[0];
  },
  'http2-tunnel': async () => {
    const stream = http2.connect(origin).request({ ':method': 'CONNECT', ':authority': 'a:1' });
    return (await Promise.all([answerOf(stream), trickle(stream, 1)]))[0];
  },
  'http2-slow-download': async () => {
    let length = 0;
    for await (const chunk of request('/large')) {
      length += chunk.length;
      await sleep(1);
    }
    return `${length} bytes`;
  },
};

console.log(await clients[argv[2]]().catch((error) => `failed: ${error.code ?? error}`));
exit();
