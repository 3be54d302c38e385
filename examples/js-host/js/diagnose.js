'use strict';
// Why a pasted snippet is not JavaScript.

const { readSource } = require('./resolve');

const FENCE = 'This is a Markdown fence. Remove the lines that begin with ```';
const TYPESCRIPT =
  'This is TypeScript, and js-host runs JavaScript. Remove the types, or compile it with tsc';

/** What to look for in a line that does not parse, and what it means. @type {[RegExp, string][]} */
const CAUSES = [
  [/^\s*(```|~~~)/, FENCE],
  [/[‘’“”„«»]/, 'This line has smart quotes, as blogs and word processors make them. Use \' or "'],
  [
    /^\s*<(script|!doctype|html)\b/i,
    'This is HTML. Keep only what is between <script> and </script>',
  ],
  [
    /^\s*(export\s+)?(declare\s|(const\s+)?enum\s|(interface|type|namespace|abstract)\s+\w)/,
    TYPESCRIPT,
  ],
  [/\bimport\s+type\s|\b(private|public|protected|readonly|implements|satisfies)\s+\w/, TYPESCRIPT],
  [
    /\b(let|const|var)\s+[\w$]+\s*:|[(,]\s*(\.{3})?[\w$]+\??\s*:\s*[\w{([].*\)\s*(=>|\{|:)|\)\s*:\s*\w.*(=>|\{)/,
    TYPESCRIPT,
  ],
  [
    /[\w)\]]\s+as\s+[\w{]|\w<[\w[\]<>|, ]+>\(|[\w)\]]![.;)]|^\s*[\w$]+\??:\s*\w+(\[\])?\s*[=;]/,
    TYPESCRIPT,
  ],
];

/**
 * Returns `source`, unless it begins with a fence. That would parse, as template strings, and fail
 * later with "not a function".
 * @type {(path: string, source: string) => string}
 */
function checkSource(path, source) {
  const before = /^\s*(?=```)/.exec(source)?.[0];
  if (before === undefined) return source;
  const stack = `\n    at ${path}:${before.split('\n').length}:1`;
  throw Object.assign(new SyntaxError('unexpected ```'), { stack });
}

/** For a syntax error, the line, a mark under the place, and the cause if we know it. @param {unknown} error */
function explain(error) {
  // The parser's entry is the only one with no function's name.
  const found =
    error instanceof SyntaxError && /\n {4}at (.+):(\d+):(\d+)(\)?)/.exec(String(error.stack));
  if (!found || found[4]) return '';
  const [path, number, column] = [found[1], Number(found[2]), Number(found[3])];
  let lines;
  try {
    lines = readSource(path).split(/\r?\n/);
  } catch {
    return ''; // It is the text of an `eval` or of `JSON.parse`.
  }
  const line = lines[number - 1] ?? '';
  const cause =
    CAUSES.find(([pattern]) => pattern.test(line))?.[1] ??
    (/\.[cm]?tsx?$/.test(path) ? TYPESCRIPT : lines.some((it) => it.startsWith('```')) && FENCE);
  const from = Math.max(column - 80, 0);
  const mark = `${line.slice(from, column - 1).replace(/[^\t]/g, ' ')}^`;
  return `${path}:${number}\n${line.slice(from, from + 160)}\n${mark}\n${cause ? `(js-host) ${cause}\n` : ''}`;
}

module.exports = { checkSource, explain };
