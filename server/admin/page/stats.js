// Turns the answers of /stats into rates and quantiles.

const WINDOW_S = 5;

// Calls `see` with the name, labels and value of each series, and of each bucket of a histogram.
function forEachNumber(series, see) {
  for (const [name, labels, value] of series) {
    if (typeof value === "number") see(name, labels, value);
    else for (const bound in value) see(name, {...labels, bound}, value[bound]);
  }
}

function append(map, key, item) {
  if (!map.get(key)?.push(item)) map.set(key, [item]);
}

// What one process has said of itself. After a restart the page begins another.
class Stats {
  #series = new Map();  // by name
  #counters = null;     // at the last poll
  #intervals = [];      // between polls, the oldest first: {seconds, growth}

  add(reply) {
    const counters = new Map(), growth = new Map();
    this.#series = new Map();
    forEachNumber(reply.series, (name, labels, value) => {
      append(this.#series, name, {labels, value});
      if (!name.endsWith("_total") && !labels.bound) return;
      // A counter that fell has begun again, as when a reload brings back a route.
      const key = name + JSON.stringify(labels), before = this.#counters?.get(key) ?? 0;
      if (value !== before) append(growth, name, {labels, value: value < before ? value : value - before});
      counters.set(key, value);
    });
    if (this.#counters) this.#intervals.push({seconds: reply.clock_s - this.reply.clock_s, growth});
    while (this.seconds - this.#intervals[0]?.seconds > WINDOW_S - 0.5) this.#intervals.shift();
    this.#counters = counters;
    this.reply = reply;
  }

  // So that no rate is a mean over a time in which the page heard nothing.
  forgetRates() {
    this.#counters = null;
    this.#intervals = [];
  }

  // The time that the rates cover: 0 until there have been two polls.
  get seconds() {
    return this.#intervals.reduce((total, {seconds}) => total + seconds, 0);
  }

  series(name) {
    return this.#series.get(name) ?? [];
  }

  // Parts that add up to the counter's growth a second.
  rates(name) {
    const seconds = this.seconds;
    return this.#intervals.flatMap(({growth}) => growth.get(name) ?? [])
      .map(({labels, value}) => ({labels, value: value / seconds}));
  }

  // Of rates of a histogram: the seconds, interpolated within a bucket, and whether they lie above
  // the last bound. Null if there are no samples.
  quantile(share, rates) {
    const buckets = [...groupBy(rates, labels => Number(labels.bound))].sort(([a], [b]) => a - b);
    const {schema, last_bound} = this.reply;
    let rank = share * sum(rates);
    for (const [bound, parts] of buckets) {
      const count = sum(parts), isAbove = bound > last_bound;
      if (rank <= count)
        return {seconds: 2 ** ((isAbove ? last_bound : bound - 1 + rank / count) / 2 ** schema), isAbove};
      rank -= count;
    }
    return null;
  }
}

const sum = (series = []) => series.reduce((total, {value}) => total + value, 0);
const having = (series = [], test) => series.filter(({labels}) => test(labels));

function groupBy(series, keyOf) {
  const groups = new Map();
  for (const one of series) append(groups, keyOf(one.labels), one);
  return groups;
}
