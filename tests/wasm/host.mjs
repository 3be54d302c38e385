// `host.mjs TARGET FILE PROGRAM` runs one program of src/lib.rs, and prints what it says.

import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { WASI } from 'node:wasi';

const [target, file, program] = process.argv.slice(2);
if (target === 'wasi') {
  const wasi = new WASI({ version: 'preview1', args: [file, program] });
  const imports = /** @type {WebAssembly.Imports} */ (wasi.getImportObject());
  const { instance } = await WebAssembly.instantiate(readFileSync(file), imports);
  const before = process.cpuUsage();
  process.exitCode = wasi.start(instance);
  const { user, system } = process.cpuUsage(before);
  console.error(`CPU ${Math.round((user + system) / 1000)} ms`);
} else {
  const bindings = await import(pathToFileURL(`${file}.js`).href);
  bindings.initSync({ module: readFileSync(`${file}_bg.wasm`) });
  console.log(bindings.run(program));
}
