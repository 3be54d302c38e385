// A trace's callbacks as the page knows them: its *steps*. Nothing here touches the document.
/* exported count, duration, readSteps */

/**
 * @typedef {{ number: number, parent: number | null, site: string | null, phase: string,
 *   turn: number, inDrain: boolean, isTick: boolean, waitedUs: number, panicked: boolean,
 *   callback: number | null, dueUs?: number, delayUs?: number, count: number, cut: number }} Args
 * @typedef {{ cat: string, name: string, ts: number, dur: number, args: Args }} TraceEvent
 * @typedef {{ program: string, token: string | null, thread: string | null, clock: string,
 *   compat: string, exitCode: number | null, droppedEvents: number, holdersAsOfUs: number | null,
 *   source: Record<string, string> }} About
 * @typedef {{ otherData: About, traceEvents: TraceEvent[] }} Trace
 */

/**
 * Times are in microseconds.
 * @typedef {object} Facts
 * @property {string} kind
 * @property {number} index Its place among the steps.
 * @property {boolean} isAfterPoll Whether its turn's poll phase had begun.
 * @property {number} began
 * @property {number} ran
 * @property {number} slept How long the loop waited just before it.
 * @property {number} lost How many callbacks just before it were not kept.
 * @property {'tick' | 'microtask' | 'callback'} queue
 * @property {Step | undefined} scheduler The step that scheduled it, if that was kept.
 * @property {Step | undefined} opener The last step before it that is not a microtask.
 * @property {Step | undefined} leader The last step before it that is not in a drain.
 * @property {number | undefined} delay A timer's.
 * @typedef {Args & Facts} Step
 */

/** @param {Trace} trace */
function readSteps({ otherData: about, traceEvents: events }) {
  /** @type {Step[]} */
  const steps = [];
  /** @type {Map<number | null, Step>} */
  const byNumber = new Map();
  let [slept, polledTurn] = [0, -1];
  for (const { cat, name, ts, dur, args } of events) {
    if (cat === 'wait') slept += dur;
    if (cat === 'phase' && name === 'poll') polledTurn = args.turn;
    if (cat !== 'callback') continue;
    const lost = args.number - (steps.at(-1)?.number ?? 0) - 1;
    const previous = lost === 0 ? steps.at(-1) : undefined;
    // The virtual clock jumps where the real one sleeps.
    if (about.clock === 'virtual') slept = previous ? ts - previous.began - previous.ran : 0;
    /** @type {Step} */
    const step = {
      ...args,
      ...{ kind: name, index: steps.length, began: ts, ran: dur, slept, lost },
      queue: args.isTick ? 'tick' : args.inDrain ? 'microtask' : 'callback',
      isAfterPoll: polledTurn === args.turn,
      scheduler: byNumber.get(args.parent),
      opener: previous?.queue === 'microtask' ? previous.opener : previous,
      leader: previous?.inDrain ? previous.leader : previous,
      // The timer read the clock a moment before the trace did.
      delay: args.delayUs && Math.round(args.delayUs / 100) * 100,
    };
    steps.push(step);
    byNumber.set(step.number, step);
    slept = 0;
  }
  return { steps, byNumber };
}

/** Exact enough to tell any two delays apart. @param {number} micros */
function duration(micros) {
  if (micros < 1e3) return `${Number(micros.toFixed(micros < 100 ? 1 : 0))} µs`;
  if (micros < 1e6) return `${Number((micros / 1e3).toFixed(1))} ms`;
  return `${Number((micros / 1e6).toFixed(3))} s`;
}

/** @param {number} amount @param {string} noun */
const count = (amount, noun) => `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
