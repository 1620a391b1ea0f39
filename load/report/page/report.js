// The sections of the report. One that has nothing to say gives a false value.

// A seed may be too large for a double.
const keepDigits = (key, value, context) =>
  key === 'seed' && typeof value === 'number' ? context?.source ?? value : value;

const result = JSON.parse(document.getElementById('result').textContent, keepDigits);
const {settings = {}, machine = {}, phases = [], thresholds = [], stops = [], warnings = [], controls = []} = result;
const ops = phases.flatMap(phase =>
  Object.entries(phase.by_op).map(([name, op]) => ({...op, name, phase: phase.name})));

const judged = ({ops}) => ops.total - ops.skipped;
const notOk = figures => judged(figures) - figures.ops.ok;
// Null if there are no samples, or the result is too old to have that time.
const timeOf = ({latency_ms}, time, key) => latency_ms[time]?.count ? latency_ms[time][key] : null;
const someFailed = figures => figures.latency_ms.ok && figures.latency_ms.ok.count < figures.latency_ms.response.count;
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

// The whole run has a rate to be measured against only if every phase has one.
function pace() {
  const paced = phases.filter(phase => phase.rate.target).length;
  if (paced === 0) return 'closed loop';
  if (paced < phases.length) return 'paced and closed phases';
  return result.rate.target ? `of ${perSecond(result.rate.target)} asked` : 'paced';
}

function headlines() {
  const tile = (label, value, details, colour) => element('div', 'tile', element('span', 'faint', label),
    element('b', colour, value), details.filter(Boolean).map(detail => element('div', 'faint', detail)));
  const timeTile = key => tile(`Response ${key}`, latency(timeOf(result, 'response', key)),
    result.latency_ms.response.count === 0 ? ['no samples'] : [
      `service ${latency(timeOf(result, 'service', key))}`,
      someFailed(result) && `ok only ${latency(timeOf(result, 'ok', key))}`,
    ]);
  const {skipped} = result.ops, shortCount = count => count < 1e5 ? whole(count) : compact(count);
  return element('div', 'tiles',
    result.search && tile('Highest rate', result.max_rate ? perSecond(result.max_rate) : 'none',
      ['within thresholds'], result.max_rate ? 'green' : 'red'),
    tile('Ok rate', perSecond(result.rate.ok), [pace()]),
    tile('Errors', judged(result) ? percent(notOk(result) / judged(result)) : NONE,
      [`${shortCount(notOk(result))} of ${shortCount(judged(result))} ops`,
        skipped > 0 && element('span', 'amber', `${shortCount(skipped)} more skipped`)],
      notOk(result) ? 'red' : ''),
    ['p50', 'p99', 'p99.9', 'max'].map(timeTile));
}

function findings() {
  const finding = (label, words) => element('p', '', label, ' ', words);
  const lines = [
    ...thresholds.map(({met, threshold, values}) => finding(verdict(met), `${threshold}: ${values}`)),
    ...stops.map(({fails, phase, text}) =>
      finding(element('b', fails ? 'red' : 'amber', 'stopped'), `${phase}: ${text}`)),
    ...controls.map(({at_s, phase, control, value}) => finding(element('b', 'blue', 'changed'),
      `${phase}: ${control} set to ${brief(value)} at ${elapsed(at_s)}`)),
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
    marks: [
      ...phases.filter(phase => phases.length > 1 && !phase.background)
        .map(phase => ({at: phase.start_s ?? 0, name: phase.name})),
      ...controls.map(({at_s, control, value}) => ({at: at_s, name: `${control} ${compact(value)}`})),
    ].sort((a, b) => a.at - b.at),
  };
  const times = [['p50', 'teal'], ['p90', 'blue'], ['p99', 'amber'], ['max', 'grey']].map(([name, colour]) => ({
    name, colour, dashed: name === 'max',
    values: points.map(point => point.ok + point.failed ? point[`${name}_ms`] : null),
  }));
  const rates = [['ok', 'blue'], ['failed', 'red']].map(([name, colour]) =>
    ({name, colour, values: points.map((point, index) => point[name] / span(index))}));
  const level = key => points.map(point => point[key] ?? null), has = key => points.some(point => point[key]);
  if (has('target_rate')) rates.push({name: 'asked for', colour: 'grey', dashed: true, values: level('target_rate')});
  const users = [{name: 'users', colour: 'violet', values: level('users')}];
  return [
    latencyChart('Response time', {...plan, lines: times}),
    chart('Rate', {...plan, lines: rates, describeY: perSecond,
      y: linearAxis(valuesOf(rates), rate => `${compact(rate)}/s`)}),
    has('users') && chart('Users', {...plan, lines: users, describeY: brief, y: linearAxis(valuesOf(users), compact)}),
  ];
}

