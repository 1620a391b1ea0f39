"use strict";
// Polls /metrics and /requests. Whatever they say enters the page as text, never as markup.

const PERIOD_MS = 1000, PATIENCE_MS = 5000;
const WINDOW = 5;  // polls over which rates and quantiles are taken
const TREND = 60;  // polls that a trend line shows
const MOST_REQUESTS = 50;
const NONE = "–";

const byId = id => document.getElementById(id);
const scrapes = [];  // the oldest first
const trends = new Map();
let token = "";

// Gives a map from each metric's name to a map of its series.
function parseMetrics(text) {
  const metrics = new Map();
  for (const [, name, key = "", value] of text.matchAll(/^(\w+)(?:\{([^\n]*)\})? (\S+)$/gm)) {
    const labels = {};
    for (const [, label, quoted] of key.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g))
      labels[label] = quoted.replace(/\\(.)/g, (_, letter) => letter === "n" ? "\n" : letter);
    if (!metrics.has(name))
      metrics.set(name, new Map());
    metrics.get(name).set(key, {key, labels, value: Number(value)});
  }
  return metrics;
}

function series(name, wanted = {}) {
  return [...scrapes.at(-1).metrics.get(name)?.values() ?? []].filter(
    ({labels}) => Object.entries(wanted).every(([label, value]) => labels[label] === value));
}

// The same series, as their growth a second. A counter that fell has begun again.
function rates(name, wanted) {
  const first = scrapes[0], seconds = (scrapes.at(-1).atMs - first.atMs) / 1000;
  return series(name, wanted).map(({key, labels, value}) => {
    const before = first.metrics.get(name)?.get(key)?.value ?? 0;
    return {labels, value: seconds && (value < before ? value : value - before) / seconds};
  });
}

const sum = list => list.reduce((total, {value}) => total + value, 0);
const valuesOf = (name, label) => [...new Set(series(name).map(({labels}) => labels[label]))];

// Interpolates within a bucket, as Prometheus does.
function latency(share, wanted) {
  const counts = new Map();
  for (const {labels, value} of rates("weft_request_duration_seconds_bucket", wanted)) {
    const bound = labels.le === "+Inf" ? Infinity : Number(labels.le);
    counts.set(bound, (counts.get(bound) ?? 0) + value);
  }
  const rank = share * counts.get(Infinity);
  let lower = 0, below = 0;
  for (const [upper, count] of rank ? [...counts].sort(([a], [b]) => a - b) : []) {
    if (count >= rank)
      return upper === Infinity ? "> " + duration(lower)
        : duration(lower + (upper - lower) * (rank - below) / (count - below));
    [lower, below] = [upper, count];
  }
  return NONE;
}

const amount = value => value.toLocaleString("en", {maximumFractionDigits: value < 100 ? 1 : 0});

function duration(seconds) {
  if (seconds === null)
    return NONE;
  return seconds >= 1 ? `${amount(seconds)} s`
    : seconds >= 1e-3 ? `${amount(seconds * 1e3)} ms` : `${amount(seconds * 1e6)} µs`;
}

