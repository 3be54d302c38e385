// The server that judges ours. `../examples/judged.rs` is its twin.
//
// Arguments: the version of HTTP, 1 or 2; then which limit to shorten. `head`, `request` and `stall`
// become one second, and `connections` becomes one.
// Input: the line `release` ends /wait and /events, `close` shuts down, and the end of it exits.
// Output: the port, and then a line for each thing that happens to a handler or to the server.

import http from 'node:http';
import http2 from 'node:http2';
import { argv, exit, stdin } from 'node:process';
import { createInterface } from 'node:readline';

/** @typedef {http.IncomingMessage | http2.Http2ServerRequest} Request */
/** @typedef {NodeJS.WritableStream & { statusCode: number }} Response */

const [version, short] = argv.slice(2);
const { promise: released, resolve: release } = Promise.withResolvers();

/**
 * @param {Request} request
 * @returns {Promise<string>}
 */
async function count(request) {
  let length = 0;
  request.on('data', (/** @type {Buffer} */ chunk) => (length += chunk.length));
  const text = await new Promise((resolve) => {
    request.on('end', () => resolve(`read ${length}`));
    request.on('aborted', () => resolve('upload cut'));
  });
  console.log(text);
  return text;
}

/**
 * @param {Request} request
 * @param {Response} response
 */
async function answer(request, response) {
  console.log('began');
  switch (request.url) {
    case '/refuse':
      response.statusCode = 413;
      return response.end('refused');
    case '/count':
      return response.end(await count(request));
    case '/answer-first':
      count(request);
      response.statusCode = 202;
      return response.end('accepted');
    case '/echo':
      return request.pipe(response);
    case '/large':
      return response.end(Buffer.alloc(32 << 20));
    case '/wait':
      await released;
      console.log('ended');
      return response.end('released');
    case '/events':
      response.on('close', () => console.log('stream dropped'));
      response.write('hello');
      await released;
      return response.end('bye');
    default:
      return response.end('ok');
  }
}

/** @returns {http.Server} With our default limits, but for the short one. */
function serveHttp1() {
  const head = short === 'head' ? 1000 : 30_000;
  const requestTimeout = short === 'request' ? 1000 : 300_000;
  const headersTimeout = Math.min(head, requestTimeout);
  const limits = { headersTimeout, requestTimeout, connectionsCheckingInterval: 100 };
  const server = http.createServer({ ...limits, keepAliveTimeout: head }, answer);
  server.timeout = short === 'stall' ? 1000 : 0;
  return server.on('upgrade', (_, socket, first) => {
    console.log('began');
    socket.write(
      'HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n',
    );
    socket.write(first);
    socket.on('error', () => {}).pipe(socket);
  });
}

/** @returns {http2.Http2Server} */
function serveHttp2() {
  const server = http2.createServer(answer).setTimeout(short === 'stall' ? 1000 : 0);
  return server.on('connect', (request, response) => {
    console.log('began');
    response.writeHead(200);
    request.pipe(response);
  });
}

const server = version === '2' ? serveHttp2() : serveHttp1();
if (short === 'connections') {
  server.maxConnections = 1;
}
server.listen(0, '127.0.0.1', () => {
  console.log(String(/** @type {import('node:net').AddressInfo} */ (server.address()).port));
});

for await (const line of createInterface(stdin)) {
  if (line === 'release') {
    release(undefined);
  } else {
    server.close(() => console.log('closed'));
  }
}
exit();
