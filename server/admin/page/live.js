// Polls the admin port, and shows the figures and what has happened to the process.

const PERIOD_MS = 1000, STALE_MS = 3000, PATIENCE_MS = 10000;
const TREND_S = 60, MOST_EVENTS = 3;

let token = "", stats = new Stats(), listing = null;
let trends = new Map();  // by route: {atS, rate} for each poll

// A rate is unknown, not zero, until there have been two polls.
const rate = value => stats.seconds ? amount(value) : NONE;
const redIf = value => value > 0 ? "red" : "";
const is5xx = ({code}) => code >= 500;

function latency(share, rates = []) {
  const found = stats.quantile(share, rates);
  return found ? (found.isAbove ? "> " : "") + duration(found.seconds) : NONE;
}

function showTiles() {
  const failed = sum(stats.rates("weft_requests_failed_total"));
  const tiles = [
    ["Requests/s", rate(sum(stats.rates("weft_requests_total")))],
    ["Errors/s", rate(failed), redIf(failed)],
    ["p99 latency", latency(0.99, stats.rates("weft_request_duration_seconds"))],
    ["In flight", amount(sum(stats.series("weft_requests_in_flight")))],
    ["Connections", amount(sum(stats.series("weft_connections_open")))],
    ["Memory", `${amount(sum(stats.series("process_resident_memory_bytes")) / 2 ** 20)} MiB`],
  ];
  tiles.forEach(([name, value, colour], index) => {
    const tile = byId("tiles").children[index] ?? byId("tiles").appendChild(
      element("div", {}, element("span", {className: "faint"}, name), element("b")));
    setText(tile.lastChild, value, colour);
  });
}

// Where not all fit, the most urgent come first.
function showSome(table, items, words, urgency) {
  const found = matching(items, words);
  const shown = found.length > MOST_ROWS
    ? [...found].sort((a, b) => urgency(b) - urgency(a)).slice(0, MOST_ROWS) : found;
  table.show(shown);
  setText(byId(`${table.node.id}-shown`), countShown(shown.length, items.length));
}

