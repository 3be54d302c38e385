// The chart: a lane for each phase, and a box for each step.
/* exported drawChart, zoom */

/** What runs in each phase. */
const CAPTIONS = new Map([
  ['main', 'the script, exit hooks'],
  ['pending', 'deferred I/O results'],
  ['idle', 'for libraries'],
  ['prepare', 'for libraries'],
  ['poll', 'I/O, pool results'],
  ['check', 'immediates'],
  ['close', 'closed sockets'],
  ['timers', 'timeouts, intervals'],
]);

/** Sizes in pixels. A pause is the room for a wait, or for callbacks that were not kept. */
const HEADING = 28;
const BOX = 32;
const GAP = 18;
const PAUSE = 62;
/** How many callbacks are drawn on each side of the selected one, at full width. */
const REACH = 150;

/** How wide the columns are drawn, as a share of their full width. */
const zoom = { scale: 1 };

/** @param {Step} step */
const pauseBefore = (step) => (step.slept > 0 || step.lost > 0 ? PAUSE : 0);

/** @param {Step} step */
const labelOf = (step) =>
  `${step.number} ${step.kind}${isSlow(step) ? ` · ${duration(step.ran)}` : ''}`;

const columns = layOutColumns();
const lanes = layOutLanes();
const height = Math.max(...[...lanes.values()].map((lane) => lane.top + lane.height));

/** Columns follow order, not time: a tick and a day's sleep would not fit on one scale. */
function layOutColumns() {
  let next = GAP;
  return steps.map((step) => {
    const x = next + pauseBefore(step);
    const width = Math.max(18 + 7.2 * labelOf(step).length, 12 + 5.6 * shortSite(step).length);
    next = x + width + GAP;
    return { x, width, right: x + width };
  });
}

/** Lanes are in the order of a turn, so that each turn runs from top to bottom. */
function layOutLanes() {
  const names = phasesOf(about);
  let top = HEADING;
  return new Map(
    names.map((name) => {
      const used = name === 'poll' || steps.some((step) => step.phase === name);
      const lane = { top, height: used ? 46 : 20, used };
      top += lane.height;
      return [name, lane];
    }),
  );
}

/** @param {string} phase */
function middleOf(phase) {
  const lane = lanes.get(phase) ?? { top: 0, height: 0 };
  return lane.top + lane.height / 2;
}

/** @param {Step} step @param {number} left */
function drawStep(step, left) {
  const future = isWaiting(step) ? 'queued' : 'unborn';
  const state = step === view.step ? 'selected' : step.index < view.step.index ? 'done' : future;
  const { width } = columns[step.index];
  const [x, y, name] = [columns[step.index].x - left, middleOf(step.phase), labelOf(step)];
  const labels = [
    svg('text', { class: 'name', x: x + width / 2, y: y - 2 }, name),
    svg('text', { x: x + width / 2, y: y + 10 }, shortSite(step)),
  ];
  const group = svg(
    'g',
    { class: `step ${colourOf(step)} ${state}` },
    svg('rect', {
      x,
      y: y - BOX / 2,
      width,
      height: BOX,
      rx: step.inDrain ? BOX / 2 : 5,
    }),
    ...(zoom.scale === 1 ? labels : [svg('title', {}, `${name} ${shortSite(step)}`)]),
  );
  group.addEventListener('click', () => select(step));
  return group;
}

