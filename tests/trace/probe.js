// Added to a trace's page by page.rs: presses the keys in #presses, and reports what each leaves.
// `find:TEXT`, `click:SELECTOR` and `dark` stand for those actions.

/** @param {string} selector */
const textOf = (selector) => document.querySelector(selector)?.textContent ?? '';

/** The name of the lane in which a box is really drawn. @param {Element} box */
function laneOf(box) {
  const { top, bottom } = box.getBoundingClientRect();
  const lane = [...document.querySelectorAll('#lanes div')].find((label) => {
    const edges = label.getBoundingClientRect();
    return edges.top <= top && bottom <= edges.bottom;
  });
  return lane?.firstChild?.textContent;
}

/** The red, green and blue of a colour as it is painted, from 0 to 1, and its opacity. @param {string} colour */
function channels(colour) {
  const numbers = (colour.match(/[\d.]+/g) ?? []).map(Number);
  return [
    ...numbers.slice(0, 3).map((it) => (colour.startsWith('rgb') ? it / 255 : it)),
    numbers[3] ?? 1,
  ];
}

/** As WCAG defines it. @param {string} colour */
function luminance(colour) {
  const linear = channels(colour).map((it) =>
    it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
}

/** @param {Element} element @returns {string} */
function backgroundOf(element) {
  const box = element.closest('.step')?.querySelector('rect');
  const colour = box ? getComputedStyle(box).fill : getComputedStyle(element).backgroundColor;
  return channels(colour)[3] === 1 || !element.parentElement
    ? colour
    : backgroundOf(element.parentElement);
}

/** Whether it has text of its own that falls short of WCAG's 4.5 to 1. @param {Element} element */
function isFaint(element) {
  const hasText = [...element.childNodes].some((it) => it instanceof Text && it.data.trim());
  if (!hasText || !element.checkVisibility()) return false;
  const { fill, color, opacity } = getComputedStyle(element);
  const pair = [element instanceof SVGElement ? fill : color, backgroundOf(element)].map(luminance);
  return opacity !== '1' || (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05) < 4.5;
}

/** @param {Element} element */
function isOffScreen(element) {
  const { left, right } = element.getBoundingClientRect();
  return left < 0 || right > document.documentElement.clientWidth;
}

function isLineVisible() {
  const [line, pane] = ['[aria-current]', '#lines'].map((it) =>
    document.querySelector(it)?.getBoundingClientRect(),
  );
  return line && pane && line.bottom > pane.top && line.top < pane.bottom;
}

/** @type {(selector: string, test: (element: Element) => boolean) => string[]} */
const failing = (selector, test) =>
  [...document.querySelectorAll(selector)].filter(test).map((it) => it.outerHTML.slice(0, 80));

function look() {
  return {
    hash: location.hash,
    slowest: textOf('#slowest'),
    end: textOf('#end'),
    why: textOf('#why'),
    line: textOf('[aria-current]'),
    isLineVisible: isLineVisible(),
    faint: failing('body *', isFaint),
    offScreen: failing('button, input, section, h1, p', isOffScreen),
    selected: textOf('.selected .name'),
    summary: textOf('#summary'),
    running: textOf('#running'),
    waiting: textOf('#waiting'),
    output: textOf('#output'),
    matches: textOf('#matches'),
    width: document.querySelector('.step rect')?.getBoundingClientRect().width,
    lanes: [...document.querySelectorAll('.step rect')].map(laneOf),
    links: document.querySelectorAll('.link').length,
    markup: document.getElementById('bold') !== null,
  };
}

const views = [look()];
for (const key of JSON.parse(textOf('#presses'))) {
  const [verb, text] = key.split(':');
  const box = /** @type {HTMLInputElement} */ (document.getElementById('search'));
  if (verb === 'find') Object.assign(box, { value: text }).dispatchEvent(new Event('input'));
  else if (verb === 'dark') document.documentElement.style.colorScheme = 'dark';
  else if (verb === 'click') /** @type {HTMLElement} */ (document.querySelector(text)).click();
  else
    (verb === 'Enter' ? box : document.body).dispatchEvent(
      new KeyboardEvent('keydown', { key, bubbles: true }),
    );
  views.push(look());
}
parent.postMessage(views, '*');
