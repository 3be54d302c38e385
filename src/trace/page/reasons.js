// Why one callback ran before another. Each reason is worked out from what the trace shows of the two,
// and is given only if the trace bears it out. `tests/trace/reasons.rs` checks each rule on random programs.
/* exported aboutKind, phasesOf, wasWaiting, whyBefore */

/**
 * The name of a rule, and a sentence. In that, "it" is the earlier callback, and the later one is "the other".
 * @typedef {{ rule: string, text: string }} Reason
 */

/** A timer that is this many microseconds from going the other way may do so in another run. */
const CLOSE_CALL = 5000;

/** @param {string} rule @param {string} text @returns {Reason} */
const because = (rule, text) => ({ rule, text });

const UNKNOWN = because('unknown', 'The trace does not show what decided this.');

/** The phases in the order of a turn, after main. @param {About} about */
function phasesOf(about) {
  const middle = ['pending', 'idle', 'prepare', 'poll', 'check', 'close'];
  return about.compat === 'node10' ? ['main', 'timers', ...middle] : ['main', ...middle, 'timers'];
}

/** Whether `other` had been scheduled, and had not run, when `step` began. @param {Step} other @param {Step} step */
const wasWaiting = (other, step) =>
  other.number > step.number && (other.parent ?? Infinity) < step.number;

/** Whether `first` can have been scheduled before `other`. @param {Step} first @param {Step} other */
const isOlder = (first, other) => first.parent !== null && first.parent <= Number(other.parent);

/** For a tick or a microtask. @param {Step} first @param {Step} other */
function whyInDrain(first, other) {
  if (!other.inDrain)
    return because(
      'drain',
      'Ticks and microtasks all run before the loop goes on to another callback.',
    );
  if (first.queue === other.queue)
    return isOlder(first, other)
      ? because('queue', `It was queued first, and ${first.queue}s run in that order.`)
      : UNKNOWN;
  if (first.queue === 'tick')
    return because(
      'ticks-first',
      'The tick queue is emptied before the microtasks get their turn.',
    );
  const { opener } = first;
  if (opener && Number(other.parent) > opener.number)
    return because(
      'microtasks-finish',
      'Once microtasks have begun they all run, so a tick that one of them queues has to wait.',
    );
  if (opener?.kind === 'main')
    return because(
      'module',
      "An ES module's body is itself run as a microtask, so the microtasks that it queues come before its ticks.",
    );
  return UNKNOWN;
}

/** For a callback that ran while a tick or a microtask waited. @param {Step} first @param {About} about */
function whyNoDrain(first, about) {
  if (about.compat === 'node10' && ['timers', 'check'].includes(first.phase))
    return because(
      'node10',
      'Node 10 runs no tick or microtask between two immediates, or two timers of one list.',
    );
  if (first.leader?.panicked)
    return because(
      'after-throw',
      'The callback before it threw, and Node then goes on to the next with no ticks or microtasks in between.',
    );
  return UNKNOWN;
}

/** For two timers. @param {Step} first @param {Step} other */
function whyThisTimer(first, other) {
  const lead = Number(other.dueUs) - Number(first.dueUs);
  if (first.delay === other.delay && lead >= 0)
    return because(
      'same-list',
      `Timers of ${duration(Number(first.delay))} share one list, and it was set first.`,
    );
  if (lead > 0) return because('due-first', 'It came due first.');
  const { leader } = first;
  const start = lead === 0 ? 'Both came due at once' : 'The other came due first';
  if (leader?.turn === first.turn && leader.delay === first.delay)
    return because(
      'list-goes-on',
      `${start}, but there is a list for each delay, and all that is due in the list of ${duration(Number(first.delay))} runs before the next list.`,
    );
  return because(
    'list-order',
    `${start}, but there is a list for each delay. Lists take turns by the expiry that each was last given, and the list of ${duration(Number(first.delay))} was ahead.`,
  );
}

/** For a callback that ran while a timer waited. @param {Step} first @param {Step} timer @param {About} about */
function whyNotTimer(first, timer, about) {
  const early = Number(timer.dueUs) - first.began;
  const missedFirstPass = first.turn === 1 && timer.scheduler?.phase === 'main';
  if (missedFirstPass && Number(timer.delay) <= CLOSE_CALL)
    return because(
      'race-lost',
      'The other was not ready in the first timers pass, just after the script. This is a race: on a slower start it would have been.',
    );
  if (early > 0) return because('not-due', 'The other was not due yet.');
  const when = about.compat === 'node10' ? 'begins the next turn' : 'ends the turn';
  return because(
    'phase-of-timers',
    `The other was due, but a timer runs only in the timers phase, which ${when}.`,
  );
}

