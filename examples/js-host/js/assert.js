'use strict';
// `assert`.

const { checkFunction } = require('./errors');
const { inspect } = require('./inspect');

/** @typedef {string | Error | undefined} Message */

class AssertionError extends Error {
  name = 'AssertionError';
  code = 'ERR_ASSERTION';
}

/** @type {(message?: Message) => never} */
function fail(message = 'Failed') {
  throw message instanceof Error ? message : new AssertionError(message);
}

/** @type {(value: unknown, message?: Message) => void} */
function ok(value, message) {
  if (!value) fail(message ?? `Expected ${inspect(value)} to be truthy`);
}

/** @type {(a: any, b: any, seen?: Map<unknown, unknown>) => boolean} */
function isDeepEqual(a, b, seen = new Map()) {
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return Object.is(a, b);
  if (a === b || seen.get(a) === b) return true;
  if (Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  /** @type {(x: unknown, y: unknown) => boolean} */
  const same = (x, y) => isDeepEqual(x, y, new Map(seen).set(a, b));
  if (a instanceof Map || a instanceof Set) {
    const unmatched = [...b];
    /** @param {unknown} item */
    const take = (item) => {
      const index = unmatched.findIndex((other) => same(item, other));
      return index >= 0 && unmatched.splice(index, 1);
    };
    if (![...a].every(take) || unmatched.length > 0) return false;
  }
  if (a instanceof ArrayBuffer && !same(new Uint8Array(a), new Uint8Array(b))) return false;
  if (Array.isArray(a) && a.length !== b.length) return false;
  if ((a instanceof Error || a instanceof RegExp) && String(a) !== String(b)) return false;
  if (!Object.is(primitiveOf(a), primitiveOf(b))) return false;
  const keys = Object.keys(a);
  if (keys.length !== Object.keys(b).length) return false;
  return keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]));
}

/** What a `Date` or a boxed value holds. @param {object} object */
function primitiveOf(object) {
  const holds = [Date, Number, String, Boolean].some((type) => object instanceof type);
  return holds ? object.valueOf() : undefined;
}

/** @type {(verb: string, holds: (a: any, b: any) => boolean) => (a: unknown, b: unknown, message?: Message) => void} */
const comparison = (verb, holds) => (actual, expected, message) => {
  if (holds(actual, expected)) return;
  fail(message ?? `Expected ${inspect(actual)} ${verb} ${inspect(expected)}`);
};

/** @type {(error: any, expected: any) => boolean} */
function matches(error, expected) {
  if (expected === undefined || typeof expected === 'string') return true;
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === 'function') {
    if (expected.prototype && error instanceof expected) return true;
    const isErrorClass = expected === Error || expected.prototype instanceof Error;
    return !isErrorClass && expected(error) === true;
  }
  const keys = [
    ...Object.keys(expected),
    ...(expected instanceof Error ? ['name', 'message'] : []),
  ];
  return keys.every((key) => {
    const [actual, wanted] = [error?.[key], expected[key]];
    const isPattern = wanted instanceof RegExp && typeof actual === 'string';
    return isPattern ? wanted.test(actual) : isDeepEqual(actual, wanted);
  });
}

const assertMatches = comparison('to match', matches);

/** @type {(block: () => unknown, expected?: unknown, message?: Message) => void} */
function throws(block, expected, message) {
  checkFunction(block, 'fn');
  try {
    block();
  } catch (error) {
    return assertMatches(error, expected, message);
  }
  fail(message ?? 'Missing expected exception');
}

/** @type {(subject: Promise<unknown> | (() => Promise<unknown>), expected?: unknown, message?: Message) => Promise<void>} */
async function rejects(subject, expected, message) {
  await (typeof subject === 'function' ? subject() : subject).then(
    () => fail(message ?? 'Missing expected rejection'),
    (error) => assertMatches(error, expected, message),
  );
}

/** @param {unknown} error */
function ifError(error) {
  if (error !== undefined && error !== null) fail(`Unwanted error: ${inspect(error)}`);
}

/** @type {(a: unknown, b: unknown) => boolean} */
const isLooselyEqual = (a, b) => a == b || Object.is(a, b); // eslint-disable-line eqeqeq

const assert = Object.assign(ok, {
  AssertionError,
  ok,
  fail,
  ifError,
  throws,
  rejects,
  equal: comparison('to equal', isLooselyEqual),
  notEqual: comparison('not to equal', (a, b) => !isLooselyEqual(a, b)),
  strictEqual: comparison('to be', Object.is),
  notStrictEqual: comparison('not to be', (a, b) => !Object.is(a, b)),
  deepStrictEqual: comparison('to equal deeply', isDeepEqual),
  notDeepStrictEqual: comparison('not to equal deeply', (a, b) => !isDeepEqual(a, b)),
  match: comparison('to match', (text, pattern) => pattern.test(text)),
});

const strict = Object.assign(ok.bind(null), assert, {
  equal: assert.strictEqual,
  notEqual: assert.notStrictEqual,
  deepEqual: assert.deepStrictEqual,
  notDeepEqual: assert.notDeepStrictEqual,
});

module.exports = Object.assign(assert, {
  strict: require('./missing').addMissing('assert', strict),
});
