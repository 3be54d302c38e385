'use strict';
// Announcing each job of the script's, as `src/jobs.rs` explains.

const { checkFunction } = require('./errors');
const { currentCalls, place } = require('./stack');

const [enqueueJob, { then }] = [queueMicrotask, Promise.prototype];

/** Only a trace and a storage need to know. */
let isWanted = false;

/** A job that gives the next one this kind, and the caller's line and stores. @param {string} kind */
function announcer(kind, where = host.isTraced ? (place() ?? host.jobPlace()) : undefined) {
  const frame = host.frame();
  return () => host.announce(kind, frame, where);
}

/** The engine's own callers of `then`, and the kind of job that each makes. @type {Map<unknown, string>} */
const CALLERS = new Map([
  ['catch', 'catch'],
  ['finally', 'finally'],
  ['all', 'Promise.all'],
  ['allSettled', 'Promise.allSettled'],
  ['any', 'Promise.any'],
  ['race', 'Promise.race'],
]);

/**
 * Tells from the stack why `then` was called. Three kinds are hops that no line of the script shows:
 * - `adopt` is the job in which a promise that was resolved with another calls that one's `then`;
 * - `adopted` is the handler that it attaches, which passes the result on;
 * - `finally hop` waits for what a `finally` callback returned.
 * @param {CallSite[]} calls
 */
function kindOfThen(calls) {
  const caller = calls[calls.findIndex((call) => call.getFunctionName() === 'announcedThen') + 1];
  if (!caller) return host.jobKind() ? 'then' : (host.nameJob('adopt'), 'adopted');
  if (caller.getFileName()) return 'then';
  return (
    CALLERS.get(caller.getFunctionName()) ?? (host.jobKind() === 'finally' ? 'finally hop' : 'then')
  );
}

/** @type {(this: Promise<unknown>, ...handlers: any[]) => Promise<any>} */
function announcedThen(onFulfilled, onRejected) {
  const calls = host.isTraced ? currentCalls() : undefined;
  const job = calls
    ? announcer(kindOfThen(calls), place(calls) ?? host.jobPlace())
    : announcer('then');
  then.call(this, job, job);
  return then.call(this, onFulfilled, onRejected);
}

function startAnnouncing() {
  if (isWanted) return;
  isWanted = true;
  Promise.prototype.then = announcedThen;
  host.followJobs();
}
if (host.isTraced) startAnnouncing();

/** `await` makes just this promise of its operand. @param {unknown} value */
function awaiting(value, kind = 'await') {
  if (!isWanted) return value;
  const [promise, job] = [Promise.resolve(value), announcer(kind)];
  then.call(promise, job, job);
  return promise;
}

/** `for await` awaits what each `next()` returns. @param {any} iterable */
function iterating(iterable) {
  if (!isWanted || !iterable?.[Symbol.asyncIterator]) return iterable;
  const iterator = iterable[Symbol.asyncIterator]();
  const next = () => awaiting(iterator.next(), 'for await');
  const leave = iterator.return && (() => awaiting(iterator.return(), 'for await'));
  return { [Symbol.asyncIterator]: () => ({ next, return: leave }) };
}

/** @param {() => void} callback */
function announcedMicrotask(callback) {
  checkFunction(callback);
  if (isWanted) enqueueJob(announcer('queueMicrotask'));
  enqueueJob(callback);
}

module.exports = { awaiting, iterating, queueMicrotask: announcedMicrotask, startAnnouncing };
