// The text of the page: the answers above the chart, and the panes about the selection below it.
/* exported linesSoFar, showAnswers, showPanes, showSummary */

/** How many lines of output are shown on each side of the selection, and how many holders are listed. */
const MOST_LINES = 200;
/** This many ticks and microtasks in a row, with no end, are taken to starve the loop. */
const STARVING = 1000;

/** @param {Child[]} children */
const paragraph = (...children) => html('p', '', ...children);

/** @param {Step} step */
function describeRun(step) {
  const origin =
    step.parent === null
      ? []
      : [
          'Scheduled by ',
          step.scheduler ? chip(step.scheduler) : `callback ${step.parent}, `,
          `${duration(step.waitedUs)} earlier. `,
        ];
  const time = duration(step.ran);
  if (step === unfinished)
    return paragraph(
      ...origin,
      html('b', 'alarm', `It had run for ${time}, and had not returned.`),
    );
  const ran = isSlow(step)
    ? html('b', 'alarm', `It blocked the loop for ${time}`)
    : `It ran for ${time}`;
  return paragraph(...origin, ran, step.panicked ? html('b', 'alarm', ', and threw.') : '.');
}

/** @param {Step} step */
function describeTimer({ began, dueUs, delay = 0 }) {
  if (dueUs === undefined) return [];
  const late = began > dueUs ? `${duration(began - dueUs)} after that` : 'on time';
  return [
    paragraph(
      `Its delay was ${duration(delay)}, so it came due at ${duration(dueUs)}. It ran ${late}.`,
    ),
  ];
}

/** Where the selected line of output came from. */
function describeNote() {
  const { note } = view;
  if (!note) return [];
  if (!note.isOwn)
    return [
      paragraph('The selected line came after this callback, and is not its own.'),
      ...quote(note.site),
    ];
  return note.site ? [paragraph('The selected line came from'), ...quote(note.site)] : [];
}

function showRunning() {
  const { step } = view;
  const children = steps.filter((other) => other.scheduler === step);
  const hop = aboutKind(step);
  byId('running').replaceChildren(
    paragraph(
      chip(step),
      html('b', '', ` in the ${step.phase} phase`),
      html('span', 'soft', `, at ${duration(step.began)}`),
    ),
    ...quote(step.site),
    ...describeNote(),
    describeRun(step),
    ...describeTimer(step),
    ...(hop ? [paragraph(hop)] : []),
    ...(children.length > 0 ? [paragraph('It scheduled ', chips(children))] : []),
  );
}

/** Why the earlier of two steps came first. @param {Step} one @param {Step} another */
function compare(one, another) {
  const [first, second] = one.index < another.index ? [one, another] : [another, one];
  // If the later one was not waiting yet, what counts is the callback that led to it.
  let other = second;
  while (other.scheduler && other.scheduler.index > first.index) other = other.scheduler;
  const led = other === second ? [] : [chip(second), 'came of ', chip(other), '. '];
  const reason = wasWaiting(other, first)
    ? whyBefore(first, other, about).text
    : other.scheduler === first
      ? 'It scheduled the other.'
      : 'The other was not waiting yet, as far as the trace shows.';
  return html(
    'p',
    'pinned',
    chip(first),
    'ran before ',
    chip(second),
    html('br', ''),
    ...led,
    reason,
  );
}

function showWhy() {
  const { step, pinned } = view;
  const waiting = steps.filter((other) => wasWaiting(other, step));
  const byReason = Map.groupBy(waiting, (other) => whyBefore(step, other, about).text);
  const rows = [...byReason].map(([text, others]) =>
    paragraph('Ahead of ', chips(others), html('br', ''), text),
  );
  if (rows.length === 0)
    rows.push(html('p', 'soft', 'Nothing that the trace shows was waiting when it began.'));
  if (pinned && pinned !== step) rows.unshift(compare(pinned, step));
  const label = pinned === step ? 'Pinned: now select another' : 'Pin, to compare with any other';
  byId('pin').textContent = label;
  byId('pin').setAttribute('aria-pressed', String(pinned === step));
  byId('why').replaceChildren(...rows);
}

function showWaiting() {
  const waiting = steps.filter(isWaiting);
  const queueName = (/** @type {Step} */ step) => (step.inDrain ? `${step.queue}s` : step.phase);
  const rows = ['ticks', 'microtasks', ...lanes.keys()].flatMap((name) => {
    const queue = waiting.filter((step) => queueName(step) === name);
    return queue.length > 0 ? [paragraph(html('span', 'soft', name), chips(queue))] : [];
  });
  byId('waiting').replaceChildren(
    ...rows,
    html('div', 'soft', 'Only what went on to run is listed.'),
  );
}

/** @param {Note} note */
function outputLine(note) {
  const { step } = view;
  const state = note.step === step ? 'fresh' : note.step.index > step.index ? 'later' : '';
  const cut =
    note.cut > 0 ? [html('b', 'alarm', ` … ${count(note.cut, 'more character')} not kept`)] : [];
  const line = button(`line ${state}`, () => select(note.step, note), note.line, ...cut);
  if (note === view.note) line.setAttribute('aria-current', 'true');
  return line;
}

