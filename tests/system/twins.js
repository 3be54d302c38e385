// The twins of src/twins/programs.rs. Usage: node twins.js NAME
'use strict';

const { execFile, spawn } = require('node:child_process');
const dgram = require('node:dgram');
const fs = require('node:fs');

/** @param {string} line */
const print = (line) => void process.stdout.write(`${line}\n`);

/** @param {number} ms */
function busyWait(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

/**
 * Blocks the loop until the child has exited, and reaps nothing.
 * @param {import('node:child_process').ChildProcess} child
 */
function blockUntilExited(child) {
  while (!fs.readFileSync(`/proc/${child.pid}/stat`, 'utf8').includes(') Z ')) busyWait(1);
}

/** @type {Record<string, () => void>} */
const programs = {
  echo() {
    process.stdin.on('data', (data) => {
      process.stdout.write(data.toString().toUpperCase());
      setImmediate(print, 'immediate');
    });
    process.stdin.on('end', () => print('end'));
  },

  listening_for_keys() {
    process.stdin.on('data', () => {});
    setTimeout(() => {
      process.stdin.destroy();
      print('done');
    }, 100);
  },

  flood() {
    for (let number = 0; number < 5000; number++) print(String(number).padStart(39));
  },

  exit_from_a_hook() {
    process.on('exit', (code) => {
      print(`exit ${code}`);
      process.exitCode = 4;
    });
    process.exit(3);
  },

  signals_in_order() {
    const keepAlive = setTimeout(() => {}, 15_000);
    let left = 4;
    /** @param {string} name */
    const hear = (name) => {
      print(name);
      if (--left === 0) clearTimeout(keepAlive);
    };
    process.on('SIGHUP', () => hear('hup'));
    process.on('SIGUSR2', () => hear('usr2'));
    const names = ['SIGUSR2', 'SIGHUP', 'SIGUSR2', 'SIGUSR2'];
    for (const name of names) process.kill(process.pid, name);
  },

  hung_up() {
    process.kill(process.pid, 'SIGHUP');
    setTimeout(print, 1, 'survived');
  },

  captured_child() {
    const child = execFile('sh', ['-c', 'echo text; exit 7'], (error, stdout) => {
      process.stdout.write(`${error?.code} ${stdout}`);
      setTimeout(print, 1, 'timeout');
      setImmediate(print, 'immediate');
      busyWait(5);
    });
    blockUntilExited(child);
  },

  missing_child() {
    setImmediate(() => {
      process.nextTick(print, 'earlier tick');
      execFile('./missing', () => print('output failed'));
      spawn('./missing').on('error', () => print('status failed'));
      process.nextTick(print, 'later tick');
      print('caller');
    });
  },

  children_in_order() {
    const children = [0, 1, 2].map((number) =>
      spawn('sleep', ['15'], { stdio: 'inherit' }).on('exit', () => print(`exit ${number}`)),
    );
    setTimeout(() => {
      for (const child of children.reverse()) {
        child.kill('SIGKILL');
        blockUntilExited(child);
      }
    }, 5);
  },

  datagram() {
    const socket = dgram.createSocket('udp4');
    const send = () => {
      socket.send('x', socket.address().port, '127.0.0.1', () => {
        print('sent');
        socket.close();
      });
      process.nextTick(() => {
        print('first tick');
        process.nextTick(print, 'second tick');
      });
    };
    socket.bind(0, '127.0.0.1', () => setImmediate(send));
  },
};

programs[process.argv[2]]();