// The [least value, count] of all ops' buckets, in order. There are 128 a doubling.
const bucketsOf = time => ops.filter(op => !op.parallel).flatMap(op => op.histograms_ns?.[time]?.buckets ?? []).sort((a, b) => a[0] - b[0]);
const bucketWidth = (least, perDoubling) => Math.max(1, 2 ** Math.floor(Math.log2(least)) / perDoubling);

// As in the tables, a bucket stands for its top. In milliseconds.
const bucketTop = (time, least) => Math.min(result.latency_ms[time].max, (least + bucketWidth(least, 128) - 1) / 1e6);

// Gives a function from a share of the ops to milliseconds.
function quantilesOf(time) {
  const buckets = bucketsOf(time);
  return share => {
    let left = Math.max(1, Math.ceil(share * result.latency_ms[time].count - 1e-6));
    const least = buckets.find(([, more]) => (left -= more) <= 0)?.[0];
    return least === undefined ? null : bucketTop(time, least);
  };
}

// Along the axis, each step adds a nine.
function spectrum() {
  const STEPS = 20, {count} = result.latency_ms.response;
  if (!count) return null;
  const nines = Math.max(1, Math.ceil(Math.log10(count) - 0.2));
  const xs = range(nines * STEPS + 1).map(step => step / STEPS);
  const label = at => `${+(100 - 100 / 10 ** at).toFixed(Math.ceil(at))}%`;
  const line = (time, colour, dashed, name = time) =>
    ({name, colour, dashed, values: xs.map(at => 1 - 10 ** -at).map(quantilesOf(time))});
  return latencyChart('Percentile spectrum', {
    xs, x: steppedAxis(nines, Math.ceil(nines / 7), label), xTitle: 'percentile', describeX: label,
    lines: [line('response', 'blue'), line('service', 'violet', true),
      ...someFailed(result) && result.ops.ok ? [line('ok', 'green', false, 'ok only')] : []],
  });
}

// The mean of the highest `count` samples in ascending buckets. `meanOf` gives that of the highest
// share of one bucket.
function meanOfHighest(buckets, count, meanOf) {
  let left = count, total = 0;
  for (const bucket of [...buckets].reverse()) {
    const taken = Math.min(left, bucket[1]);
    if (taken > 0) total += taken * meanOf(bucket, taken / bucket[1]);
    left -= taken;
  }
  return total / count;
}

// Server-Timing is kept in 8 buckets a doubling, and the mean of the bucket that p99 lies in can be
// well below p99. The fine histogram tells how much slower that bucket's slowest responses were.
function slowestResponse() {
  const coarse = new Map(), fine = bucketsOf('response');
  for (const [least, count, sum] of ops.flatMap(op => op.server_timing_ns?.buckets ?? [])) {
    const [, countSoFar, sumSoFar] = coarse.get(least) ?? [least, 0, 0];
    coarse.set(least, [least, countSoFar + count, sumSoFar + sum]);
  }
  const buckets = [...coarse.values()].sort((a, b) => a[0] - b[0]);
  return meanOfHighest(buckets, result.server_timing.responses / 100, ([least, count, sum], share) => {
    const within = fine.filter(([value]) => value >= least && value < least + bucketWidth(least, 8));
    const samples = within.reduce((total, [, more]) => total + more, 0);
    return samples ? meanOfHighest(within, share * samples, ([value]) => bucketTop('response', value))
      : sum / count / 1e6;
  });
}

