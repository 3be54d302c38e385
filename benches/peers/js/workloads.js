'use strict';
// The workloads for Node and Bun: workloads.js NAME prints the figures of one sample.
// Each checks its own result, and runs once unmeasured so that the compiler has warmed up.
const assert = require('node:assert');
const { AsyncLocalStorage } = require('node:async_hooks');
const { EventEmitter, once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');

/** @returns {number} the CPU time of all threads, in nanoseconds */
function cpuTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) * 1e3;
}

/**
 * @param {number} operations how many `run` does; it returns its own count of them
 * @param {() => Promise<number>} run
 * @returns {Promise<{cpu: number, wall: number}>} nanoseconds for each
 */
async function measure(operations, run) {
  await run();
  const [cpu, wall] = [cpuTime(), performance.now()];
  assert.strictEqual(await run(), operations);
  return {
    cpu: (cpuTime() - cpu) / operations,
    wall: ((performance.now() - wall) * 1e6) / operations,
  };
}

/** @type {(operations: number, run: () => Promise<number>) => Promise<number[]>} */
const cpuCost = async (operations, run) => [(await measure(operations, run)).cpu];

/** @type {(tasks: number, rounds: number, wait: (n: number) => unknown) => Promise<number[]>} */
const repeat = (tasks, rounds, wait) =>
  cpuCost(tasks * rounds, async () => {
    let done = 0;
    const task = async (/** @type {number} */ index) => {
      for (let round = 0; round < rounds; round++) {
        await wait(index + round);
        done++;
      }
    };
    await Promise.all(Array.from({ length: tasks }, (_, index) => task(index)));
    return done;
  });

/** @type {(total: number, schedule: (step: () => void) => void) => Promise<number[]>} */
const chain = (total, schedule) =>
  cpuCost(
    total,
    () =>
      new Promise((resolve) => {
        let done = 0;
        const step = () => (++done < total ? schedule(step) : resolve(done));
        schedule(step);
      }),
  );

/** @type {(rounds: number, size: number, schedule: (f: () => void) => void, wait: () => Promise<void>) => Promise<number[]>} */
const batches = (rounds, size, schedule, wait) =>
  cpuCost(rounds * size, async () => {
    let done = 0;
    const count = () => {
      done++;
    };
    for (let round = 0; round < rounds; round++) {
      for (let index = 0; index < size; index++) schedule(count);
      await wait();
    }
    return done;
  });

/** @type {(times: number, step: () => Promise<number>) => Promise<number[]>} */
const awaitEach = (times, step) =>
  cpuCost(times, async () => {
    let sum = 0;
    for (let round = 0; round < times; round++) sum += await step();
    return sum;
  });

/** @type {() => Promise<void>} */
const immediate = () =>
  new Promise((resolve) => {
    setImmediate(resolve);
  });

/** @type {(ms: number) => Promise<void>} */
const sleep = (ms) =>
  new Promise((resolve) => {
    setTimeout(resolve, ms);
  });

/** @type {(server: net.Server) => Promise<number>} */
const listen = (server) =>
  new Promise((resolve) => {
    server.listen(0, '127.0.0.1', () =>
      resolve(/** @type {net.AddressInfo} */ (server.address()).port),
    );
  });

/** @type {(server: net.Server) => Promise<number[]>} */
async function serve(server) {
  fs.writeSync(1, `${await listen(server)}\n`);
  return new Promise(() => {});
}

const tooLate = () => assert.fail('a distant timer has fired');

const echoServer = () =>
  net.createServer((socket) =>
    socket.on('data', (data) => socket.write(data)).on('error', () => {}),
  );

function turn() {
  setTimeout(tooLate, 3_600_000);
  return chain(300_000, setImmediate);
}

