// The sections of the report. One that has nothing to say gives a false value.

// A seed may be too large for a double.
const keepDigits = (key, value, context) =>
  key === 'seed' && typeof value === 'number' ? context?.source ?? value : value;

const result = JSON.parse(document.getElementById('result').textContent, keepDigits);
const {settings = {}, machine = {}, phases = [], thresholds = [], stops = [], warnings = []} = result;
const ops = phases.flatMap(phase =>
  Object.entries(phase.by_op).map(([name, op]) => ({...op, name, phase: phase.name})));

const notOk = ({ops}) => ops.total - ops.skipped - ops.ok;
const errorRate = figures => notOk(figures) / (figures.ops.total - figures.ops.skipped || 1);
const responseTime = (figures, key) =>
  figures.latency_ms.response.count ? latency(figures.latency_ms.response[key]) : '–';
const verdict = met => element('b', met ? 'green' : 'red', met ? 'met' : 'missed');

function heading() {
  const colours = {completed: 'green', failed: 'red'};
  const missed = thresholds.filter(threshold => !threshold.met).length;
  const subject = [settings.method, settings.url].filter(Boolean).join(' ');
  const started = result.started_at?.replace('T', ' ').replace(/(\.\d+)?Z/, ' UTC');
  const source = result.parts?.length > 1 ? `${result.parts.length} results merged` : machine.host;
  if (subject) document.title = `${subject} – weft load`;
  return element('header', '',
    element('h1', '', element('bdi', '', subject || 'Load test'),
      element('span', `badge ${colours[result.outcome] ?? 'amber'}`, result.outcome),
      thresholds.length > 0 && element('span', `badge ${missed ? 'red' : 'green'}`,
        missed ? `${missed} of ${thresholds.length} thresholds missed` : 'thresholds met')),
    note(['weft load', started, elapsed(result.duration_s), settings.protocol, source]
      .filter(Boolean).join(' · ')));
}

function headlines() {
  const tile = (label, value, detail, colour) => element('div', 'tile',
    element('span', 'faint', label), element('b', colour, value), element('span', 'faint', detail));
  const {rate, latency_ms: {service}} = result;
  return element('div', 'tiles',
    result.search && tile('Highest rate', result.max_rate ? perSecond(result.max_rate) : 'none',
      'within thresholds', result.max_rate ? 'green' : 'red'),
    tile('Ok rate', perSecond(rate.ok), rate.target ? `of ${perSecond(rate.target)} asked` : 'closed loop'),
    tile('Errors', percent(errorRate(result)), `${compact(notOk(result))} of ${compact(result.ops.total)} ops`,
      notOk(result) ? 'red' : ''),
    ['p50', 'p99', 'p99.9', 'max'].map(key =>
      tile(`Response ${key}`, responseTime(result, key), `service ${latency(service[key])}`)));
}

function findings() {
  const finding = (label, words) => element('p', '', label, ' ', words);
  const lines = [
    ...thresholds.map(({met, threshold, values}) => finding(verdict(met), `${threshold}: ${values}`)),
    ...stops.map(({fails, phase, text}) =>
      finding(element('b', fails ? 'red' : 'amber', 'stopped'), `${phase}: ${text}`)),
    ...warnings.map(({code, text}) => finding(element('b', 'amber', code), text)),
  ];
  return lines.length > 0 && section('Thresholds and warnings', '', lines);
}

function timeCharts() {
  const {interval_s: interval, points: all = []} = result.series ?? {};
  // The last interval is often a sliver, whose rate would be noise.
  const span = index => Math.min(interval, result.duration_s - index * interval);
  const points = all.filter((_, index) => span(index) > (index ? interval / 4 : 0));
  if (points.length === 0) return [];
  const plan = {
    xs: points.map((_, index) => index * interval + span(index) / 2),
    x: timeAxis(result.duration_s),
    xTitle: 'time since the start',
    describeX: at => `from ${elapsed(Math.floor(at / interval) * interval)}`,
    marks: phases.length < 2 ? [] : phases.filter(phase => !phase.background)
      .map(phase => ({at: phase.start_s ?? 0, name: phase.name})).sort((a, b) => a.at - b.at),
  };
  const times = [['p50', 'teal'], ['p90', 'blue'], ['p99', 'amber'], ['max', 'grey']].map(([name, colour]) => ({
    name, colour, dashed: name === 'max',
    values: points.map(point => point.ok + point.failed ? point[`${name}_ms`] : null),
  }));
  const rates = [['ok', 'blue'], ['failed', 'red']].map(([name, colour]) =>
    ({name, colour, values: points.map((point, index) => point[name] / span(index))}));
  return [
    latencyChart('Response time', {...plan, lines: times}),
    chart('Rate', {...plan, lines: rates, describeY: perSecond,
      y: linearAxis(valuesOf(rates), rate => `${compact(rate)}/s`)}),
  ];
}

// Gives a function from a share of the ops to milliseconds. As in the tables, that is the top of a
// bucket, of which there are 128 a doubling.
function quantilesOf(time) {
  const buckets = ops.flatMap(op => op.histograms_ns?.[time].buckets ?? []).sort((a, b) => a[0] - b[0]);
  const {count, max} = result.latency_ms[time];
  return share => {
    let left = Math.max(1, Math.ceil(share * count - 1e-6));
    const least = buckets.find(([, more]) => (left -= more) <= 0)?.[0];
    if (least === undefined) return null;
    return Math.min(max, (least + Math.max(1, 2 ** (Math.floor(Math.log2(least)) - 7)) - 1) / 1e6);
  };
}

