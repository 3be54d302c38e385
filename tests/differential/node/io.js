'use strict';
// Runs programs of I/O on Node, and writes one line for each: io.js PROGRAMS LOGS
// `../io/interpret.rs` is its twin.

const { spawn } = require('node:child_process');
const dgram = require('node:dgram');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { parse } = require('./program.js');
const stores = require('./stores.js');

/**
 * @typedef {import('./program.js').Statement} Statement
 * @typedef {{stream: net.Socket, hasEnded?: boolean, peerHasEnded?: boolean, handler?: Statement[]}} Socket
 */

const TURNS = 12;
const PAIRED = 6;
const FIRST_UNIX = 4;
const HOST = '127.0.0.1';
const PATH = `${process.argv[3]}.socket`;

/** @type {(path: string, name: string) => string | undefined} */
const state = (path, name) => fs.readFileSync(path, 'utf8').split(`(${name}) `)[1]?.[0];

/** @type {string[]} The `stat` files of the pool's threads. */
let workers = [];

/** Blocks until the pool has done its work and fallen asleep. */
function settlePool() {
  while (workers.some((path) => state(path, 'libuv-worker') !== 'S'));
}

/** @type {(emitter: net.Server | dgram.Socket) => number} */
const portOf = (emitter) => /** @type {net.AddressInfo} */ (emitter.address()).port;

const nextTurn = () => new Promise(setImmediate);

class Run {
  /** @type {unknown[]} */
  log = [];
  /** @type {Map<number, Socket>} */
  sockets = new Map();
  /** @type {net.Socket[]} */
  streams = [];
  slots = 0;
  isOver = false;
  /** The turn whose poll phase has begun, as far as the log shows, and the one that it is. */
  polledIn = -1;
  turn = 0;
  /** Why the log cannot be compared. */
  flaw = '';
  tcp = net.createServer({ allowHalfOpen: true, noDelay: true });
  unix = net.createServer({ allowHalfOpen: true });
  udp = [dgram.createSocket('udp4'), dgram.createSocket('udp4')];
  refusingPort = 0;

  /** @param {Statement[]} program */
  async run(program) {
    await once(this.tcp.listen(0, HOST), 'listening');
    await once(this.unix.listen(PATH), 'listening');
    for (const socket of this.udp) await once(socket.bind(0, HOST), 'listening');
    for (const [side, socket] of this.udp.entries()) {
      socket.connect(portOf(this.udp[1 - side]), HOST);
      await once(
        socket.on('message', () => this.emit(`message${side}`)),
        'connect',
      );
    }
    for (const [kind, server] of [this.tcp, this.tcp, this.unix].entries()) {
      const client = this.open(kind >> 1);
      const [[accepted]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
      // The port of a client is taken, and nothing listens on it.
      this.refusingPort ||= Number(client.localPort);
      this.adopt(client);
      this.adopt(accepted);
    }
    for (const server of [this.tcp, this.unix]) server.on('connection', (it) => this.accept(it));
    for (let turn = 0; turn < 3; turn++) await nextTurn();

    await new Promise((resolve) => {
      const beat = (/** @type {number} */ turn) => {
        if (turn === TURNS) return resolve((this.isOver = true));
        setImmediate(beat, (this.turn = turn + 1));
        if (turn === 0) this.all(program);
        else this.emit('|');
      };
      setImmediate(beat, 0);
    });
    for (const stream of this.streams) stream.destroy();
    for (const each of [this.tcp, this.unix, ...this.udp]) each.close();
    await nextTurn();
    return this.flaw || this.log.join(' ').replace(/[ |]+$/, '');
  }

  /** @param {unknown} label */
  emit(label) {
    if (/^[a-z]/.test(String(label))) this.polledIn = this.turn;
    if (!this.isOver) this.log.push(`${label}${stores.suffix()}`);
  }

  /** @param {number} kind TCP or Unix, and then the same where nothing listens. */
  open(kind) {
    const port = kind === 0 ? portOf(this.tcp) : this.refusingPort;
    const path = kind === 1 ? PATH : `${PATH}.missing`;
    const options = kind % 2 === 0 ? { port, host: HOST, noDelay: true } : { path };
    const stream = net.connect({ ...options, allowHalfOpen: true });
    this.streams.push(stream);
    return stream;
  }

  /** @param {net.Socket} stream */
  accept(stream) {
    const slot = this.adopt(stream);
    this.emit(`accept${slot}`);
    this.write(slot);
  }

  /** @param {net.Socket} stream */
  adopt(stream) {
    const slot = this.slots++;
    /** @type {Socket} */
    const socket = { stream };
    const happened = (/** @type {string} */ label) => {
      const { handler = [] } = socket;
      socket.handler = undefined;
      this.emit(label);
      this.all(handler);
    };
    stream.on('data', (bytes) => happened(`data${slot}=${bytes.length}`));
    stream.on('end', () => {
      socket.peerHasEnded = true;
      happened(`end${slot}`);
    });
    stream.on('error', () => {
      this.sockets.delete(slot);
      happened(`reset${slot}`);
    });
    this.streams.push(stream);
    this.sockets.set(slot, socket);
    return slot;
  }

  /** @param {number} slot */
  isFree(slot) {
    const peer = this.sockets.get(slot ^ 1);
    return peer && (slot >= FIRST_UNIX || !peer.hasEnded);
  }

  /** @param {number} slot */
  write(slot) {
    const socket = this.sockets.get(slot);
    const hasPeer = slot >= PAIRED || this.isFree(slot);
    if (socket && hasPeer && !socket.hasEnded) socket.stream.write('x');
  }

  /** @param {Statement[]} body */
  all(body) {
    if (!this.isOver) for (const statement of body) this.step(statement);
  }

  /** @type {(statement: Statement) => unknown} */
  step({ word, numbers: [number], body }) {
    const callback = () => this.all(body);
    switch (word) {
      case 'log':
        return this.emit(number);
      case 'scope':
        return stores.run(Math.floor(number / 6), number % 6, callback);
      case 'queue_tick':
        return process.nextTick(callback);
      case 'then':
        return Promise.resolve().then(callback);
      case 'set_immediate':
        return setImmediate(callback);
      case 'set_timeout':
        setTimeout(callback);
        return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1.1);
      case 'write':
        return this.write(number);
      case 'on':
      case 'end':
      case 'destroy':
        return this.useSocket(word, number, body);
      case 'connect':
        return this.connect(this.open(number), callback);
      case 'send':
        return this.udp[number].send('x', callback);
      case 'stat':
        return this.stat(number === 0 ? '/' : '/missing', callback);
      case 'raise':
        return process.kill(process.pid, 'SIGUSR2');
      case 'child':
        return this.child(callback);
      default:
        throw new Error(`unknown statement \`${word}\``);
    }
  }