function serverTiming() {
  if (!result.server_timing) return null;
  const {responses, typical, slowest} = result.server_timing;
  const part = (group, name) => Object.hasOwn(group.parts_ms, name) ? group.parts_ms[name] : 0;
  const rows = Object.keys({...typical.parts_ms, ...slowest.parts_ms})
    .map(name => ({name, usual: part(typical, name), slow: part(slowest, name), colour: 'amber'}))
    .sort((a, b) => b.slow - a.slow);
  rows.unshift({name: 'whole response', usual: typical.response_ms, slow: slowestResponse(), colour: 'grey'});
  const longest = Math.max(...rows.map(row => row.slow)) || 1;
  const bar = row => {
    const node = element('span', `bar ${row.colour}`);
    node.style.width = `calc((100% - 5.5em) * ${row.slow / longest})`;
    return [node, latency(row.slow)];
  };
  return section('Where the time of the slow requests went', 'half bars',
    table([['Part', row => row.name, 'text'], ['Typical', row => latency(row.usual)],
      ['Slowest 1%', bar, 'text']], rows),
    note(`Means from the Server-Timing of ${whole(responses)} responses` +
      (responses < result.attempts.total ? `, of ${whole(result.attempts.total)} attempts. ` : '. ') +
      'Typical is the middle half. Parts may overlap, and include responses up to 12.5% faster.'));
}

// An older result does not say which trials confirm. They begin where a rate is tried again.
function trialsOf({trials}) {
  const again = trials.findIndex(({rate}, index) => trials.slice(0, index).some(earlier => earlier.rate === rate));
  return trials.map((trial, index) => ({confirmation: again >= 0 && index >= again, ...trial}));
}

// A trial has zeroes for times if none of its ops ended.
const trialTime = (trial, key) => trial.p99_ms > 0 ? trial[`${key}_ms`] : null;

function search() {
  if (!result.search?.trials.length) return [];
  const trials = trialsOf(result.search);
  const sorted = [...trials].sort((a, b) => a.rate - b.rate), xs = sorted.map(trial => trial.rate);
  const times = (key, confirmation) =>
    sorted.map(trial => trial.confirmation === confirmation ? trialTime(trial, key) : null);
  const lines = [['p50', 'teal'], ['p90', 'blue'], ['p99', 'amber']].map(([name, colour]) =>
    ({name, colour, values: times(name, false)}));
  const confirms = trials.some(trial => trial.confirmation);
  if (confirms) lines.push({name: 'p99, confirmation', colour: 'violet', rings: true, values: times('p99', true)});
  const remark = words => element('div', 'faint', words);
  return [
    latencyChart('Response time against rate', {
      xs, lines, dotted: true, x: linearAxis(xs, rate => `${compact(rate)}/s`),
      xTitle: 'rate asked for', describeX: perSecond,
      marks: result.max_rate ? [{at: result.max_rate, name: 'highest rate'}] : [],
    }),
    section('Trials of the search', 'half cards', table([
      ['Asked', trial => perSecond(trial.rate)], ['Ok', trial => perSecond(trial.ok_rate)],
      ['Errors', trial => percent(trial.error_rate)], ['p50', trial => latency(trialTime(trial, 'p50'))],
      ['p99', trial => latency(trialTime(trial, 'p99'))],
      ['Verdict', trial => [verdict(trial.met), trial.kept_up === false && remark('fell behind'),
        trial.confirmation && remark('confirmation')]],
    ], trials), confirms && note('A confirmation tries a rate again, for twice as long.')),
  ];
}

function figureTable(title, names, rows) {
  const count = (heading, countOf) => rows.some(countOf) ? [[heading, row => whole(countOf(row))]] : [];
  return rows.length > 0 && section(title, 'cards', table([
    ...names, ['Ok', row => whole(row.ops.ok)], ['Failed', row => whole(row.ops.failed)],
    ...count('Skipped', row => row.ops.skipped), ...count('Cut off', row => row.ops.cut_off),
    ...count('Unsent', row => row.ops.unsent), ...count('Resent', row => row.connections.stale),
    ['Attempts', row => whole(row.attempts.total)], ['Ok rate', row => perSecond(row.rate.ok)],
    ...['p50', 'p90', 'p99', 'p99.9', 'max'].map(key => [key, row => latency(timeOf(row, 'response', key))]),
    ...rows.some(someFailed) ? ['p50', 'p99'].map(key => [`Ok ${key}`, row => latency(timeOf(row, 'ok', key))]) : [],
  ], rows));
}

const phaseTable = () => figureTable('Phases', [
  ['Phase', phase => phase.name + (phase.background ? ' (background)' : ''), 'text'],
  ['Duration', phase => elapsed(phase.duration_s)],
  ['Asked', phase => phase.rate.target ? perSecond(phase.rate.target) : NONE],
], phases);