/** @type {Record<string, () => Promise<number[]>>} */
const workloads = {
  ...require('./programs.js')(cpuCost),
  spawn: () =>
    cpuCost(2_000_000, async () => {
      const task = async () => {
        await null;
        return 1;
      };
      let sum = 0;
      for (let round = 0; round < 2000; round++) {
        const handles = [];
        for (let index = 0; index < 1000; index++) handles.push(task());
        for (const handle of handles) sum += await handle;
      }
      return sum;
    }),
  microtask: () => repeat(100, 50_000, () => null),
  tick: () =>
    repeat(
      100,
      20_000,
      () =>
        new Promise((resolve) => {
          process.nextTick(resolve);
        }),
    ),
  tick_callback: () => chain(5_000_000, (step) => process.nextTick(step)),
  turn,
  turn_socket: () => listen(echoServer()).then(turn),
  timeout: () =>
    cpuCost(1_000_000, async () => {
      let done = 0;
      const task = async () => {
        for (let round = 0; round < 10_000; round++) {
          const timer = setTimeout(tooLate, 10_000);
          await null;
          clearTimeout(timer);
          done++;
        }
      };
      await Promise.all(Array.from({ length: 100 }, task));
      return done;
    }),
  timers: () => repeat(50_000, 20, (n) => sleep((n % 32) + 1)),
  async late() {
    /** @type {number[]} */
    let lateness = [];
    const { cpu } = await measure(300, async () => {
      for (lateness = []; lateness.length < 300;) {
        const began = performance.now();
        await sleep(1);
        lateness.push((performance.now() - began - 1) * 1e3);
      }
      return lateness.length;
    });
    lateness.sort((a, b) => a - b);
    return [lateness[150], lateness[297], cpu / 1e3];
  },
  async file() {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'peers-'));
    const file = path.join(folder, 'file');
    fs.writeFileSync(file, Buffer.alloc(4096, 7));
    const { cpu, wall } = await measure(
      5000,
      () =>
        new Promise((resolve) => {
          let done = 0;
          const read = () =>
            fs.readFile(file, (error, bytes) => {
              assert(!error && bytes.length === 4096);
              if (++done < 5000) read();
              else resolve(done);
            });
          read();
        }),
    );
    fs.rmSync(folder, { recursive: true });
    return [wall / 1e3, cpu / 1e3];
  },
  ...require('./io.js')(cpuCost, serve),
  echo1: () => serve(echoServer()),
  echo100: () => serve(echoServer()),
  http: () => serve(http.createServer((_, response) => response.end('hello'))),
  queue_tick: () => batches(2000, 1000, (f) => process.nextTick(f), immediate),
  set_immediate: () => batches(2000, 1000, setImmediate, immediate),
  set_timeout: () =>
    batches(
      100,
      10_000,
      (f) => {
        setTimeout(f, 1);
      },
      () => sleep(1),
    ),
  promise_await: () => awaitEach(2_000_000, () => Promise.resolve(1)),
  promise_all: () =>
    cpuCost(2_000_000, async () => {
      let sum = 0;
      for (let round = 0; round < 20_000; round++) {
        const inputs = [];
        for (let index = 0; index < 100; index++) inputs.push(Promise.resolve(1));
        sum += (await Promise.all(inputs)).length;
      }
      return sum;
    }),
  from_async: () => awaitEach(2_000_000, async () => 1),
  promise_pending: () =>
    awaitEach(
      2_000_000,
      () =>
        new Promise((resolve) => {
          queueMicrotask(() => resolve(1));
        }),
    ),
  promise_and_then: () =>
    awaitEach(1_000_000, () => Promise.resolve(0).then((n) => Promise.resolve(n + 1))),
  promise_catch: () => awaitEach(300_000, () => Promise.reject(1).catch((n) => n)),
  promise_race() {
    const lasting = new Promise(() => {});
    return awaitEach(500_000, () => Promise.race([lasting, Promise.resolve(1)]));
  },
  generator: () =>
    cpuCost(1_000_000, async () => {
      const ones = (async function* () {
        for (;;) yield 1;
      })();
      let sum = 0;
      for (let round = 0; round < 1_000_000; round++) sum += Number((await ones.next()).value);
      return sum;
    }),
  emit: () =>
    cpuCost(10_000_000, async () => {
      let sum = 0;
      const emitter = new EventEmitter();
      for (let index = 0; index < 2; index++) emitter.on('event', (n) => (sum += n));
      for (let round = 0; round < 5_000_000; round++) emitter.emit('event', 1);
      return sum;
    }),
  next_event: () =>
    cpuCost(500_000, async () => {
      const emitter = new EventEmitter();
      let sum = 0;
      for (let round = 0; round < 500_000; round++) {
        const event = once(emitter, 'event');
        emitter.emit('event', 1);
        sum += (await event)[0];
      }
      return sum;
    }),
  context() {
    const value = new AsyncLocalStorage();
    const read = async () => {
      await null;
      return value.getStore();
    };
    return awaitEach(500_000, () => value.run(1, read));
  },
  refresh: () =>
    cpuCost(5_000_000, async () => {
      const timers = Array.from({ length: 100 }, () => setTimeout(tooLate, 3_600_000));
      let done = 0;
      for (; done < 5_000_000; done++) timers[done % 100].refresh();
      timers.forEach(clearTimeout);
      return done;
    }),
  promise_then: () =>
    cpuCost(2_000_000, async () => {
      let sum = 0;
      for (let round = 0; round < 2000; round++) {
        let promise = Promise.resolve(0);
        for (let index = 0; index < 1000; index++) promise = promise.then((count) => count + 1);
        sum += await promise;
      }
      return sum;
    }),
};

workloads[process.argv[2]]().then((figures) => {
  fs.writeSync(1, `${figures.join('\n')}\n`);
  process.exit(0);
});
