// Line charts. An axis has `ticks`, `share` (from a value to 0..1) and `label`.

// A chart is drawn at the width that it has, so that its text is of one size on any screen.
const PLOT = {height: 224, left: 56, rightMargin: 22, top: 18, bottom: 184};
const LETTER_WIDTH = 7;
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

const across = (axis, value) => PLOT.left + axis.share(value) * axis.length;
const up = (axis, value) => PLOT.bottom - axis.share(value) * (PLOT.bottom - PLOT.top);
const upright = (x, name) => shape('line', {class: name, x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom});
const caption = (x, y, anchor, words) => shape('text', {x, y, 'text-anchor': anchor}, words);
const swatch = line => element('span', `key ${line.colour} ${line.rings ? 'ring' : ''}`);

// Every second, third or further tick, if not all labels have room.
function spacedTicks(x) {
  const room = LETTER_WIDTH * (1 + Math.max(...x.ticks.map(tick => x.label(tick).length)));
  const stride = Math.ceil(room / (across(x, x.ticks[1]) - across(x, x.ticks[0]))) || 1;
  return x.ticks.filter((_, index) => index % stride === 0);
}

function drawAxes({x, y, xTitle}) {
  return [
    ...y.ticks.flatMap(tick => [
      shape('line', {class: 'grid', x1: PLOT.left, x2: PLOT.left + x.length, y1: up(y, tick), y2: up(y, tick)}),
      caption(PLOT.left - 7, up(y, tick) + 4, 'end', y.label(tick)),
    ]),
    ...spacedTicks(x).map(tick => caption(across(x, tick), PLOT.bottom + 19, 'middle', x.label(tick))),
    caption(PLOT.left + x.length / 2, PLOT.height - 3, 'middle', xTitle),
  ];
}

// Each name is cut to the room before the next mark. A lone mark's may stand to its left instead.
function drawMarks({x, marks = []}) {
  return marks.flatMap(({at, name}, index) => {
    const from = across(x, at), letters = [...name];
    const to = marks[index + 1] ? across(x, marks[index + 1].at) : PLOT.left + x.length + PLOT.rightMargin;
    const room = Math.max(0, Math.floor((to - from) / LETTER_WIDTH));
    const cut = room < 3 ? '' : `${letters.slice(0, room - 1).join('')}…`;
    const [anchor, words] = letters.length <= room ? ['start', name]
      : marks.length === 1 && letters.length * LETTER_WIDTH < from ? ['end', name] : ['start', cut];
    return [upright(from, 'edge'), caption(from, PLOT.top - 6, anchor, words)];
  });
}

// A null breaks the line, and a value with no neighbour becomes a dot. A dotted line has a dot for
// every value, and no breaks.
function drawLine({x, y, xs, dotted}, {values, colour, dashed, rings}) {
  const has = index => values[index] != null;
  const places = range(xs.length).filter(has)
    .map(index => ({index, cx: across(x, xs[index]).toFixed(1), cy: up(y, values[index]).toFixed(1)}));
  if (rings)
    return shape('g', {class: colour}, places.map(({cx, cy}) => shape('circle', {class: 'ring', cx, cy, r: 5})));
  const path = places.map(({index, cx, cy}, nth) =>
    `${has(index - 1) || (dotted && nth > 0) ? 'L' : 'M'}${cx} ${cy}`).join('');
  const dots = places.filter(({index}) => dotted || !(has(index - 1) || has(index + 1)));
  return shape('g', {class: colour}, shape('path', {d: path, class: dashed ? 'dashed' : ''}),
    dots.map(({cx, cy}) => shape('circle', {cx, cy, r: 2.5})));
}

// A finger leaves as soon as it is lifted, so its tip stays until the next touch.
function followPointer(figure, svg, {x, xs, lines, describeX, describeY}) {
  const tip = element('div', 'tip'), cursor = shape('g', {});
  svg.append(cursor);
  svg.onpointerdown = svg.onpointermove = event => {
    const box = svg.getBoundingClientRect();
    const distances = xs.map(value => Math.abs(across(x, value) + box.left - event.clientX));
    const least = Math.min(...distances), nearest = range(xs.length).filter(index => distances[index] === least);
    const at = across(x, xs[nearest[0]]);
    cursor.replaceChildren(upright(at, 'cursor'));
    tip.replaceChildren(element('b', '', describeX(xs[nearest[0]])),
      ...nearest.flatMap(index => lines.filter(line => line.values[index] != null).map(line =>
        element('div', '', swatch(line), `${line.name} ${describeY(line.values[index])}`))));
    figure.append(tip);
    const left = at > box.width / 2 ? at - tip.offsetWidth - 10 : at + 10;
    tip.style.left = `${Math.max(0, Math.min(left, box.width - tip.offsetWidth))}px`;
  };
  svg.onpointerleave = ({pointerType}) => {
    if (pointerType === 'touch') return;
    tip.remove();
    cursor.replaceChildren();
  };
}

const chartDrawers = [];

// For when the charts are in the page, and whenever its width changes.
const drawCharts = () => chartDrawers.forEach(draw => draw());

// Each of `lines` has a `name`, a `colour`, and in `values` one for each of `xs`.
function chart(title, plan) {
  if (valuesOf(plan.lines).length === 0) return section(title, 'half', note('No samples.'));
  const legend = element('div', 'legend', plan.lines.map(line => element('span', '', swatch(line), line.name)));
  const figure = element('figure', '');
  chartDrawers.push(() => {
    const width = Math.max(200, figure.clientWidth);
    const sized = {...plan, x: {...plan.x, length: width - PLOT.left - PLOT.rightMargin}};
    const svg = fill(canvas.cloneNode(), {viewBox: `0 0 ${width} ${PLOT.height}`, 'aria-label': title},
      [drawAxes(sized), drawMarks(sized), plan.lines.map(line => drawLine(sized, line))]);
    figure.replaceChildren(legend, svg);
    followPointer(figure, svg, sized);
  });
  return section(title, 'half', figure);
}

const valuesOf = lines => lines.flatMap(line => line.values).filter(value => value != null);

const latencyChart = (title, plan) =>
  chart(title, {...plan, y: latencyAxis(valuesOf(plan.lines)), describeY: latency});