const opTable = () =>
  figureTable('Ops', [['Op', op => op.name + (op.parallel ? ' (parallel)' : ''), 'text'],
    ['Phase', op => op.phase, 'text']], ops);

const STATISTICS = ['mean', 'p50', 'p90', 'p99', 'max'];

function timingTable() {
  const rows = Object.keys(result.latency_ms).filter(time => result.latency_ms[time].count > 0);
  return rows.length > 0 && section('Times', 'cards', table([
    ['Time', time => time.replace('_', ' '), 'text'], ['Samples', time => whole(result.latency_ms[time].count)],
    ...STATISTICS.map(key => [key, time => latency(timeOf(result, time, key))]),
  ], rows));
}

function cacheTable() {
  const rowsOf = (source, figures) => Object.entries(figures.cache_latency_ms ?? {}).map(([outcome, times]) =>
    ({source, outcome, share: times.count / (figures.ops.ok + figures.ops.failed), ...times}));
  const sources = ops.length > 1 ? ops.filter(op => op.cache_latency_ms) : [];
  const rows = [...rowsOf('all ops', result), ...sources.flatMap(op => rowsOf(`${op.name} in ${op.phase}`, op))];
  return rows.length > 0 && section('Response time by Cache-Status', 'cards', table([
    ['Outcome', row => row.outcome, 'text'], ...sources.length ? [['Of', row => row.source, 'text']] : [],
    ['Responses', row => whole(row.count)], ['Share', row => percent(row.share)],
    ...STATISTICS.map(key => [key, row => latency(row[key])]),
  ], rows));
}

function stanzaTable() {
  const rows = phases.filter(phase => phase.stanzas?.total > 0).flatMap(phase => {
    const journeys = Object.entries(phase.by_journey ?? {});
    return [...journeys.length === 1 ? [] : [['all', phase]], ...journeys]
      .map(([name, {stanzas, latency_ms}]) => ({name, phase: phase.name, stanzas, latency_ms}));
  });
  return rows.length > 0 && section('Stanzas', 'cards', table([
    ['Journey', row => row.name, 'text'], ['In phase', row => row.phase, 'text'],
    ...[['Stanzas', 'total'], ['Succeeded', 'ok'], ['With a failure', 'failed'], ['Unfinished', 'cut_off']]
      .map(([heading, key]) => [heading, row => whole(row.stanzas[key])]),
    ...STATISTICS.map(key => [key, row => latency(timeOf(row, 'stanza', key))]),
  ], rows));
}

function streamTable() {
  const rows = ops.filter(op => op.events);
  const times = (heading, time) => ['p50', 'p99'].map(key => [`${heading} ${key}`, op => latency(timeOf(op, time, key))]);
  return rows.length > 0 && section('Streams', 'cards', table([
    ['Op', op => op.name, 'text'], ['Phase', op => op.phase, 'text'],
    ['Streams', op => whole(op.events.streams)], ['Events', op => whole(op.events.total)],
    ['Event rate', op => perSecond(op.events.rate)],
    ['Within a stream', op => op.events.stream_rate ? perSecond(op.events.stream_rate) : NONE],
    ...times('First event', 'first_event'), ...times('Gap', 'event_gap'),
  ], rows));
}

function measureTable() {
  const amount = number => number.toLocaleString('en',
    {maximumSignificantDigits: 6, notation: Math.abs(number) < 1e15 ? 'standard' : 'scientific'});
  const rows = Object.entries(result.measures ?? {}).flatMap(([name, all]) => {
    const sources = ops.filter(op => Object.hasOwn(op.measures ?? {}, name));
    return [...sources.length > 1 ? [{name, source: 'all ops', ...all}] : [],
      ...sources.map(op => ({name, source: `${op.name} in ${op.phase}`, ...op.measures[name]}))];
  });
  return rows.length > 0 && section('Measures', 'cards', table([
    ['Measure', row => row.name, 'text'], ['From', row => row.source, 'text'], ['Values', row => whole(row.count)],
    ...['min', ...STATISTICS, 'sum'].map(key => [key, row => amount(row[key])]),
  ], rows));
}

