'use strict';
// The stack: `error.stack` as V8 writes it, and the line of the script that is running.

/** @param {CallSite} call */
const isScripts = (call) => !(call.getFileName() ?? 'js-host:').startsWith('js-host:');

/** @type {(call: CallSite, error: Error) => string} */
function describe(call, error) {
  const [file, line, name] = [
    call.getFileName() ?? '',
    call.getLineNumber(),
    call.getFunctionName(),
  ];
  // On line 1, QuickJS counts a call's column from 0. The place of a syntax error is no call.
  const isCall = !(error instanceof SyntaxError) || Boolean(call.getFunction());
  const counted = call.getColumnNumber() + Number(line === 1 && isCall);
  const column = host.column(file, line, counted) ?? counted;
  return `\n    at ${name ? `${name} (${file}:${line}:${column})` : `${file}:${line}:${column}`}`;
}

// QuickJS has no message in a stack, and its columns are those of the text that we gave it.
Error.prepareStackTrace = (error, calls) =>
  Error.prototype.toString.call(error) +
  calls
    .filter(isScripts)
    .map((call) => describe(call, error))
    .join('');

/** The calls that are under way, from the innermost. @returns {CallSite[]} */
function currentCalls() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, {
    prepareStackTrace: (/** @type {any[]} */ ...args) => args[1],
    stackTraceLimit: 20,
  });
  const calls = /** @type {any} */ (new Error().stack);
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return Array.isArray(calls) ? calls : [];
}

/** The file and line of the innermost call that is the script's own. @returns {Place | undefined} */
function place(calls = currentCalls()) {
  const call = calls.find(isScripts);
  return call && [call.getFileName() ?? '', call.getLineNumber()];
}

/** The file and line at which an error was made. @param {any} error @returns {Place | undefined} */
function thrownAt(error) {
  const [, file, line] = /\n {4}at (?:.*? \()?(.+):(\d+):\d+/.exec(error?.stack) ?? [];
  return file ? [file, Number(line)] : undefined;
}

module.exports = { currentCalls, place, thrownAt };