function makeTrend() {
  const [svg, line] = ["svg", "polyline"].map(
    tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.append(line);
  return svg;
}

function drawTrend(svg, {key}) {
  const points = trends.get(key) ?? [], top = Math.max(0, ...points.map(({rate}) => rate)) || 1;
  svg.firstChild.setAttribute("points", points.map(({atS, rate}) =>
    `${120 * (1 - (stats.reply.clock_s - atS) / TREND_S)},${19 - 18 * rate / top}`).join(" "));
}

// Only routes that have had requests in that time have one.
function extendTrends() {
  const atS = stats.reply.clock_s, answers = groupBy(stats.rates("weft_requests_total"), ({route}) => route);
  trends = new Map([...new Set([...trends.keys(), ...answers.keys()])].map(route => [route,
    [...trends.get(route) ?? [], {atS, rate: sum(answers.get(route))}].filter(point => atS - point.atS <= TREND_S),
  ]).filter(([, points]) => points.some(({rate}) => rate > 0)));
}

const causesOf = errors => [...groupBy(errors, ({error}) => error)].sort(([a], [b]) => a.localeCompare(b))
  .map(([name, parts]) => `${name}\u00a0${amount(sum(parts))}`).join(", ") || NONE;

const routeTable = new Table("routes", [
  {heading: "Route", kind: "name", text: ({key}) => key},
  {heading: "Last minute", kind: "trend", make: makeTrend, draw: drawTrend},
  {heading: "Requests/s", text: ({answers}) => rate(sum(answers))},
  {heading: "p50", text: ({times}) => latency(0.5, times)},
  {heading: "p99", text: ({times}) => latency(0.99, times)},
  {heading: "In flight", text: ({inFlight}) => amount(inFlight)},
  {heading: "5xx/s", text: ({answers}) => rate(sum(having(answers, is5xx)))},
  {heading: "Errors/s", text: ({failed}) => rate(failed), colour: ({failed}) => redIf(failed)},
  {heading: "Causes", kind: "causes", text: ({errors}) => causesOf(errors), colour: ({errors}) => redIf(errors.length)},
]);

function showRoutes() {
  const [answers, times, failed, errors] = [
    "weft_requests_total", "weft_request_duration_seconds", "weft_requests_failed_total", "weft_request_errors_total",
  ].map(name => groupBy(stats.rates(name), ({route}) => route));
  const routes = stats.series("weft_requests_in_flight").map(({labels: {route: key}, value}) => ({
    key, inFlight: value, answers: answers.get(key), times: times.get(key), failed: sum(failed.get(key)),
    errors: errors.get(key) ?? [],
  }));
  showSome(routeTable, routes, ({key}) => [key],
           route => route.failed ? 2 : route.answers || route.inFlight ? 1 : 0);
}

const ofOutcomes = (series, ...wanted) => sum(having(series, ({outcome}) => wanted.includes(outcome)));

// The share of the look-ups that had no request of their own upstream.
function hitRate(answers) {
  const lookUps = sum(answers) - ofOutcomes(answers, "bypass");
  return lookUps > 0 ? `${amount(100 * ofOutcomes(answers, "hit", "stale", "collapsed") / lookUps)}%` : NONE;
}

const cacheTable = new Table("cache", [
  {heading: "Route", kind: "name", text: ({key}) => key},
  {heading: "Hit rate", text: ({answers}) => hitRate(answers)},
  ...[["Hits", "hit"], ["Stale", "stale"], ["Collapsed", "collapsed"], ["Revalidated", "revalidated"],
      ["Misses", "miss"], ["Bypassed", "bypass"]].map(([name, outcome]) =>
    ({heading: `${name}/s`, text: ({answers}) => rate(ofOutcomes(answers, outcome))})),
]);

function showCache() {
  const [bytes, capacity, entries] = ["bytes", "capacity_bytes", "entries"].map(
    name => sum(stats.series(`weft_cache_${name}`)));
  cacheTable.node.parentNode.hidden = capacity === 0;
  setText(byId("cache-store"), `${amount(bytes / 2 ** 20)} of ${amount(capacity / 2 ** 20)} MiB, ` +
    `${amount(entries)} ${entries === 1 ? "entry" : "entries"}, ` +
    `${rate(sum(stats.rates("weft_cache_evictions_total")))} evictions/s`);
  const [ever, answers] = [stats.series("weft_cache_requests_total"), stats.rates("weft_cache_requests_total")].map(
    series => groupBy(series, ({route}) => route));
  showSome(cacheTable, [...ever.keys()].map(key => ({key, answers: answers.get(key)})), ({key}) => [key],
           ({answers}) => answers ? 1 : 0);
}

const tcpTable = new Table("tcp", [
  {heading: "Listener", kind: "name", text: ({listener}) => listener},
  {heading: "Upstream", kind: "name", text: ({upstream}) => upstream || NONE},
  {heading: "Open", text: ({open}) => amount(open)},
  {heading: "New/s", text: ({connections}) => rate(sum(connections))},
  {heading: "KiB/s in", text: ({received}) => rate(sum(received) / 1024)},
  {heading: "KiB/s out", text: ({sent}) => rate(sum(sent) / 1024)},
  {heading: "Errors/s", text: ({errors}) => rate(sum(errors)), colour: ({errors}) => redIf(errors.length)},
  {heading: "Causes", kind: "causes", text: ({errors}) => causesOf(errors), colour: ({errors}) => redIf(errors.length)},
]);

function showTcp() {
  const keyOf = ({listener, upstream}) => `${listener}\n${upstream}`;
  const rates = ["connections", "received_bytes", "sent_bytes", "errors"].map(
    name => groupBy(stats.rates(`weft_tcp_${name}_total`), keyOf));
  const rows = stats.series("weft_tcp_connections_open").map(({labels, value}) => {
    const key = keyOf(labels), [connections, received, sent, errors] = rates.map(groups => groups.get(key) ?? []);
    return {key, ...labels, open: value, connections, received, sent, errors};
  });
  tcpTable.node.parentNode.hidden = rows.length === 0;
  showSome(tcpTable, rows, ({listener, upstream}) => [listener, upstream],
           ({errors, open}) => errors.length ? 2 : Math.sign(open));
}

// Without health checks a server stays in use until it is ejected, and the last one never is. So
// "up" takes evidence: checks that pass, or attempts that succeed.
function healthOf({isInUse, isDraining, inFlight, checks, successes, failures, attemptsEver, wasFailing}) {
  if (isDraining) return [inFlight ? "draining" : "drained", "amber"];
  const passes = sum(having(checks, ({result}) => result === "ok"));
  if (!isInUse) return [checks ? "down" : "ejected", "red"];
  if (failures) return successes ? ["some fail", "amber"] : ["failing", "red"];
  if (successes || passes) return ["up", "green"];
  if (checks) return ["failing", "red"];
  const ever = wanted => attemptsEver?.some(({labels}) => labels.result === wanted);
  return wasFailing || (ever("failure") && !ever("success")) ? ["failing", "red"] : ["unchecked", "faint"];
}

// The button does what it says, whatever has become of the server since it was drawn.
function makeDrainButton({upstream, server}) {
  const button = element("button");
  button.onclick = async event => {
    if (wasAimedElsewhere(button, event)) return toast("The rows have just moved, so nothing was changed.", "amber");
    const action = button.textContent.toLowerCase();
    try {
      await ask(`upstreams/${encodeURIComponent(upstream)}/servers/${encodeURIComponent(server)}/${action}`, "POST");
      toast(`${action === "drain" ? "Draining" : "Resumed"} ${server} of ${upstream}`);
    } catch (error) {
      toast(error.message, "red");
    }
  };
  return button;
}

function drawDrainButton(button, {upstream, server, isDraining}) {
  setText(button, isDraining ? "Resume" : "Drain");
  button.ariaLabel = `${button.textContent} ${server} of ${upstream}`;
}

const serverTable = new Table("servers", [
  {heading: "Upstream", kind: "name", text: ({upstream}) => upstream},
  {heading: "Server", kind: "name", text: ({server}) => server},
  {heading: "Health", kind: "word", text: ({health}) => health, colour: ({colour}) => colour},
  {heading: "In flight", text: ({inFlight}) => amount(inFlight)},
  {heading: "Successes/s", text: ({successes}) => rate(successes)},
  {heading: "Failures/s", text: ({failures}) => rate(failures), colour: ({failures}) => redIf(failures)},
  {heading: "", kind: "action", make: makeDrainButton, draw: drawDrainButton},
]);

let failing = new Set();  // the servers that were, when last shown

function showServers() {
  const keyOf = ({upstream, server}) => `${upstream}\n${server}`;
  const attempts = groupBy(stats.rates("weft_upstream_attempts_total"), keyOf);
  const attemptsEver = groupBy(stats.series("weft_upstream_attempts_total"), keyOf);
  const checks = groupBy(stats.series("weft_upstream_health_checks_total"), keyOf);
  const [draining, flights] = ["draining", "in_flight"].map(
    name => groupBy(stats.series(`weft_upstream_server_${name}`), keyOf));
  const servers = stats.series("weft_upstream_server_up").map(({labels, value}) => {
    const key = keyOf(labels);
    const [successes, failures] = ["success", "failure"].map(
      wanted => sum(having(attempts.get(key), ({result}) => result === wanted)));
    const isDraining = sum(draining.get(key)) > 0, inFlight = sum(flights.get(key));
    const [health, colour] = healthOf({isInUse: value > 0, isDraining, inFlight, checks: checks.get(key), successes, failures,
                                       attemptsEver: attemptsEver.get(key), wasFailing: failing.has(key)});
    return {key, ...labels, isDraining, inFlight, successes, failures, health, colour};
  });
  failing = new Set(servers.filter(({health}) => health === "failing").map(({key}) => key));
  showSome(serverTable, servers, ({upstream, server, health}) => [upstream, server, health],
           ({colour, successes}) => ({red: 3, amber: 2})[colour] ?? Math.sign(successes));
}

const workerTable = new Table("workers", [
  {heading: "Worker", kind: "word", text: ({key}) => key},
  {heading: "", kind: "trend", make: () => element("meter"), draw: (meter, {busy}) => meter.value = busy},
  {heading: "Load", text: ({busy}) => stats.seconds ? `${amount(100 * busy)}%` : NONE},
  {heading: "Switches/s", text: ({switches}) => rate(switches)},
  {heading: "Steals/s", text: ({steals}) => rate(steals)},
]);

function showWorkers() {
  const [busy, switches, steals] = ["busy_seconds", "switches", "steals"].map(
    name => groupBy(stats.rates(`weft_sched_${name}_total`), ({worker}) => worker));
  workerTable.show([...Array(stats.reply.workers).keys()].map(String).map(key => ({
    key, busy: Math.min(sum(busy.get(key)), 1), switches: sum(switches.get(key)), steals: sum(steals.get(key)),
  })));
}

const timeAgo = seconds => new Date(Date.now() - 1000 * seconds).toLocaleString(
  [], {timeStyle: "medium", dateStyle: seconds > 12 * 3600 ? "medium" : undefined});

function addEvent(agoS, text, colour) {
  const line = element("li");
  setText(line, `${timeAgo(agoS)}  ${text}`, colour);
  byId("events").prepend(line);
  byId("events").children[MOST_EVENTS]?.remove();
}

const startOf = ({series}) => series.find(([name]) => name === "process_start_time_seconds")[2];
const uptimeOf = reply => Math.max(0, reply.time_s - startOf(reply));

let reloadsSeen = 0;

// It is not awaited, because /components waits for worker 0, which may be stuck.
async function noteReloads() {
  const reloads = sum(stats.series("weft_config_reloads_total"));
  if (reloads === reloadsSeen) return;
  reloadsSeen = reloads;
  try {
    const {generation, last_reload: {ago_s, refusal}} = await (await ask("components")).json();
    notePlaces();
    addEvent(ago_s, refusal ? "A reload was refused." : `Reloaded: generation ${generation} is serving.`,
             refusal ? "red" : "");
    setText(byId("refusal"), refusal ? `The last reload was refused. Generation ${generation} keeps serving.\n${refusal}` : "");
  } catch {
    reloadsSeen = 0;
  }
}

function noteRestart(reply) {
  if (!stats.reply || startOf(reply) === startOf(stats.reply)) return;
  addEvent(uptimeOf(reply), "weft restarted.", "amber");
  setText(byId("refusal"), "");
  stats = new Stats();
  trends = new Map();
  failing = new Set();
  reloadsSeen = 0;
}

function showTables() {
  showRoutes();
  showCache();
  showTcp();
  showServers();
  showWorkers();
  showRequests(listing);
}

function show() {
  const build = stats.series("weft_build_info")[0].labels;
  setText(byId("build"), `${build.version}, ${build.io}, running for ${duration(Math.max(1, uptimeOf(stats.reply)))}`);
  setText(byId("age"), stats.seconds ? `Rates and latencies are of the last ${amount(Math.max(1, Math.round(stats.seconds)))} s.`
                                     : "Measuring rates and latencies.");
  showTiles();
  showTables();
  if (!listing.complete) setText(byId("state"), "a worker does not answer", "red");
  else if (!stats.reply.ready) setText(byId("state"), "shutting down", "amber");
  else setText(byId("state"), "live", "green");
  document.body.classList.remove("stale");
  byId("view").hidden = byId("filter").hidden = false;
  byId("login").hidden = true;
}

let heardAtMs;

function showStale(reason) {
  setText(byId("state"), reason, "red");
  if (!listing) return;
  document.body.classList.add("stale");
  setText(byId("age"), `Stale since ${timeAgo((Date.now() - heardAtMs) / 1000)}.`, "red");
}

async function ask(path, method = "GET") {
  const reply = await fetch(path, {method, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS),
                                   headers: token ? {Authorization: `Bearer ${token}`} : {}})
    .catch(() => Promise.reject(new Error("no answer")));
  if (reply.status === 401) {
    byId("login").hidden = false;
    throw new Error(token ? "wrong token" : "needs the token");
  }
  if (!reply.ok) throw new Error((await reply.text()).trim());
  return reply;
}

async function poll() {
  const timer = setTimeout(showStale, STALE_MS, "no answer");
  try {
    // The filter looks at as many requests as weft will list.
    const paths = ["stats", filterText() ? "requests" : `requests?limit=${MOST_ROWS}`];
    const [reply, requests] = await Promise.all(paths.map(async path => (await ask(path)).json()));
    heardAtMs = Date.now();
    listing = requests;
    notePlaces();
    noteRestart(reply);
    stats.add(reply);
    extendTrends();
    show();
    noteReloads();
  } catch (error) {
    stats.forgetRates();
    showStale(error.message);
  }
  clearTimeout(timer);
  setTimeout(poll, PERIOD_MS);
}

byId("login").onsubmit = event => {
  event.preventDefault();
  token = byId("token").value.trim();
};
byId("filter").oninput = () => {
  hold(null);
  showTables();
};
poll();
