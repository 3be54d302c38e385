// Getting around a trace: the selection and its address, the keys, the overview, zoom and search.

/** How many columns the overview has at most. */
const OVERVIEW_COLUMNS = 1200;
const SMALLEST_SCALE = 1 / 64;

const search = /** @type {HTMLInputElement} */ (byId('search'));
const slider = /** @type {HTMLInputElement} */ (byId('position'));
/** The steps and the lines of output that match the search, in order. @type {{ step: Step, note?: Note }[]} */
let found = [];

/** Does nothing if there is no such step. @param {Step | undefined} step @param {Note} [note] */
function select(step, note) {
  if (!step) return;
  Object.assign(view, { step, note });
  slider.value = String(step.index);
  slider.setAttribute('aria-valuetext', `${step.number} ${step.kind}`);
  byId('cursor').style.left = `${(100 * (step.index + 0.5)) / steps.length}%`;
  drawChart();
  showPanes();
  history.replaceState(null, '', `#${step.number}${note ? `:${note.index + 1}` : ''}`);
}

/** @param {Note | undefined} note */
const selectNote = (note) => select(note?.step, note);

/** `#7` is callback 7, and `#7:3` is the third line of output, which that printed. */
function followAddress() {
  const [number, line] = location.hash.slice(1).split(':').map(Number);
  const step = byNumber.get(number) ?? unfinished ?? steps[0];
  select(step, notes[line - 1]?.step === step ? notes[line - 1] : undefined);
}

/** The whole run, with a row for each phase that is used, and a mark at each match and slow callback. */
function drawOverview() {
  const rows = [...lanes].filter(([, lane]) => lane.used).map(([name]) => name);
  const width = Math.min(steps.length, OVERVIEW_COLUMNS);
  const columnOf = (/** @type {Step} */ step) => Math.floor((step.index * width) / steps.length);
  /** @type {(step: Step) => string} */
  const cell = (step) => `M${columnOf(step)},${rows.indexOf(step.phase) + 0.15} h1 v0.7 h-1 z`;
  /** @type {(step: Step) => string} */
  const mark = (step) => `M${columnOf(step)},0 h1 v${rows.length} h-1 z`;
  /** @type {(name: string, shapes: string[]) => Node} */
  const layer = (name, shapes) => svg('path', { class: name, d: [...new Set(shapes)].join('') });
  const byColour = Map.groupBy(steps, colourOf);
  byId('map').setAttribute('viewBox', `0 0 ${width} ${rows.length}`);
  byId('map').replaceChildren(
    ...[...byColour].map(([colour, alike]) => layer(colour, alike.map(cell))),
    layer(
      'found',
      found.map(({ step }) => mark(step)),
    ),
    layer('slow mark', steps.filter(isSlow).map(mark)),
  );
}

/** Negative if the match is before the selection, and 0 if it is selected. @param {(typeof found)[0]} match */
const fromSelection = (match, to = view) =>
  match.step.index - to.step.index || (match.note?.index ?? -1) - (to.note?.index ?? -1);

/** @param {(typeof found)[0] | undefined} match */
function selectMatch(match) {
  select(match?.step, match?.note);
  const place = match
    ? `${(found.indexOf(match) + 1).toLocaleString('en')} of ${found.length.toLocaleString('en')}`
    : 'no match';
  byId('matches').textContent = search.value && place;
}

/** Finds the lines of output that have the text, and the callbacks whose kind, phase or source has. */
function find() {
  const text = search.value.toLowerCase();
  const has = (/** @type {string} */ other) => text !== '' && other.toLowerCase().includes(text);
  const sourceOf = (/** @type {string | null} */ site) =>
    site ? `${site}\n${about.source[site] ?? ''}` : '';
  const lines = notes.filter((note) => has(note.line)).map((note) => ({ step: note.step, note }));
  const callbacks = steps.filter((step) =>
    has(`${step.kind}\n${step.phase}\n${sourceOf(step.site)}`),
  );
  found = [...callbacks.map((step) => ({ step })), ...lines].sort(fromSelection);
  drawOverview();
  // What was printed is more often meant than the source that has the same words.
  const best = lines.length > 0 ? lines : found;
  selectMatch(best.find((match) => fromSelection(match) >= 0) ?? best[0]);
}

/** @param {boolean} backwards */
function nextMatch(backwards) {
  const before = found.findLast((match) => fromSelection(match) < 0) ?? found.at(-1);
  selectMatch(backwards ? before : (found.find((match) => fromSelection(match) > 0) ?? found[0]));
}

/** @param {number} factor */
function zoomBy(factor) {
  zoom.scale = Math.min(1, Math.max(SMALLEST_SCALE, zoom.scale * factor));
  drawChart();
}

function togglePin() {
  view.pinned = view.pinned === view.step ? undefined : view.step;
  showPanes();
}

/** @param {number} by */
const stepBy = (by) => select(steps[view.step.index + by]);

/** @type {Map<string, () => void>} */
const KEYS = new Map([
  ['ArrowLeft', () => stepBy(-1)],
  ['ArrowRight', () => stepBy(1)],
  ['ArrowUp', () => select(view.step.scheduler)],
  ['ArrowDown', () => select(steps.find((step) => step.scheduler === view.step))],
  ['Home', () => select(steps[0])],
  ['End', () => select(steps.at(-1))],
  ['[', () => selectNote(notes[linesSoFar() - (view.note ? 2 : 1)])],
  [']', () => selectNote(notes[linesSoFar()])],
  ['s', () => select(slowest[(slowest.indexOf(view.step) + 1) % slowest.length])],
  ['p', togglePin],
  ['-', () => zoomBy(1 / 4)],
  ['+', () => zoomBy(4)],
  ['=', () => zoomBy(4)],
  ['/', () => search.focus()],
]);

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.target === search) {
    if (event.key === 'Enter') nextMatch(event.shiftKey);
    if (event.key === 'Escape') search.blur();
    return;
  }
  const action = KEYS.get(event.key);
  // Some keyboards need AltGr or Option for a bracket.
  const isShortcut =
    event.metaKey || ((event.altKey || event.ctrlKey) && !'[]'.includes(event.key));
  if (!action || isShortcut) return;
  event.preventDefault();
  action();
}

/** @param {PointerEvent} event */
function scrub(event) {
  const { left, width } = byId('overview').getBoundingClientRect();
  if (event.buttons === 1)
    select(steps[Math.floor(((event.clientX - left) / width) * steps.length)]);
}

showSummary();
showAnswers();
byId('overview').hidden = steps.length < 20;
if (steps.length === 0) {
  byId('running').textContent = 'The trace holds no callback.';
} else {
  slider.max = String(steps.length - 1);
  slider.oninput = () => select(steps[slider.valueAsNumber]);
  search.oninput = find;
  byId('back').onclick = () => stepBy(-1);
  byId('forward').onclick = () => stepBy(1);
  byId('out').onclick = () => zoomBy(1 / 4);
  byId('in').onclick = () => zoomBy(4);
  byId('pin').onclick = togglePin;
  byId('overview').onpointerdown = byId('overview').onpointermove = scrub;
  addEventListener('hashchange', followAddress);
  addEventListener('resize', drawChart);
  addEventListener('keydown', press);
  drawOverview();
  followAddress();
}
