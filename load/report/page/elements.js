// Elements and numbers. A string only ever becomes a text node, so none is taken for markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(child => child || child === 0));
  return node;
}

const element = (tag, classes, ...children) =>
  fill(document.createElement(tag), classes ? {class: classes} : {}, children);

const section = (title, classes, ...children) =>
  element('section', classes, element('h2', '', title), ...children);

const note = words => element('p', 'faint', words);

// A column is [heading, a function from a row to its cell, and 'text' unless it holds numbers].
function table(columns, rows) {
  const line = (tag, cell) => element('tr', '', columns.map(column =>
    fill(element(tag, column[2]), {'data-heading': column[0]}, [cell(column)])));
  return element('div', 'scroll', element('table', '',
    element('thead', '', line('th', ([heading]) => heading)),
    element('tbody', '', rows.map(row => line('td', ([, cell]) => cell(row))))));
}

const NONE = '–';
const whole = number => Math.round(number).toLocaleString('en');
const brief = number => number >= 1000 ? whole(number) : String(+number.toPrecision(3));
const compact = number =>
  number.toLocaleString('en', {notation: 'compact', maximumSignificantDigits: 4}).replace('K', 'k');
const perSecond = rate => `${brief(rate)}/s`;
const percent = share => share < 1 && share >= 0.9995 ? '>99.9%' : `${brief(100 * share)}%`;

function latency(ms) {
  if (ms == null) return NONE;
  if (ms >= 1000) return `${brief(ms / 1000)} s`;
  if (ms > 0 && ms < 0.001) return '<1 µs';
  return ms >= 1 || ms === 0 ? `${brief(ms)} ms` : `${brief(ms * 1000)} µs`;
}

function elapsed(seconds) {
  if (seconds < 120) return `${brief(seconds)} s`;
  const all = Math.round(seconds);
  return [[Math.floor(all / 3600), 'h'], [Math.floor(all / 60) % 60, 'm'], [all % 60, 's']]
    .filter(([count]) => count).map(part => part.join('')).join(' ');
}