/** @param {Step} step @param {number} left */
function drawLink(step, left) {
  const parent = step.scheduler;
  if (!parent) return [];
  const [x1, y1] = [Math.max(columns[parent.index].right - left, 0), middleOf(parent.phase)];
  const [x2, y2] = [columns[step.index].x - left, middleOf(step.phase)];
  // It keeps to the edge of a lane, where no box is, and turns only in the gaps between columns.
  const edge = y2 + (y1 > y2 ? 20 : -20);
  const path =
    step.index === parent.index + 1
      ? `M${x1},${y1} C${x1 + 12},${y1} ${x2 - 16},${y2} ${x2},${y2}`
      : `M${x1},${y1} C${x1 + 12},${y1} ${x1 + 2},${edge} ${x1 + 18},${edge} H${x2 - 22} C${x2 - 8},${edge} ${x2 - 18},${y2} ${x2},${y2}`;
  const near = step === view.step || parent === view.step;
  const link = svg('path', { class: `link ${colourOf(step)} ${near ? 'near' : ''}`, d: path });
  return near
    ? [link, svg('path', { class: `head ${colourOf(step)}`, d: `M${x2},${y2} l-7,-4 v8 z` })]
    : [link];
}

/** A heading for each turn, and a shade for every other one. @param {Step[]} shown @param {number} left @param {number} width */
function drawTurns(shown, left, width) {
  const firsts = shown.filter((step, index) => step.turn !== shown[index - 1]?.turn);
  const edges = firsts.map((step) => columns[step.index].x - left - GAP / 2 - pauseBefore(step));
  return firsts.flatMap((step, index) => [
    ...(index % 2
      ? [
          svg('rect', {
            class: 'band',
            x: edges[index],
            width: (edges[index + 1] ?? width) - edges[index],
            height,
          }),
        ]
      : []),
    svg(
      'text',
      { class: 'turn', x: edges[index] + GAP / 2, y: 18 },
      step.turn ? `turn ${step.turn}` : 'start',
    ),
  ]);
}

/** @param {Step} step @param {number} left */
function drawPause(step, left) {
  const [x, y] = [columns[step.index].x - left - (PAUSE + GAP) / 2, middleOf('poll')];
  const words =
    step.lost > 0 ? [step.lost.toLocaleString('en'), 'not kept'] : ['waits', duration(step.slept)];
  return words.map((text, line) => svg('text', { class: 'pause', x, y: y - 2 + 13 * line }, text));
}

function drawChart() {
  const current = view.step;
  const [viewport, drawing] = [byId('viewport'), byId('drawing')];
  const reach = Math.max(REACH, Math.ceil(15 / zoom.scale));
  const shown = steps.slice(Math.max(current.index - reach, 0), current.index + reach);
  const [first, last] = [shown[0], shown[shown.length - 1]];
  const left = columns[first.index].x - GAP - pauseBefore(first);
  const width = Math.max(columns[last.index].right + GAP - left, viewport.clientWidth / zoom.scale);
  const lit = lanes.get(current.phase) ?? { top: 0, height: 0 };
  drawing.setAttribute('viewBox', `0 0 ${width} ${height}`);
  drawing.classList.toggle('far', zoom.scale < 1);
  drawing.setAttribute('width', String(width * zoom.scale));
  drawing.setAttribute('height', String(height));
  drawing.replaceChildren(
    ...drawTurns(shown, left, width),
    svg('rect', { class: 'lit', y: lit.top, width, height: lit.height }),
    ...[...lanes.values()].map(({ top }) =>
      svg('path', { class: 'rule', d: `M0,${top + 0.5} H${width}` }),
    ),
    ...shown.flatMap((step) => (pauseBefore(step) ? drawPause(step, left) : [])),
    ...shown.flatMap((step) => drawLink(step, left)),
    ...shown.map((step) => drawStep(step, left)),
  );
  const { x, right } = columns[current.index];
  viewport.scrollLeft = ((x + right) / 2 - left) * zoom.scale - viewport.clientWidth / 2;

  byId('lanes').replaceChildren(
    ...[...lanes].map(([name, lane]) => {
      const label = lane.used
        ? html(
            'div',
            name === current.phase ? 'current' : '',
            html('b', '', name),
            html('small', '', CAPTIONS.get(name) ?? ''),
          )
        : html('div', 'unused', name);
      label.style.height = `${lane.height}px`;
      return label;
    }),
  );
}