function element(tag, children, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const coloured = (className, text) => element("span", [text], {className});

function fillTable(id, headings, rows) {
  const row = (tag, cells) => element("tr", cells.map(cell => element(tag, [cell ?? NONE])));
  byId(id).replaceChildren(...rows.length ? [row("th", headings), ...rows.map(cells => row("td", cells))]
                                          : [row("th", ["None."])]);
}

// Adds a value to the trend of that name, and draws it.
function trend(name, value) {
  const values = [...trends.get(name) ?? [], value].slice(-TREND), top = Math.max(...values) || 1;
  if (scrapes.length > 1)
    trends.set(name, values);
  const [svg, line] = ["svg", "polyline"].map(
    tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
  line.setAttribute("points", values.map((y, x) => `${x * 150 / TREND},${21 - 20 * y / top}`).join(" "));
  svg.append(line);
  return svg;
}

function showTiles() {
  byId("tiles").replaceChildren(...Object.entries({
    "Requests/s": amount(sum(rates("weft_requests_total"))),
    "Errors/s": amount(sum(rates("weft_request_errors_total"))),
    "p99 latency": latency(0.99),
    "In flight": amount(sum(series("weft_requests_in_flight"))),
    "Connections": amount(sum(series("weft_connections_open"))),
    "Memory": `${amount(sum(series("process_resident_memory_bytes")) / 2 ** 20)} MiB`,
  }).map(([name, value]) => element("div", [coloured("faint", name), element("b", [value])])));
}

function routeRow(route) {
  const answers = rates("weft_requests_total", {route});
  const errors = rates("weft_request_errors_total", {route}).filter(({value}) => value)
    .map(({labels, value}) => `${labels.error} ${amount(value)}`).join(", ");
  return [route, amount(sum(answers)), trend(route, sum(answers)), latency(0.5, {route}),
          latency(0.99, {route}), amount(sum(series("weft_requests_in_flight", {route}))),
          amount(sum(answers.filter(({labels}) => labels.code >= 500))),
          errors ? coloured("red", errors) : NONE];
}

function serverRow({labels: {upstream, server}, value}) {
  const attempts = result => amount(sum(rates("weft_upstream_attempts_total", {upstream, server, result})));
  return [upstream, server, value ? coloured("green", "up") : coloured("red", "down"),
          attempts("success"), attempts("failure")];
}

function workerRow(worker) {
  const rate = name => sum(rates(name, {worker}));
  const busy = Math.min(rate("weft_sched_busy_seconds_total"), 1);
  return [worker, element("meter", [], {value: busy}), `${amount(100 * busy)}%`,
          amount(rate("weft_sched_switches_total")), amount(rate("weft_sched_steals_total"))];
}

function waitsIn(scope) {
  const own = scope.waits_for ? [`${scope.name}: ${scope.waits_for}, ${duration(scope.waited_s)}`] : [];
  return own.concat(scope.children.flatMap(waitsIn));
}

function requestRow(request) {
  const onclick = () => ask(`requests/${request.id}`, "DELETE").catch(showTrouble);
  return [request.route, `${request.method} ${request.host ?? ""}${request.path ?? ""}`, request.client,
          duration(request.age_s), duration(request.deadline_left_s), waitsIn(request.scope).join("; "),
          element("button", ["Cancel"], {onclick})];
}

function show({total, complete, requests}) {
  const build = series("weft_build_info")[0]?.labels, oldest = requests.slice(0, MOST_REQUESTS);
  byId("build").textContent = build ? `${build.version}, ${build.io}` : "";
  showTiles();
  fillTable("routes", ["Route", "Requests/s", "Last minute", "p50", "p99", "In flight", "5xx/s", "Errors/s"],
            valuesOf("weft_requests_in_flight", "route").map(routeRow));
  fillTable("servers", ["Upstream", "Server", "Health", "Successes/s", "Failures/s"],
            series("weft_upstream_server_up").map(serverRow));
  fillTable("workers", ["Worker", "Load", "", "Switches/s", "Steals/s"],
            valuesOf("weft_sched_busy_seconds_total", "worker").map(workerRow));
  fillTable("requests", ["Route", "Request", "Client", "Age", "Deadline in", "Waits for", ""],
            oldest.map(requestRow));
  byId("shown").textContent = total > oldest.length ? `the oldest ${oldest.length} of ${amount(total)}` : "";
  showState(complete ? "green" : "red", complete ? "live" : "a worker does not answer");
  byId("view").hidden = false;
  byId("login").hidden = true;
}

function showState(colour, textContent) {
  Object.assign(byId("state"), {className: `badge ${colour}`, textContent});
}

function showTrouble(error) {
  showState("red", error.message);
}

async function ask(path, method = "GET") {
  const reply = await fetch(path, {method, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS),
                                   headers: token ? {Authorization: `Bearer ${token}`} : {}});
  if (reply.status === 401) {
    byId("login").hidden = false;
    throw new Error(token ? "wrong token" : "needs the token");
  }
  if (!reply.ok)
    throw new Error(await reply.text());
  return reply;
}

async function poll() {
  try {
    const listing = await (await ask("requests")).json();
    const metrics = parseMetrics(await (await ask("metrics")).text());
    if (scrapes.push({metrics, atMs: performance.now()}) > WINDOW + 1)
      scrapes.shift();
    show(listing);
  } catch (error) {
    showTrouble(error);
  }
  setTimeout(poll, PERIOD_MS);
}

byId("login").onsubmit = event => {
  event.preventDefault();
  token = byId("token").value.trim();
};
poll();
