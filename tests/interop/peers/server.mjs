// Serves the version of HTTP in its argument until its input ends. It prints its port.

import http from 'node:http';
import http2 from 'node:http2';
import { argv, exit, stdin } from 'node:process';

/**
 * @param {http.IncomingMessage | http2.Http2ServerRequest} request
 * @param {NodeJS.WritableStream} response
 */
function answer(request, response) {
  if (request.url === '/echo') {
    request.pipe(response);
  } else {
    response.end(`Node over ${request.httpVersion}`);
  }
}

const server = argv[2] === '2.0' ? http2.createServer(answer) : http.createServer(answer);
server.listen(0, '127.0.0.1', () => {
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(String(address.port));
});
stdin.resume().on('end', () => exit());
