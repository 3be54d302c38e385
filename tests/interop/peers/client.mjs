// Asks the server at the host:port in its argument, and prints what it answers.

import { once } from 'node:events';
import { connect } from 'node:http2';
import { argv } from 'node:process';
import { text } from 'node:stream/consumers';

/** @type {string} */
const origin = `http://${argv[2]}`;

console.log(`fetch: ${await (await fetch(origin)).text()}`);

const body = '0123456789'.repeat(100_000);
const echo = await fetch(`${origin}/echo`, { method: 'POST', body });
console.log(`echo: ${(await echo.text()) === body}`);

const session = connect(origin);
console.log(`http2: ${await text(session.request({ ':path': '/' }))}`);
session.close();

const socket = new WebSocket(`ws://${argv[2]}/socket`);
await once(socket, 'open');
socket.send('ping');
/** @type {MessageEvent[]} */
const [message] = await once(socket, 'message');
console.log(`socket: ${message.data}`);
socket.close();
