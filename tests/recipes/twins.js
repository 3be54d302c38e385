'use strict';
// The twins of the recipes: `node twins.js NAME` prints the log of one.

const { AsyncLocalStorage } = require('node:async_hooks');
const { spawn } = require('node:child_process');
const crypto = require('node:crypto');
const dgram = require('node:dgram');
const dns = require('node:dns');
const events = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const stream = require('node:stream');
const timers = require('node:timers/promises');
const { Worker } = require('node:worker_threads');

/** @type {unknown[]} */
const lines = [];
/** @type {(line: unknown) => void} */
const log = (line) => void lines.push(line);
/** @type {(line: unknown) => () => void} */
const later = (line) => () => log(line);

function ruler() {
  /** @type {(number: number) => void} */
  const hop = (number) =>
    queueMicrotask(() => {
      log(number);
      if (number < 6) hop(number + 1);
    });
  process.nextTick(later('tick'));
  hop(1);
  setImmediate(later('immediate'));
}

/**
 * Starts an operation, and marks the place of its callback.
 * @type {(start: (mark: (name: unknown) => void) => void) => Promise<void>}
 */
const step = (start) =>
  new Promise((resolve) => {
    start((name) => {
      log(name);
      ruler();
      setImmediate(resolve);
    });
  });

/** @type {(emitter: net.Server | dgram.Socket) => number} */
const portOf = (emitter) => /** @type {net.AddressInfo} */ (emitter.address()).port;

/** @returns {Promise<net.Socket[]>} */
async function pair() {
  const listener = net.createServer().listen(0, '127.0.0.1');
  await events.once(listener, 'listening');
  const client = net.connect(portOf(listener), '127.0.0.1');
  const both = [events.once(listener, 'connection'), events.once(client, 'connect')];
  const [[server]] = await Promise.all(both);
  listener.close();
  return [client, server];
}

/** @type {(error: unknown) => never} */
const raise = (error) => {
  throw error;
};

/**
 * A long timer, which is given up when `signal` is aborted.
 * @type {(signal: AbortSignal) => Promise<void>}
 */
const race = (signal) =>
  new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, 60_000);
    signal.addEventListener('abort', () => (clearTimeout(timer), reject(signal.reason)));
  });

