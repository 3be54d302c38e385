// What the parts of the page share: the trace in #trace, the selection, and ways to make elements.
// Text from the trace only ever becomes a text node.
/* exported chips, isWaiting, notes, quote, shortSite, slowest, svg, unfinished */

/**
 * A line of output. It is shown under its `step`: the one that it belongs to, or else the one before it.
 * @typedef {{ index: number, line: string, cut: number, site: string | null,
 *   step: Step, isOwn: boolean }} Note
 * @typedef {Node | string} Child
 */

/** A callback that runs for this many microseconds is marked as slow. */
const SLOW = 10_000;
/** How many callbacks a list names. */
const MOST_CHIPS = 8;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Trace} */
const trace = JSON.parse(byId('trace').textContent ?? '');
const { otherData: about, traceEvents: events } = trace;
const { steps, byNumber } = readSteps(trace);
const notes = readNotes();
/** The callback that had not returned when the trace was saved. */
const unfinished = byNumber.get(events[events.length - 1].args.callback);
/** The ten that ran for longest, from the slowest. */
const slowest = steps
  .filter((step) => step.ran > 0)
  .sort((a, b) => b.ran - a.ran)
  .slice(0, 10);

/**
 * The selected step, the selected line of output, and a step to compare others with.
 * @type {{ step: Step, note?: Note, pinned?: Step }}
 */
const view = { step: steps[0] };

function readNotes() {
  /** @type {Note[]} */
  const found = [];
  let latest = steps[0];
  for (const { cat, name, args } of steps.length > 0 ? events : []) {
    if (cat === 'callback') latest = byNumber.get(args.number) ?? latest;
    if (cat !== 'note') continue;
    const [own, { cut, site }] = [byNumber.get(args.callback), args];
    found.push({ index: found.length, line: name, cut, site, step: own ?? latest, isOwn: !!own });
  }
  return found;
}

/** @param {Args} step */
function shortSite(step) {
  return (step.site ?? '').replace(/^.*[\\/]/s, '').slice(-24);
}

/** @param {Step} step */
const isSlow = (step) => step.ran >= SLOW;

/** @param {Step} step */
const colourOf = (step) => (step.panicked ? 'panicked' : isSlow(step) ? 'slow' : step.queue);

/** Whether it is in line once the selected callback has returned. @param {Step} step */
const isWaiting = (step) =>
  step.index > view.step.index && (step.parent ?? Infinity) <= view.step.number;

/** @param {string} tag @param {string} className @param {Child[]} children */
function html(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} className @param {() => void} onclick @param {Child[]} children */
const button = (className, onclick, ...children) =>
  Object.assign(html('button', className, ...children), { onclick });

/** @param {Step} step */
const chip = (step) =>
  button(`chip ${colourOf(step)}`, () => select(step), `${step.number} ${step.kind}`);

/** @param {Step[]} list */
function chips(list) {
  const rest = list.length > MOST_CHIPS ? [`and ${list.length - MOST_CHIPS} more`] : [];
  return html('span', '', ...list.slice(0, MOST_CHIPS).map(chip), ...rest);
}

/** A place in the source, and its text if the trace has that. @param {string | null} site */
function quote(site) {
  if (!site) return [];
  const text = Object.hasOwn(about.source, site) ? `\n${about.source[site]}` : '';
  return [html('pre', '', html('span', 'soft', site), text)];
}
