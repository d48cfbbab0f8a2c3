/* global document */
import { createElement, formatCompact } from './common.js';

export const WINDOW_MS = 60_000;
const [WIDTH, HEIGHT] = [350, 132];
const [LEFT, TOP, BOTTOM] = [36, 8, 112];

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {string} colorClass a CSS class that sets the colour
 * @property {{ offsetMs: number, rate: number }[]} points oldest first; `offsetMs` is 0 for now
 */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function createSvgElement(tag, attributes, ...children) {
  const created = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, `${value}`);
  created.append(...children);
  return created;
}

/**
 * Returns an axis maximum of at least `maxRate`, such that it and its half are round numbers.
 * @param {number} maxRate
 */
function getAxisMaximum(maxRate) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(maxRate, 2)));
  return magnitude * ([2, 3, 4, 6, 8].find((step) => step * magnitude >= maxRate) ?? 10);
}

/** @param {number} axisMax */
function createAxes(axisMax) {
  const gridLines = [0, 0.5, 1].flatMap((fraction) => {
    const y = BOTTOM - fraction * (BOTTOM - TOP);
    return [
      createSvgElement('line', { class: 'grid', x1: LEFT, x2: WIDTH, y1: y, y2: y }),
      createSvgElement('text', { x: LEFT - 6, y: y + 4, 'text-anchor': 'end' },
        formatCompact(fraction * axisMax)),
    ];
  });
  return [
    ...gridLines,
    createSvgElement('text', { x: LEFT, y: HEIGHT - 4 }, `${WINDOW_MS / 1000}s ago`),
    createSvgElement('text', { x: WIDTH, y: HEIGHT - 4, 'text-anchor': 'end' }, 'now'),
  ];
}

/**
 * @param {Series} series
 * @param {number} axisMax
 */
function createCurve({ colorClass, points }, axisMax) {
  if (points.length === 0) return [];
  const xs = points.map(({ offsetMs }) => WIDTH + (offsetMs / WINDOW_MS) * (WIDTH - LEFT));
  const line = points.map(({ rate }, i) =>
    `${xs[i]},${BOTTOM - (rate / axisMax) * (BOTTOM - TOP)}`);
  const area = [`${xs[0]},${BOTTOM}`, ...line, `${xs.at(-1)},${BOTTOM}`];
  return [
    createSvgElement('polygon', { class: `area ${colorClass}`, points: area.join(' ') }),
    createSvgElement('polyline', { class: `curve ${colorClass}`, points: line.join(' ') }),
  ];
}

/**
 * Replaces every child of `card` except its heading.
 * @param {HTMLElement} card
 * @param {Series[]} allSeries
 */
export function drawChart(card, allSeries) {
  const rates = allSeries.flatMap(({ points }) => points.map(({ rate }) => rate));
  const axisMax = getAxisMaximum(Math.max(0, ...rates));
  const legend = allSeries.map(({ name, colorClass, points }) => {
    const latest = points.at(-1);
    const value = latest ? formatCompact(Math.round(latest.rate)) : '–';
    return createElement('li', colorClass, name, createElement('b', '', value));
  });
  card.replaceChildren(
    card.children[0],
    createSvgElement('svg', { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, 'aria-hidden': 'true' },
      ...createAxes(axisMax),
      ...allSeries.flatMap((series) => createCurve(series, axisMax)).reverse()),
    createElement('ul', 'legend', ...legend),
  );
}