// Along the axis, each step adds a nine.
function spectrum() {
  const STEPS = 20, {count} = result.latency_ms.response;
  if (!count) return null;
  const nines = Math.max(1, Math.ceil(Math.log10(count) - 0.2));
  const xs = range(nines * STEPS + 1).map(step => step / STEPS);
  const label = at => `${+(100 - 100 / 10 ** at).toFixed(Math.ceil(at))}%`;
  const line = (name, colour, dashed) =>
    ({name, colour, dashed, values: xs.map(at => 1 - 10 ** -at).map(quantilesOf(name))});
  return latencyChart('Percentile spectrum', {
    xs, x: steppedAxis(nines, Math.ceil(nines / 7), label), xTitle: 'percentile', describeX: label,
    lines: [line('response', 'blue'), line('service', 'violet', true)],
  });
}

function serverTiming() {
  if (!result.server_timing) return null;
  const {responses, typical, slowest} = result.server_timing;
  const part = (group, name) => Object.hasOwn(group.parts_ms, name) ? group.parts_ms[name] : 0;
  const rows = Object.keys({...typical.parts_ms, ...slowest.parts_ms})
    .map(name => ({name, usual: part(typical, name), slow: part(slowest, name), colour: 'amber'}))
    .sort((a, b) => b.slow - a.slow);
  rows.unshift({name: 'whole response', usual: typical.response_ms, slow: slowest.response_ms, colour: 'grey'});
  const longest = Math.max(...rows.map(row => row.slow)) || 1;
  const bar = row => {
    const node = element('span', `bar ${row.colour}`);
    node.style.width = `${65 * row.slow / longest}%`;
    return [node, latency(row.slow)];
  };
  return section('Where the time of the slow requests went', 'half bars',
    table([['Part', row => row.name, 'text'], ['Typical', row => latency(row.usual)],
      ['Slowest 1%', bar, 'text']], rows),
    note(`Means from the Server-Timing of ${whole(responses)} responses. ` +
      'Typical is the middle half. Parts may overlap.'));
}

function search() {
  const trials = result.search?.trials ?? [];
  if (trials.length === 0) return [];
  const sorted = [...trials].sort((a, b) => a.rate - b.rate), xs = sorted.map(trial => trial.rate);
  const lines = [['p50', 'teal'], ['p90', 'blue'], ['p99', 'amber']].map(([name, colour]) =>
    ({name, colour, values: sorted.map(trial => trial[`${name}_ms`])}));
  return [
    latencyChart('Response time against rate', {
      xs, lines, dotted: true, x: linearAxis(xs, rate => `${compact(rate)}/s`),
      xTitle: 'rate asked for', describeX: perSecond,
      marks: result.max_rate ? [{at: result.max_rate, name: 'highest rate'}] : [],
    }),
    section('Trials of the search', 'half', table([
      ['Asked', trial => perSecond(trial.rate)], ['Ok', trial => perSecond(trial.ok_rate)],
      ['Errors', trial => percent(trial.error_rate)], ['p50', trial => latency(trial.p50_ms)],
      ['p99', trial => latency(trial.p99_ms)], ['Thresholds', trial => verdict(trial.met)],
    ], trials)),
  ];
}

function figureTable(title, names, rows) {
  const count = (heading, key) =>
    rows.some(row => row.ops[key]) ? [[heading, row => whole(row.ops[key])]] : [];
  return rows.length > 0 && section(title, '', table([
    ...names, ['Ok', row => whole(row.ops.ok)], ['Failed', row => whole(row.ops.failed)],
    ...count('Skipped', 'skipped'), ...count('Cut off', 'cut_off'), ...count('Unsent', 'unsent'),
    ['Attempts', row => whole(row.attempts.total)], ['Ok rate', row => perSecond(row.rate.ok)],
    ...['p50', 'p90', 'p99', 'p99.9', 'max'].map(key => [key, row => responseTime(row, key)]),
  ], rows));
}

const phaseTable = () => figureTable('Phases', [
  ['Phase', phase => phase.name + (phase.background ? ' (background)' : ''), 'text'],
  ['Duration', phase => elapsed(phase.duration_s)],
  ['Asked', phase => phase.rate.target ? perSecond(phase.rate.target) : '–'],
], phases);

const opTable = () =>
  figureTable('Ops', [['Op', op => op.name, 'text'], ['Phase', op => op.phase, 'text']], ops);

function errors() {
  const rows = Object.entries(result.errors).sort((a, b) => b[1] - a[1]);
  const causes = name => (result.causes ?? []).filter(cause => cause.class === name)
    .map(cause => element('div', '', cause.text, cause.detail && `: ${cause.detail}`));
  const where = name => [...new Set(ops.filter(op => op.errors[name]).map(op => op.name))].join(', ');
  return rows.length > 0 && section('Errors', '', table([
    ['Class', ([name]) => name, 'text'], ['Attempts', ([, count]) => whole(count)],
    ['Share', ([, count]) => percent(count / result.attempts.total)],
    ['Ops', ([name]) => where(name), 'text'],
    ...result.causes?.length ? [['Cause', ([name]) => causes(name), 'text']] : [],
  ], rows));
}

// Nested members become rows named as in phases.0.rate.
function flatten(value, path) {
  if (value === null) return [];
  if (typeof value !== 'object') return [[path.join('.'), String(value)]];
  return Object.entries(value).flatMap(([key, member]) => flatten(member, [...path, key]));
}

const listing = (title, members) => section(title, 'half',
  table([['Name', row => row[0], 'text'], ['Value', row => row[1], 'text']], flatten(members, [])));

fill(document.querySelector('main'), {}, [
  heading(), headlines(), findings(), search(), timeCharts(), spectrum(), serverTiming(),
  phaseTable(), opTable(), errors(), listing('Settings', settings), listing('Generator', machine),
]);
