'use strict';
// `util`. Values are printed much as Node prints them, but always on one line.

const { checkFunction } = require('./errors');

const DEEPEST = 2;

/** @type {(value: any, parents: unknown[]) => string} */
function show(value, parents) {
  if (typeof value === 'string')
    return `'${JSON.stringify(value).slice(1, -1).replaceAll('\\"', '"')}'`;
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function')
    return `[Function${value.name ? `: ${value.name}` : ' (anonymous)'}]`;
  if (typeof value !== 'object' || value === null)
    return Object.is(value, -0) ? '-0' : String(value);
  const custom = value[Symbol.for('nodejs.util.inspect.custom')];
  if (typeof custom === 'function') return String(custom.call(value));
  if (value instanceof RegExp) return String(value);
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';
  if (value instanceof Error) {
    const frames = String(value.stack ?? '').split('\n');
    return [
      String(value),
      ...frames.filter((line) => line && !/js-host:|\(native\)/.test(line)),
    ].join('\n');
  }
  if (parents.includes(value)) return '[Circular]';
  const name = value.constructor?.name ?? 'Object';
  if (parents.length > DEEPEST) return `[${name}]`;

  /** @param {unknown} item */
  const inner = (item) => show(item, [...parents, value]);
  /** @type {(open: string, items: string[], close: string) => string} */
  const list = (open, items, close) =>
    items.length ? `${open} ${items.join(', ')} ${close}` : open + close;
  if (Array.isArray(value)) return list('[', Array.from(value, inner), ']');
  if (value instanceof Set) return list(`Set(${value.size}) {`, [...value].map(inner), '}');
  if (value instanceof Map) {
    return list(
      `Map(${value.size}) {`,
      [...value].map((pair) => pair.map(inner).join(' => ')),
      '}',
    );
  }
  const fields = Object.entries(value).map(
    ([key, item]) => `${/^[a-z_]\w*$/i.test(key) ? key : inner(key)}: ${inner(item)}`,
  );
  return list(name === 'Object' ? '{' : `${name} {`, fields, '}');
}

/** @type {(value: unknown, options?: unknown) => string} */
function inspect(value, options) {
  require('./missing').checkOptions('util.inspect', options);
  return show(value, []);
}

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
};

/** @param {unknown[]} values */
function format(...values) {
  const [template, ...rest] = values;
  if (typeof template !== 'string' || rest.length === 0) return values.map(plain).join(' ');
  const filled = template.replace(/%([sdifjoO%])/g, (whole, letter) => {
    if (letter === '%') return letter;
    return rest.length ? DIRECTIVES[letter](rest.shift()) : whole;
  });
  return [filled, ...rest.map(plain)].join(' ');
}

/** @type {(child: Function, parent: Function) => void} */
function inherits(child, parent) {
  checkFunction(parent, 'superCtor');
  Object.setPrototypeOf(checkFunction(child, 'ctor').prototype, parent.prototype);
  Object.defineProperty(child, 'super_', { value: parent, writable: true, configurable: true });
}

/** @param {Listener} original */
function promisify(original) {
  /** @type {(this: unknown, ...args: unknown[]) => Promise<unknown>} */
  const promisified = function (...args) {
    return new Promise((resolve, reject) => {
      /** @type {Listener} */
      const callback = (error, value) => (error ? reject(error) : resolve(value));
      Reflect.apply(original, this, [...args, callback]);
    });
  };
  return Reflect.get(checkFunction(original, 'original'), promisify.custom) ?? promisified;
}
promisify.custom = Symbol.for('nodejs.util.promisify.custom');

module.exports = { format, inherits, inspect, promisify };
