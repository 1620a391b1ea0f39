// The report of a sweep: how latency, rate and errors change from one run to the next.

const {sweep: swept, runs} = JSON.parse(document.getElementById('result').textContent);
const {settings = {}, machine = {}, started_at: startedAt} = runs[0].result;

const judged = ({ops}) => ops.total - ops.skipped;
const errorShare = figures => judged(figures) ? 1 - figures.ops.ok / judged(figures) : null;
const timeOf = (figures, key) => figures?.latency_ms.response.count ? figures.latency_ms.response[key] : null;
const missed = ({result}) => result.thresholds.filter(threshold => !threshold.met);

// A value such as 500, 2.5k or 1M; or else NaN.
function numberOf(value) {
  const [, digits, unit] = /^(\d+(?:\.\d+)?)([kKMG]?)$/.exec(value) ?? [];
  return digits * {'': 1, k: 1e3, K: 1e3, M: 1e6, G: 1e9}[unit];
}

// Numbers are drawn to scale, in their order. Other values are evenly spaced, in the order given.
function layOut() {
  const plan = {dotted: true, xTitle: swept};
  if (runs.every(run => Number.isFinite(numberOf(run.value)))) {
    const points = [...runs].sort((a, b) => numberOf(a.value) - numberOf(b.value));
    const xs = points.map(run => numberOf(run.value));
    return [points, {...plan, xs, x: linearAxis(xs, compact), describeX: x => `${swept} ${compact(x)}`}];
  }
  const xs = range(runs.length), label = index => [...runs[index].value].slice(0, 16).join('');
  return [runs, {...plan, xs, x: {ticks: xs, label, share: index => (index + 0.5) / runs.length},
    describeX: index => `${swept} ${runs[index].value}`}];
}

const [points, plan] = layOut();
const line = (name, colour, value, dashed) => ({name, colour, dashed, values: points.map(run => value(run.result))});

function heading() {
  const subject = [settings.method, settings.url].filter(Boolean).join(' ');
  const failing = runs.filter(run => missed(run).length).length;
  const started = startedAt.replace('T', ' ').replace(/(\.\d+)?Z/, ' UTC');
  document.title = `${subject} – weft load`;
  return element('header', '',
    element('h1', '', element('bdi', '', subject || 'Load test'),
      runs.some(run => run.result.thresholds.length) && element('span', `badge ${failing ? 'red' : 'green'}`,
        failing ? `thresholds missed in ${failing} of ${runs.length} runs` : 'thresholds met')),
    note(['weft load', `a sweep of ${swept}`, started, settings.protocol, machine.host].filter(Boolean).join(' · ')));
}

// The slowest ops, as many as there are colours for.
function opLines() {
  const colours = ['blue', 'teal', 'amber', 'violet', 'red', 'green'], lines = new Map();
  points.forEach(({result: {phases}}, index) => phases.forEach(phase => Object.entries(phase.by_op).forEach(([op, figures]) => {
    const name = phases.length > 1 ? `${phase.name}.${op}` : op;
    if (!lines.has(name)) lines.set(name, {name, values: points.map(() => null)});
    lines.get(name).values[index] = timeOf(figures, 'p99');
  })));
  return [...lines.values()].sort((a, b) => Math.max(...b.values) - Math.max(...a.values))
    .slice(0, colours.length).map((each, index) => ({...each, colour: colours[index]}));
}

function curves() {
  const times = [['p50', 'teal'], ['p90', 'blue'], ['p99', 'violet']]
    .map(([key, colour]) => line(key, colour, result => timeOf(result, key)));
  const rates = [line('ok', 'green', result => result.rate.ok), line('asked for', 'grey', result => result.rate.target, true),
    line('highest', 'blue', result => result.max_rate)].filter(each => valuesOf([each]).length);
  const errors = [line('errors', 'red', errorShare)], byOp = opLines();
  return [
    latencyChart(`Response time against ${swept}`, {...plan, lines: times}),
    chart('Rate', {...plan, lines: rates, describeY: perSecond, y: linearAxis(valuesOf(rates), rate => `${compact(rate)}/s`)}),
    byOp.length > 1 && latencyChart('p99 by op', {...plan, lines: byOp}),
    valuesOf(errors).some(Boolean) &&
      chart('Errors', {...plan, lines: errors, describeY: percent, y: linearAxis(valuesOf(errors), percent)}),
  ];
}

function verdict(run) {
  const {outcome, thresholds} = run.result;
  if (missed(run).length) return element('b', 'red', 'missed');
  if (outcome !== 'completed') return element('b', outcome === 'failed' ? 'red' : 'amber', outcome);
  return thresholds.length ? element('b', 'green', 'met') : outcome;
}

const runTable = () => section('Runs', 'cards', table([
  [swept, run => run.value, 'text'], ['Ops', run => whole(run.result.ops.total)],
  ['Ok', run => perSecond(run.result.rate.ok)],
  ['Errors', run => judged(run.result) ? percent(errorShare(run.result)) : NONE],
  ...['p50', 'p90', 'p99', 'p99.9', 'max'].map(key => [key, run => latency(timeOf(run.result, key))]),
  ['Verdict', verdict, 'text'],
], runs));

function findings() {
  const rows = runs.flatMap(run => [
    ...missed(run).map(({threshold, values}) => ['red', 'Missed', `${threshold}: ${values}`]),
    ...run.result.stops.map(({fails, text}) => [fails ? 'red' : 'amber', 'Stopped', text]),
    ...Object.entries(run.result.errors).map(([name, count]) => ['red', 'Error', `${name} (${whole(count)})`]),
    ...run.result.warnings.map(({text}) => ['amber', 'Warning', text]),
  ].map(([colour, kind, text]) => ({value: run.value, colour, kind, text})));
  return rows.length > 0 && section('Findings', 'cards', table([
    [swept, row => row.value, 'text'], ['Kind', row => element('b', row.colour, row.kind), 'text'],
    ['Detail', row => row.text, 'text long'],
  ], rows));
}

fill(document.querySelector('main'), {}, [
  heading(), curves(), runTable(), findings(),
  settings.workload && section('Workload', '', element('pre', '', settings.workload)),
]);
drawCharts();
addEventListener('resize', drawCharts);
matchMedia('print').addEventListener('change', drawCharts);
