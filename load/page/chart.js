// Line charts. An axis has `ticks`, `share` (from a value to 0..1) and `label`.

const PLOT = {width: 550, height: 220, left: 54, right: 532, top: 18, bottom: 184};
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const canvas = document.getElementById('canvas').content.firstChild;

const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS(canvas.namespaceURI, tag), attributes, children);

const range = count => Array.from({length: count}, (_, index) => index);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find(factor => factor * power >= least);
}

function steppedAxis(high, step, label) {
  const ticks = range(Math.floor(high / step + 1e-9) + 1).map(index => index * step);
  return {ticks, label, share: value => value / high};
}

function linearAxis(values, label) {
  const most = Math.max(0, ...values) || 1, step = roundStep(most / 5);
  return steppedAxis(Math.ceil(most / step) * step, step, label);
}

function timeAxis(seconds) {
  const step = CLOCK_STEPS.find(step => step >= seconds / 8) ?? roundStep(seconds / 8);
  return steppedAxis(seconds, step, elapsed);
}

// It is logarithmic where a linear one would press the low values flat.
function latencyAxis(values) {
  const positive = values.filter(value => value > 0);
  const least = Math.min(...positive), most = Math.max(...positive);
  if (!(most > 30 * least)) return linearAxis(values, latency);
  const low = Math.floor(Math.log10(least)), high = Math.log10(roundStep(most));
  return {
    ticks: range(Math.floor(high) - low + 1).map(index => 10 ** (low + index)),
    label: latency,
    share: value => Math.max(0, (Math.log10(value) - low) / (high - low)),
  };
}

const across = (axis, value) => PLOT.left + axis.share(value) * (PLOT.right - PLOT.left);
const up = (axis, value) => PLOT.bottom - axis.share(value) * (PLOT.bottom - PLOT.top);
const upright = (x, name) => shape('line', {class: name, x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom});
const caption = (x, y, anchor, words) => shape('text', {x, y, 'text-anchor': anchor}, words);
const swatch = line => element('span', `key ${line.colour}`);

function drawAxes({x, y, xTitle}) {
  return [
    ...y.ticks.flatMap(tick => [
      shape('line', {class: 'grid', x1: PLOT.left, x2: PLOT.right, y1: up(y, tick), y2: up(y, tick)}),
      caption(PLOT.left - 7, up(y, tick) + 4, 'end', y.label(tick)),
    ]),
    ...x.ticks.map(tick => caption(across(x, tick), PLOT.bottom + 16, 'middle', x.label(tick))),
    caption((PLOT.left + PLOT.right) / 2, PLOT.height - 3, 'middle', xTitle),
  ];
}

// Each name is cut to the room before the next mark.
function drawMarks({x, marks = []}) {
  const LETTER_WIDTH = 6.5;
  return marks.flatMap(({at, name}, index) => {
    const from = across(x, at), to = marks[index + 1] ? across(x, marks[index + 1].at) : PLOT.width;
    const letters = [...name].slice(0, Math.max(0, (to - from) / LETTER_WIDTH)).join('');
    return [upright(from, 'edge'), caption(from, PLOT.top - 6, 'start', letters)];
  });
}

// A null breaks the line, and a value with no neighbour becomes a dot.
function drawLine({x, y, xs, dotted}, {values, colour, dashed}) {
  const has = index => values[index] != null;
  const places = range(xs.length).filter(has)
    .map(index => ({index, cx: across(x, xs[index]).toFixed(1), cy: up(y, values[index]).toFixed(1)}));
  const path = places.map(({index, cx, cy}) => `${has(index - 1) ? 'L' : 'M'}${cx} ${cy}`).join('');
  const dots = places.filter(({index}) => dotted || !(has(index - 1) || has(index + 1)));
  return shape('g', {class: colour}, shape('path', {d: path, class: dashed ? 'dashed' : ''}),
    dots.map(({cx, cy}) => shape('circle', {cx, cy, r: 2.5})));
}

function followPointer(figure, svg, {x, xs, lines, describeX, describeY}) {
  const tip = element('div', 'tip'), cursor = shape('g', {});
  svg.append(cursor);
  svg.addEventListener('pointermove', event => {
    const box = svg.getBoundingClientRect(), scale = box.width / PLOT.width;
    const distances = xs.map(value => Math.abs(across(x, value) * scale + box.left - event.clientX));
    const index = distances.indexOf(Math.min(...distances)), at = across(x, xs[index]);
    cursor.replaceChildren(upright(at, 'cursor'));
    tip.replaceChildren(element('b', '', describeX(xs[index])),
      ...lines.filter(line => line.values[index] != null).map(line =>
        element('div', '', swatch(line), `${line.name} ${describeY(line.values[index])}`)));
    figure.append(tip);
    tip.style.left = `${at * scale + (at > PLOT.width / 2 ? -tip.offsetWidth - 10 : 10)}px`;
  });
  svg.addEventListener('pointerleave', () => {
    tip.remove();
    cursor.replaceChildren();
  });
}

// Each of `lines` has a `name`, a `colour`, and in `values` one for each of `xs`.
function chart(title, plan) {
  const svg = fill(canvas.cloneNode(), {viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, 'aria-label': title},
    [drawAxes(plan), drawMarks(plan), plan.lines.map(line => drawLine(plan, line))]);
  const legend = plan.lines.map(line => element('span', '', swatch(line), line.name));
  const figure = element('figure', '', element('div', 'legend', legend), svg);
  followPointer(figure, svg, plan);
  return section(title, 'half', figure);
}

const valuesOf = lines => lines.flatMap(line => line.values).filter(value => value != null);

const latencyChart = (title, plan) =>
  chart(title, {...plan, y: latencyAxis(valuesOf(plan.lines)), describeY: latency});