/** For two callbacks of phases, of which the later is no timer. @param {Step} first @param {Step} other @param {About} about */
function whyThisPhase(first, other, about) {
  const order = phasesOf(about);
  // libuv has an extra pending phase, straight after poll.
  const isExtra = (/** @type {Step} */ step) => step.phase === 'pending' && step.isAfterPoll;
  const rank = (/** @type {Step} */ step) =>
    isExtra(step) ? order.indexOf('poll') + 0.5 : order.indexOf(step.phase);
  const isFirstPass =
    first.phase === 'timers' && first.turn === (about.compat === 'node10' ? 1 : 0);
  if (isFirstPass && Number(first.delay) <= CLOSE_CALL)
    return because(
      'race-won',
      'It was due in the first timers pass, which comes just after the script and before any other phase. This is a race: on a quicker start it might not have been.',
    );
  if (isFirstPass)
    return because(
      'first-pass',
      'It was due in the first timers pass, which comes just after the script and before any other phase.',
    );
  if (first.turn === other.turn && isExtra(other) && !isExtra(first))
    return because(
      'pending-again',
      "The other missed this turn's pending phase, and ran in the extra one that follows poll.",
    );
  if (first.turn === other.turn && rank(first) < rank(other))
    return because('phase', `In a turn, the ${first.phase} phase comes before ${other.phase}.`);
  if (first.turn === other.turn && first.phase === other.phase) {
    if (first.phase === 'poll')
      return because(
        'arrival',
        'The poll phase delivered it first. I/O and pool jobs can finish in another order.',
      );
    return isOlder(first, other)
      ? because('queue', `It was queued first, and the ${first.phase} phase keeps that order.`)
      : UNKNOWN;
  }
  if (first.turn === other.turn) return UNKNOWN;
  const { scheduler } = other;
  if (
    scheduler?.turn === first.turn &&
    scheduler.phase !== 'main' &&
    rank(scheduler) >= rank(other)
  )
    return because(
      'next-turn',
      `This turn's ${other.phase} phase had begun before the other was scheduled, so that waits for a later turn.`,
    );
  return because(
    'not-ready',
    `The other was not ready in this turn's ${other.phase} phase. How long I/O takes can differ from run to run.`,
  );
}

/** Why `first` ran while `other` was waiting. @param {Step} first @param {Step} other @param {About} about @returns {Reason} */
function whyBefore(first, other, about) {
  if (first.inDrain) return whyInDrain(first, other);
  if (other.inDrain) return whyNoDrain(first, about);
  if (first.phase === 'main') return because('outside', 'It runs outside the turns of the loop.');
  if (other.dueUs === undefined) return whyThisPhase(first, other, about);
  return first.dueUs === undefined ? whyNotTimer(first, other, about) : whyThisTimer(first, other);
}

/** What the kinds of microtask are that cost hops which no line of the program shows. */
const KINDS = new Map([
  [
    'adopt',
    'An extra hop. A promise was resolved with another, as when a handler or an async function returns one. This job attaches to that, and one more passes its result on.',
  ],
  [
    'adopted',
    'An extra hop. It passes on the result of a promise that was returned, so what waits for the outer promise comes only after it.',
  ],
  [
    'finally',
    'A finally waits for what its callback returns, so the next handler comes three microtasks later than after a then.',
  ],
  [
    'finally hop',
    'An extra hop. A finally waits here for what its callback returned, before it passes the first result on.',
  ],
  [
    'for await',
    "A for await waits for the promise of each next(). An async generator's yield awaits its value first, which takes a microtask more.",
  ],
  [
    'job',
    "One of the engine's own jobs, such as a step of an async generator or of a for await, or the call of a thenable's then.",
  ],
  [
    'and_then',
    'Its handler returns a promise. Passing on the result of that takes two more microtasks, which have this name too.',
  ],
  [
    'follow',
    'An extra hop. A promise was resolved with another, and passing its result on takes two microtasks.',
  ],
  [
    'return',
    'An extra hop. An async function returned a promise, and passing its result on takes two microtasks.',
  ],
]);

/** @param {Step} step */
const aboutKind = (step) => (step.queue === 'microtask' ? KINDS.get(step.kind) : undefined);