/** How many lines have been printed by the end of the selected line, or else of the selected step. */
const linesSoFar = () =>
  (view.note?.index ?? notes.findLastIndex((note) => note.step.index <= view.step.index)) + 1;

/** Shows the lines around the selection. Each leads to its callback, and each end to more lines. */
function showOutput() {
  const middle = linesSoFar();
  const [start, end] = [Math.max(middle - MOST_LINES, 0), middle + MOST_LINES];
  /** @type {(note: Note | undefined, amount: number, side: string) => Node[]} */
  const more = (note, amount, side) =>
    note ? [button('line more', () => select(note.step, note), count(amount, `${side} line`))] : [];
  const [pane, output] = [byId('lines'), byId('output')];
  const hadFocus = pane.contains(document.activeElement);
  output.replaceChildren(
    ...more(notes[start - 1], start, 'earlier'),
    ...notes.slice(start, middle).map(outputLine),
  );
  byId('later').replaceChildren(
    ...notes.slice(middle, end).map(outputLine),
    ...more(notes[end], notes.length - end, 'later'),
  );
  if (notes.length === 0)
    output.append(
      html('p', 'soft', 'Lines given to trace::note or to a testing::Log appear here.'),
    );
  if (hadFocus)
    /** @type {HTMLElement | null} */ (output.lastElementChild)?.focus({ preventScroll: true });
  pane.scrollTop = output.offsetHeight - pane.clientHeight / 2;
}

function showPanes() {
  showRunning();
  showWhy();
  showWaiting();
  showOutput();
}

/** The holders or the tasks of one category, each with its line. @param {string} category @param {string} heading */
function listResources(category, heading) {
  const all = events.filter(({ cat }) => cat === category);
  const rows = all
    .slice(0, MOST_LINES)
    .map(({ name, args }) =>
      html(
        'div',
        'resource',
        html('b', '', `${args.count > 1 ? `${args.count} × ` : ''}${name} `),
        ...quote(args.site),
      ),
    );
  if (all.length > MOST_LINES) rows.push(paragraph(`and ${all.length - MOST_LINES} more`));
  return all.length > 0 ? [paragraph(heading), ...rows] : [];
}

/** @returns {Node[]} */
function describeEnd() {
  if (about.exitCode !== null)
    return [
      paragraph(`The loop ended with code ${about.exitCode}.`),
      ...listResources('dropped', 'Dropped unfinished:'),
    ];
  const last = steps.at(-1);
  const inRow = steps.length - 1 - steps.findLastIndex((step) => !step.inDrain);
  const lastEvent = events.findLast(({ cat }) => ['callback', 'phase'].includes(cat));
  const rows = [];
  if (last && inRow >= STARVING && lastEvent?.cat === 'callback')
    rows.push(
      paragraph(
        `Ticks and microtasks starve the loop: at least ${count(inRow, 'callback')} in a row, up to `,
        chip(last),
      ),
    );
  else if (unfinished)
    rows.push(paragraph(chip(unfinished), `had not returned after ${duration(unfinished.ran)}.`));
  const when =
    about.holdersAsOfUs === null
      ? 'When this was last saved'
      : `At ${duration(about.holdersAsOfUs)}`;
  rows.push(...listResources('holding', `${when}, the loop was held by:`));
  return rows.length > 0 ? rows : [paragraph('When this was last saved, the loop had not ended.')];
}

function showAnswers() {
  const slow = slowest.filter(isSlow);
  const entry = (/** @type {Step} */ step) =>
    button(
      `chip ${colourOf(step)}`,
      () => select(step),
      `${duration(step.ran)} · ${step.number} ${step.kind} ${shortSite(step)}`,
    );
  const none = `No callback ran for ${duration(SLOW)} or more.${slowest.length > 0 ? ' The slowest: ' : ''}`;
  byId('slowest').replaceChildren(
    ...(slow.length > 0 ? slow.map(entry) : [none, ...slowest.slice(0, 1).map(entry)]),
  );
  byId('question').textContent =
    about.exitCode === null ? 'Why does it not exit?' : 'How did it end?';
  byId('end').replaceChildren(...describeEnd());
}

function showSummary() {
  const thread = about.thread && about.thread !== 'main' ? `: ${about.thread}` : '';
  byId('title').textContent = about.program + thread;
  document.title = `${about.program}${thread} · nodeloop trace`;
  const turns = events.findLast(({ args }) => args.turn !== undefined)?.args.turn ?? 0;
  byId('summary').textContent = [
    about.token && `replay of ${about.token}`,
    count(steps.at(-1)?.number ?? 0, 'callback'),
    count(turns, 'turn'),
    `${duration(events[events.length - 1].ts)} on the ${about.clock} clock`,
    about.compat === 'node10' && "Node 10's order",
    about.exitCode === null ? 'still running' : `exit code ${about.exitCode}`,
    about.droppedEvents > 0 && `${count(about.droppedEvents, 'earlier event')} not kept`,
  ]
    .filter(Boolean)
    .join(' · ');
}
