'use strict';
// `util.inspect` and `util.format`. Values are printed much as Node prints them, but always on one line.

const { checkOptions } = require('./missing');

const CUSTOM = Symbol.for('nodejs.util.inspect.custom');

/** @type {(open: string, items: string[], close: string) => string} */
const list = (open, items, close) =>
  items.length ? `${open} ${items.join(', ')} ${close}` : open + close;

/** @param {any} value */
function showLeaf(value) {
  if (typeof value === 'string')
    return `'${JSON.stringify(value).slice(1, -1).replaceAll('\\"', '"')}'`;
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'function') return Object.is(value, -0) ? '-0' : String(value);
  if (/^class\b/.test(Function.prototype.toString.call(value)))
    return `[class ${value.name || '(anonymous)'}]`;
  return `[${value[Symbol.toStringTag] ?? 'Function'}${value.name ? `: ${value.name}` : ' (anonymous)'}]`;
}

/** The name and the message as they are now, and the calls. @param {Error} error */
function showError(error) {
  const calls = String(error.stack ?? '').match(/\n {4}at .*/g) ?? [];
  const kind = error.constructor?.name;
  const name = error.name === 'Error' && kind?.endsWith('Error') ? kind : error.name;
  return Error.prototype.toString.call({ name, message: error.message }) + calls.join('');
}

/** The name of a property, and its value or the kind of its accessor. @type {(object: object, key: string | symbol, inner: (item: unknown) => string) => string} */
function showField(object, key, inner) {
  const { get, set, value } = Object.getOwnPropertyDescriptor(object, key) ?? {};
  const accessors = [get && 'Getter', set && 'Setter'].filter(Boolean).join('/');
  const name = typeof key === 'string' && /^[a-z_]\w*$/i.test(key) ? key : inner(key);
  return `${name}: ${accessors ? `[${accessors}]` : inner(value)}`;
}

/** @type {(value: any, parents: unknown[], depth: number) => string} */
function show(value, parents, depth) {
  if (Object(value) !== value) return showLeaf(value);
  if (typeof value[CUSTOM] === 'function' && value.constructor?.prototype !== value) {
    const custom = value[CUSTOM](depth - parents.length, { stylize: String }, inspect);
    if (custom !== value) return typeof custom === 'string' ? custom : show(custom, parents, depth);
  }
  if (typeof value === 'function') return showLeaf(value);
  if (value instanceof RegExp) return String(value);
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';
  if (parents.includes(value)) return '[Circular]';
  const name = Object.getPrototypeOf(value)?.constructor?.name ?? '[Object: null prototype]';
  if (parents.length > depth) return `[${name}]`;

  const inner = (/** @type {unknown} */ item) => show(item, [...parents, value], depth);
  if (Array.isArray(value)) return list('[', Array.from(value, inner), ']');
  if (value instanceof Set) return list(`Set(${value.size}) {`, [...value].map(inner), '}');
  if (value instanceof Map) {
    const pairs = [...value].map((pair) => pair.map(inner).join(' => '));
    return list(`Map(${value.size}) {`, pairs, '}');
  }
  const keys = Reflect.ownKeys(value).filter((key) => ({}).propertyIsEnumerable.call(value, key));
  const fields = (/** @type {(string | symbol)[]} */ keys) =>
    keys.map((key) => showField(value, key, inner));
  if (value instanceof Error) {
    const rest = fields(keys.filter((key) => !['name', 'message', 'stack'].includes(String(key))));
    return rest.length ? list(`${showError(value)} {`, rest, '}') : showError(value);
  }
  if (value instanceof Promise) {
    const result = host.promiseResult(value);
    const state = result
      ? (result.isRejected ? '<rejected> ' : '') + inner(result.value)
      : '<pending>';
    return list(`${name} {`, [state, ...fields(keys)], '}');
  }
  return list(name === 'Object' ? '{' : `${name} {`, fields(keys), '}');
}

/** @type {(value: unknown, options?: unknown, depth?: number | null, colors?: boolean) => string} */
function inspect(value, options, depth, colors) {
  const given =
    typeof options === 'object' ? options : { showHidden: options ?? false, depth, colors };
  const defaults = { showHidden: false, colors: false, breakLength: Infinity };
  const { depth: deepest = 2 } = checkOptions('util.inspect', given, ['depth'], defaults);
  return show(value, [], deepest ?? Infinity);
}
inspect.custom = CUSTOM;

/** @param {unknown} value */
const plain = (value) => (typeof value === 'string' ? value : inspect(value));

/** @type {Record<string, (value: any) => string>} */
const DIRECTIVES = {
  s: plain,
  d: (value) => inspect(typeof value === 'bigint' ? value : Number(value)),
  i: (value) => inspect(parseInt(value)),
  f: (value) => inspect(parseFloat(value)),
  j: (value) => JSON.stringify(value),
  o: inspect,
  O: inspect,
  c: () => '',
};

/** @param {unknown[]} values */
function format(...values) {
  const [template, ...rest] = values;
  if (typeof template !== 'string' || rest.length === 0) return values.map(plain).join(' ');
  const filled = template.replace(/%([sdifjoOc%])/g, (whole, letter) => {
    if (letter === '%') return letter;
    return rest.length ? DIRECTIVES[letter](rest.shift()) : whole;
  });
  return [filled, ...rest.map(plain)].join(' ');
}

module.exports = { format, inspect };
