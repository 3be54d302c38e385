// The tests of WebAssembly. `.ci/steps/wasm.sh` builds what they run, and names it in the environment.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

const here = import.meta.dirname;
const files = {
  wasi: String(process.env.WASI_MODULE),
  browser: String(process.env.BROWSER_MODULE),
};

/**
 * @param {keyof typeof files} target
 * @param {string} program
 */
function run(target, program) {
  const words = ['--no-warnings', join(here, 'host.mjs'), target, files[target], program];
  const options = /** @type {const} */ ({ encoding: 'utf8', timeout: 60_000 });
  const { status, stdout, stderr } = spawnSync(process.execPath, words, options);
  return { status, said: stdout.trim(), stderr };
}

for (const target of /** @type {const} */ (['wasi', 'browser'])) {
  test(`${target}: the recorded programs log what Node logged`, () => {
    const { said, stderr } = run(target, 'corpus');
    assert.ok(Number(said) > 200, stderr);
  });

  test(`${target}: the explorer finds both orders of a race`, () => {
    assert.equal(run(target, 'race').said, 'immediate timeout, timeout immediate');
  });

  test(`${target}: the real clock moves`, () => {
    assert.ok(Number(run(target, 'busy').said) >= 20);
  });

  test(`${target}: there is no other thread to wait for`, () => {
    assert.equal(run(target, 'idle consumer').status, 0);
    const { status, stderr } = run(target, 'stuck');
    assert.match(stderr, /main is stuck/);
    assert.equal(status, target === 'wasi' ? 13 : 1);
  });

  test(`${target}: a failure is told`, () => {
    assert.match(run(target, 'rejection').stderr, /unhandled rejection.*unheard/);
    assert.match(run(target, 'panic').stderr, /boom[^]*RuntimeError: unreachable/);
  });
}

test('wasi: block_on sleeps, and does not spin', () => {
  const { said, stderr } = run('wasi', 'sleep');
  assert.ok(Number(said) >= 500);
  assert.ok(Number(/CPU (\d+)/.exec(stderr)?.[1]) < 250, stderr);
});

test('browser: block_on says that it cannot sleep, and what to do', () => {
  assert.match(run('browser', 'sleep').stderr, /cannot sleep in a browser: drive a `Loop`/);
});

/** Runs in the example's page: it clicks the button, and posts what the page shows in the end. */
const CLICKER = `<script type="module">
  const [button, output] = document.querySelectorAll('button, pre');
  const until = async (test) => { while (!test()) await new Promise((go) => setTimeout(go, 10)); };
  await until(() => !button.disabled);
  button.click();
  await until(() => output.textContent.includes('lift-off'));
  fetch('/shown', { method: 'POST', body: output.textContent });
</script>`;

test('the example counts down in Chromium', { timeout: 120_000 }, async (context) => {
  const example = join(here, '../../examples/browser');
  /** @type {Record<string, string>} */
  const types = { '.html': 'text/html', '.wasm': 'application/wasm' };
  const server = createServer(async (request, response) => {
    const path = new URL(String(request.url), 'http://localhost').pathname;
    if (path === '/shown') server.emit('shown', await text(request));
    if (!/\.(html|m?js|wasm)$/.test(path)) return response.writeHead(204).end();
    response.setHeader('content-type', types[extname(path)] ?? 'text/javascript');
    response.write(readFileSync(join(example, path)));
    response.end(path === '/index.html' ? CLICKER : '');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());

  const profile = mkdtempSync(join(tmpdir(), 'nodeloop-'));
  const off = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'];
  const flags = ['--headless', '--no-first-run', ...off.map((name) => `--disable-${name}`)];
  if (process.getuid?.() === 0) flags.push('--no-sandbox');
  flags.push(`--user-data-dir=${profile}`, `http://127.0.0.1:${port}/index.html`);
  const chromium = spawn('chromium', flags, { stdio: 'ignore' });
  context.after(async () => {
    chromium.kill();
    await once(chromium, 'close');
    server.close().closeAllConnections();
    rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  });

  const [shown] = await once(server, 'shown');
  const lines = ['script in main', 'tick in main', '3 in timers', '2 in timers', '1 in timers'];
  assert.equal(shown, [...lines, 'lift-off in check\n'].join('\n'));
});