  /** @type {(word: string, slot: number, body: Statement[]) => void} */
  useSocket(word, slot, body) {
    const socket = this.sockets.get(slot);
    if (!socket || (socket.hasEnded && socket.peerHasEnded)) return;
    if (word === 'end' && !this.isFree(slot)) return;
    if (word === 'destroy' && this.sockets.get(slot ^ 1)?.hasEnded) return;
    if (word === 'on') {
      socket.handler = body;
    } else if (word === 'end' && !socket.hasEnded) {
      socket.hasEnded = true;
      socket.stream.end(() => this.all(body));
    } else if (!socket.hasEnded) {
      this.sockets.delete(slot);
      // We await `destroy`, so this listener stands for the code after an `await`.
      const closed = stores.bind(() => this.all(body));
      socket.stream.destroy().on('close', closed);
    }
  }

  /** @type {(stream: net.Socket, callback: () => void) => void} */
  connect(stream, callback) {
    const refused = () => {
      this.emit('refused');
      callback();
    };
    stream.once('error', refused).once('connect', () => {
      this.emit(`connect${this.adopt(stream.off('error', refused))}`);
      callback();
    });
  }

  /** @type {(path: string, callback: () => void) => void} */
  stat(path, callback) {
    const { polledIn } = this;
    fs.stat(path, () => {
      // It has ended within the poll phase that began it, only because we waited for it there.
      if (polledIn === this.turn) this.flaw = '!job-within-a-phase';
      callback();
    });
    settlePool();
  }

  /** @param {() => void} callback */
  child(callback) {
    const child = spawn('echo', { stdio: ['ignore', 'pipe', 'ignore'] }).on('exit', callback);
    child.stdout.on('data', () => this.emit('output'));
    while (state(`/proc/${child.pid}/stat`, 'echo') !== 'Z');
  }
}

async function main() {
  await fs.promises.stat('/');
  const tasks = fs.readdirSync('/proc/self/task').map((id) => `/proc/self/task/${id}/stat`);
  workers = tasks.filter((path) => state(path, 'libuv-worker'));
  if (workers.length === 0) throw new Error('the threads of the pool were not found');

  let run = new Run();
  let lines = '';
  process.on('SIGUSR2', () => run.emit('signal'));
  for (const text of fs.readFileSync(process.argv[2], 'utf8').split('\n')) {
    lines += `${await run.run(parse(text))}\n`;
    run = new Run();
  }
  fs.writeFileSync(process.argv[3], lines);
}

void main();
