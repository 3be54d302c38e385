'use strict';
// The twins of `mirrored/servers.rs`, and of the workloads on files that Node has calls for.
const assert = require('node:assert');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');

const MIB = 1 << 20;
const MESSAGE = 64;

/** @type {(onSocket: (socket: net.Socket) => void) => net.Server} */
const server = (onSocket) =>
  net.createServer((socket) => onSocket(socket.setNoDelay(true).on('error', () => {})));

/** @type {(run: (folder: string) => Promise<number[]>) => Promise<number[]>} */
async function inFolder(run) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'peers-'));
  try {
    return (await run(folder)).map((nanoseconds) => nanoseconds / 1e3);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

/**
 * @param {(operations: number, run: () => Promise<number>) => Promise<number[]>} cpuCost
 * @param {(server: net.Server) => Promise<number[]>} serve
 * @returns {Record<string, () => Promise<number[]>>}
 */
module.exports = (cpuCost, serve) => {
  /** @type {(times: number, step: (round: number) => Promise<unknown>) => Promise<number>} */
  const costOfEach = async (times, step) => {
    const [cost] = await cpuCost(times, async () => {
      for (let round = 0; round < times; round++) await step(round);
      return times;
    });
    return cost;
  };

  return {
    socket_pipelined: () =>
      serve(
        server((socket) =>
          socket.on('data', (/** @type {Buffer} */ data) => {
            for (let at = 0; at < data.length; at += MESSAGE) {
              socket.write(data.subarray(at, at + MESSAGE));
            }
          }),
        ),
      ),
    socket_burst() {
      /** @type {net.Socket[]} */
      const sockets = [];
      const message = Buffer.alloc(MESSAGE, 7);
      const burst = () => {
        for (let round = 0; round < 16; round++) sockets.forEach((it) => it.write(message));
      };
      return serve(
        server((socket) => {
          sockets.push(socket);
          socket.on('data', burst).write('\0');
        }),
      );
    },
    socket_proxy() {
      /** @type {net.Socket[]} */
      const pair = [];
      return serve(
        server((socket) => {
          if (pair.push(socket) === 2) pair.splice(0)[0].pipe(socket);
        }),
      );
    },
    socket_file: () =>
      serve(
        server((socket) =>
          socket.once('data', (name) =>
            fs.createReadStream(`${process.env.PEERS_FOLDER}/${name[0]}`).pipe(socket),
          ),
        ),
      ),
    file_long: () =>
      inFolder(async (folder) => {
        const file = path.join(folder, 'long');
        fs.writeFileSync(file, Buffer.alloc(40 * MIB, 7));
        /** @type {(read: () => Promise<Buffer>) => Promise<number>} */
        const cost = async (read) =>
          (await costOfEach(2, async () => assert((await read()).length === 40 * MIB))) / 40;
        const throughHandle = async () => {
          const handle = await fs.promises.open(file);
          return handle.readFile().finally(() => handle.close());
        };
        return [await cost(() => fs.promises.readFile(file)), await cost(throughHandle)];
      }),
    file_at: () =>
      inFolder(async (folder) => {
        const figures = [];
        const handle = await fs.promises.open(path.join(folder, 'blocks'), 'w+');
        for (const [size, times] of [
          [173, 2000],
          [MIB, 32],
        ]) {
          /** @type {(round: number) => Promise<unknown>} */
          const write = (round) => handle.write(Buffer.alloc(size, 7), 0, size, round * size);
          /** @type {(round: number) => Promise<void>} */
          const read = async (round) => {
            const result = await handle.read(Buffer.allocUnsafe(size), 0, size, round * size);
            assert(result.bytesRead === size);
          };
          figures.push(await costOfEach(times, write), await costOfEach(times, read));
        }
        await handle.close();
        return figures;
      }),
    copy_tree: () =>
      inFolder(async (folder) => {
        for (let number = 0; number < 1000; number++) {
          const branch = path.join(folder, 'tree', String(number % 20));
          fs.mkdirSync(branch, { recursive: true });
          fs.writeFileSync(path.join(branch, String(number)), Buffer.alloc(number * 4, 7));
        }
        /** @type {(from: string, to: string) => Promise<number>} */
        const copy = async (from, to) => {
          let files = 0;
          await fs.promises.mkdir(to);
          for (const entry of await fs.promises.readdir(from, { withFileTypes: true })) {
            const [source, target] = [path.join(from, entry.name), path.join(to, entry.name)];
            if (entry.isDirectory()) files += await copy(source, target);
            else files += await fs.promises.copyFile(source, target).then(() => 1);
          }
          return files;
        };
        let copies = 0;
        return cpuCost(1000, () => copy(`${folder}/tree`, `${folder}/${copies++}`));
      }),
  };
};