function errors() {
  const rows = Object.entries(result.errors).sort((a, b) => b[1] - a[1]);
  const causes = name => (result.causes ?? []).filter(cause => cause.class === name)
    .map(cause => element('div', '', cause.text, cause.detail && `: ${cause.detail}`));
  const where = name => [...new Set(ops.filter(op => op.errors[name]).map(op => op.name))].join(', ');
  return rows.length > 0 && section('Errors', 'cards', table([
    ['Class', ([name]) => name, 'text'], ['Attempts', ([, count]) => whole(count)],
    ['Share', ([, count]) => percent(count / result.attempts.total)],
    ['Ops', ([name]) => where(name), 'text'],
    ...result.causes?.length ? [['Cause', ([name]) => causes(name), 'text long']] : [],
  ], rows));
}

function failureSamples() {
  const rows = ops.flatMap(op => (op.failure_samples ?? []).map(sample => ({...sample, op})));
  return rows.length > 0 && section('Samples of the failures', 'cards', table([
    ['Op', ({op}) => op.name, 'text'], ['Phase', ({op}) => op.phase, 'text'],
    ['Class', sample => sample.class, 'text'], ['Times', ({count}) => whole(count)],
    ['What happened', ({check, detail}) => [check && element('div', 'faint', check), detail], 'text long'],
  ], rows), note('A few of each op and class are kept, so these need not add up to the errors.'));
}

function slowestTraces() {
  const rows = ops.flatMap(op => (op.slowest_traces ?? []).map(trace => ({...trace, op})))
    .sort((a, b) => b.service_ms - a.service_ms).slice(0, 20);
  return rows.length > 0 && section('Slowest traces', 'cards', table([
    ['Trace id', trace => trace.trace_id, 'text'], ['Op', ({op}) => op.name, 'text'], ['Phase', ({op}) => op.phase, 'text'],
    ['Service time', trace => latency(trace.service_ms)], ['Status', trace => String(trace.status || 'none')],
    ['Sampled', trace => trace.sampled ? 'yes' : 'no', 'text'],
  ], rows));
}

function replayedLog() {
  if (!result.replay) return false;
  const {lines, left_out: reasons, methods_left_out: methods, statuses} = result.replay;
  const changed = row => row.logged !== row.replayed;
  const rows = Object.entries(statuses).flatMap(([group, pairs]) => pairs.map(pair => ({...pair, group})))
    .sort((a, b) => changed(b) - changed(a) || b.count - a.count);
  const list = counts => Object.entries(counts).filter(([, count]) => count > 0)
    .map(([name, count]) => `${name.replaceAll('_', ' ')} ${whole(count)}`).join(', ');
  return section('Statuses beside the log', 'cards', table([
    ['Op', row => row.group, 'text'], ['Logged', row => String(row.logged ?? 'none')],
    ['Replayed', row => String(row.replayed ?? 'none')], ['Requests', row => whole(row.count)],
    ['Changed', row => changed(row) ? 'yes' : 'no', 'text'],
  ], rows), note(`Lines read: ${whole(lines)}. Left out: ${list(reasons) || 'none'}.`
    + (list(methods) && ` Methods left out: ${list(methods)}.`)));
}

function skippedOps() {
  const rows = ops.filter(op => op.ops.skipped > 0);
  const reasons = op => op.skip_reasons?.map(({detail, count}) => element('div', '', `${detail} (${whole(count)})`));
  return rows.length > 0 && section('Skipped ops', 'cards', table([
    ['Op', op => op.name, 'text'], ['Phase', op => op.phase, 'text'],
    ['Skipped', op => whole(op.ops.skipped)], ['Share', op => percent(op.ops.skipped / op.ops.total)],
    ...rows.some(reasons) ? [['Why', reasons, 'text long']] : [],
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

const {workload, ...otherSettings} = settings;

fill(document.querySelector('main'), {}, [
  heading(), headlines(), findings(), search(), timeCharts(), spectrum(), serverTiming(),
  phaseTable(), stanzaTable(), opTable(), streamTable(), timingTable(), cacheTable(), measureTable(), errors(),
  failureSamples(), replayedLog(), skippedOps(), slowestTraces(),
  workload && section('Workload', '', element('pre', '', workload)),
  listing('Settings', otherSettings), listing('Generator', machine),
]);
drawCharts();
addEventListener('resize', drawCharts);
matchMedia('print').addEventListener('change', drawCharts);