/** @type {Record<string, () => unknown>} */
const twins = {
  callbacks: () =>
    setTimeout(() => {
      setTimeout(later('timeout'), 0.5);
      setImmediate(later('immediate'));
      queueMicrotask(later('microtask'));
      process.nextTick(later('tick'));
    }, 1),
  handles() {
    const began = performance.now();
    clearTimeout(setTimeout(later('cleared'), 1));
    log(setTimeout(later('distant'), 60_000).unref().refresh().hasRef());
    let left = 2;
    const beats = setInterval(() => {
      log('beat');
      ruler();
      if (--left > 0) return;
      clearInterval(beats);
      log(performance.now() - began >= 2);
    }, 2);
  },
  async promised_timers() {
    setImmediate(later('earlier'));
    const waiting = timers.setImmediate();
    setImmediate(later('later'));
    await waiting;
    ruler();
    log('resumed');
  },
  emitters() {
    const emitter = new events.EventEmitter();
    const listener = (/** @type {number} */ number) => log(`on ${number}`);
    emitter.on('data', listener).once('data', (number) => log(`once ${number}`));
    emitter.on('end', later('end')).emit('data', 1);
    emitter.emit('data', 2);
    emitter.off('data', listener).emit('data', 3);
    emitter.emit('end');
    log(emitter.removeAllListeners().emit('end'));
  },
  awaited_events() {
    const emitter = new events.EventEmitter();
    void (async () => log(`once ${await events.once(emitter, 'data')}`))();
    void (async () => {
      for await (const number of events.on(emitter, 'data')) log(`on ${number}`);
    })();
    setImmediate(() => {
      ruler();
      emitter.emit('data', 1);
      emitter.emit('data', 2);
    });
  },
  async async_functions() {
    ruler();
    void (async () => {
      log('called');
      await Promise.resolve();
    })().finally(later('value'));
    void (async () => Promise.resolve())().finally(later('promise'));
    try {
      await (async () => raise('thrown'))();
    } catch (error) {
      log(error);
    }
  },
  handlers() {
    ruler();
    /** @type {(name: string) => (error: unknown) => void} */
    const say = (name) => (error) => log(`${name} ${error}`);
    const { promise, resolve } = Promise.withResolvers();
    void promise.then(() => {}).finally(later('then'));
    resolve(0);
    const reject = Promise.reject.bind(Promise);
    new Promise((resolve) => resolve('a')).then(raise).catch(say('throw'));
    Promise.resolve('b').then(reject).catch(say('return'));
    reject('c').then(String, raise).catch(say('both'));
    reject('d').catch(raise).catch(say('rethrow'));
    reject('e').catch(reject).catch(say('catch'));
  },
  async combinators() {
    ruler();
    const inputs = () => [Promise.resolve(1).then(Number), Promise.resolve(2)];
    void Promise.all(inputs()).finally(later('all'));
    void Promise.race(inputs()).finally(later('race'));
    void Promise.any(inputs()).finally(later('any'));
    void Promise.allSettled(inputs()).finally(later('settled'));
    log((await Promise.all([Promise.resolve(1), Promise.resolve('a')])).join(''));
  },
  async generator() {
    ruler();
    async function* letters() {
      try {
        yield 'a';
        yield 'b';
      } finally {
        log('cleaned');
      }
    }
    for await (const letter of letters()) {
      log(letter);
      break;
    }
    log('left');
  },
  rejections() {
    process.on('unhandledRejection', later('unhandled')).on('rejectionHandled', later('handled'));
    const promise = Promise.reject('late');
    ruler();
    setImmediate(() => {
      promise.catch(() => {});
      ruler();
    });
  },
  ending() {
    process.exitCode = 0;
    process.once('beforeExit', ruler).prependListener('exit', (code) => log(`exit ${code}`));
  },
  module() {
    Object.assign(globalThis, { ruler });
    return import(String('data:text/javascript,ruler()'));
  },
  storage() {
    const storage = new AsyncLocalStorage();
    const show = () => log(storage.getStore() ?? 'none');
    storage.run('inside', () => setImmediate(show));
    process.nextTick(show);
  },
  abort_signals() {
    const [controller, other] = [new AbortController(), new AbortController()];
    const { signal } = controller;
    const either = AbortSignal.any([other.signal, signal]);
    const nested = AbortSignal.any([either]);
    for (const [name, each] of Object.entries({ nested, either, signal })) {
      race(each).catch((reason) => log(`${name} ${reason}`));
      each.addEventListener('abort', () => log(`${name} ${nested.aborted}`));
    }
    signal.addEventListener('abort', raise);
    signal.removeEventListener('abort', raise);
    setImmediate(() => {
      ruler();
      controller.abort('stop');
      other.abort('too late');
      log(nested.reason);
    });
  },
  abort_limit() {
    AbortSignal.timeout(60_000).addEventListener('abort', later('distant'));
    setTimeout(later('earlier'), 5);
    const signal = AbortSignal.timeout(5);
    signal.addEventListener('abort', ruler);
    race(signal).catch((reason) => log(reason.name === 'TimeoutError'));
  },
  async abort_group() {
    const controller = new AbortController();
    for (const name of ['a', 'b']) {
      const timer = setTimeout(later('finished'), 60_000);
      controller.signal.addEventListener('abort', () => (clearTimeout(timer), log(name)));
    }
    await new Promise((resolve) => setImmediate(() => resolve(ruler())));
    controller.abort();
    log('aborted');
  },
  async positions() {
    const folder = fs.mkdtempSync(`${os.tmpdir()}/twins-`);
    const path = `${folder}/file`;
    let file = 0;
    await step((mark) =>
      fs.open(path, 'w+', 0o600, (_, opened) => mark(fs.fstatSync((file = opened)).mode & 0o777)),
    );
    await step((mark) => fs.appendFile(path, 'abc', () => mark('appended')));
    await step((mark) => fs.write(file, 'XYZ', 2, () => mark('written')));
    const room = Buffer.alloc(9);
    await step((mark) => fs.read(file, room, 0, 9, 1, (_, count) => mark(room.subarray(0, count))));
    fs.rmSync(folder, { recursive: true });
  },
  async listening() {
    const [literal, named] = [net.createServer().unref(), net.createServer()];
    await step((mark) => {
      literal.listen(0, '127.0.0.1', () => mark('literal'));
      process.nextTick(later('later tick'));
    });
    await step((mark) => named.listen(0, 'localhost', () => mark('name')));
    const stream = net.connect(portOf(literal), '127.0.0.1').setKeepAlive(true, 5000);
    await step((mark) => stream.on('connect', () => mark('connected')));
    stream.destroy();
    named.close();
  },
  async child_group() {
    const shell = spawn('sh', ['-c', 'sleep 60 & echo ready; wait'], { detached: true });
    const cat = spawn('cat', { stdio: [shell.stdout, 'pipe', 'ignore'] });
    await step((mark) => cat.stdout?.once('data', (bytes) => mark(bytes.length)));
    process.kill(-Number(shell.pid), 'SIGKILL');
    await step((mark) => cat.on('exit', mark));
    log(require('node:tty').isatty(fs.openSync('Cargo.toml', 'r')));
  },
  async files() {
    const folder = fs.mkdtempSync(`${os.tmpdir()}/twins-`);
    await step((mark) => fs.writeFile(`${folder}/b`, 'text', () => mark('written')));
    await step((mark) => fs.readFile(`${folder}/b`, (_, bytes) => mark(bytes)));
    await step((mark) => fs.stat(`${folder}/b`, (_, stats) => mark(stats.size)));
    await step((mark) =>
      fs.open(`${folder}/a`, 'w', (_, file) => fs.close(file, () => mark('closed'))),
    );
    await step((mark) => fs.readdir(folder, (_, names) => mark(names.join(' '))));
    fs.rmSync(folder, { recursive: true });
  },
  async sockets() {
    const [client, server] = await pair();
    await step((mark) =>
      setImmediate(() => {
        process.nextTick(later('earlier'));
        client.write('x', later('written'));
        log('caller');
        server.once('data', (bytes) => mark(bytes.length));
      }),
    );
    client.end();
    await step((mark) => dns.lookup('localhost', () => mark('found')));
    const socket = dgram.createSocket('udp4').bind(0, '127.0.0.1');
    await events.once(socket, 'listening');
    socket.send('ab', portOf(socket), '127.0.0.1', later('sent'));
    await step((mark) => socket.once('message', (bytes) => mark(bytes.length)));
    socket.close();
  },
  async back_pressure() {
    const [client, server] = await pair();
    const chunks = Array.from({ length: 4096 }, () => Buffer.alloc(8192, 7));
    client.on('finish', later('sent'));
    stream.pipeline(stream.Readable.from(chunks), client, () => {});
    await timers.setTimeout(20);
    log('reading');
    let size = 0;
    server.on('data', (bytes) => (size += bytes.length)).on('end', () => log(size));
  },
  child: () =>
    step((mark) => spawn('sleep', ['60'], { timeout: 5 }).on('exit', (code) => mark(code === 0))),
  async worker() {
    await step((mark) => crypto.pbkdf2('a', 'b', 1, 8, 'sha256', () => mark('derived')));
    const code = `setTimeout(() => require('worker_threads').parentPort.postMessage('answer'), 1)`;
    await step((mark) => new Worker(code, { eval: true }).on('message', mark));
  },
};

process.on('exit', () => fs.writeSync(1, `${lines.join(', ')}\n`));
setImmediate(twins[process.argv[2]]);
