// Drives the loop of src/lib.rs: one turn, and then a wait until its next deadline.

import load, { launch, turn } from './pkg/nodeloop_example_browser.js';

const button = /** @type {HTMLButtonElement} */ (document.querySelector('button'));
const output = /** @type {HTMLElement} */ (document.querySelector('pre'));

/** @type {number | undefined} */
let timer;

/** Call it after anything that may have given the loop work. */
function drive() {
  clearTimeout(timer);
  const delay = turn();
  if (delay !== undefined) timer = setTimeout(drive, Math.ceil(delay));
}

Object.assign(globalThis, { show: (/** @type {string} */ line) => output.append(`${line}\n`) });
await load();
button.addEventListener('click', () => {
  launch();
  drive();
});
button.disabled = false;
