// The requests in flight and the tunnels. A click must cancel the request that it was aimed at, so
// rows hold still under the pointer, and a click on a row that has only just moved is refused.

const REACTION_MS = 500;

function waitsIn(scope) {
  const own = scope.waits_for ? [`${scope.name}: ${scope.waits_for}, ${duration(scope.waited_s)}`] : [];
  return own.concat(scope.children.flatMap(waitsIn));
}

const requestLine = ({method, protocol, host, path}) => `${method ?? protocol} ${host ?? ""}${path ?? ""}`;

function makeButton(request) {
  const button = element("button", {ariaLabel: `Cancel ${requestLine(request)}`});
  button.onclick = event => cancel(request, button, event);
  return button;
}

// A button that is `disabled` would lose the focus.
function drawButton(button, {gone}) {
  setText(button, gone ?? "Cancel");
  button.ariaDisabled = Boolean(gone);
  button.closest("tr").classList.toggle("gone", Boolean(gone));
}

const requestTable = (id, limitColumns) => new Table(id, [
  {heading: "Request", kind: "name clipped", make: () => element("div"),
   draw: (node, request) => setText(node, requestLine(request))},
  {heading: "Route", kind: "route clipped", text: ({route}) => route ?? NONE},
  {heading: "Server", kind: "address clipped", text: ({server}) => server},
  {heading: "Client", kind: "address clipped", text: ({client}) => client},
  {heading: "Age", text: ({age_s}) => duration(age_s)},
  ...limitColumns,
  {heading: "Waits for", kind: "wide clipped", text: ({scope}) => waitsIn(scope).join("; ")},
  {heading: "", kind: "action", make: makeButton, draw: drawButton},
]);

const flightTables = [
  requestTable("requests", [{heading: "Deadline in", text: ({deadline_left_s}) => duration(deadline_left_s)}]),
  requestTable("tunnels", []),
];

// The table that the pointer is over or the keyboard is in, and the keys of the rows that stay.
let held = null;

// What lies above the table keeps its height too.
function hold(table) {
  held = table && {table, keys: new Set(table.rows.keys())};
  const blocks = [...document.querySelectorAll("header, #view > *")];
  const above = table ? blocks.slice(0, blocks.indexOf(table.node.parentNode)) : [];
  const heights = above.map(block => block.getBoundingClientRect().height);
  blocks.forEach((block, index) => block.style.height = index < above.length ? `${heights[index]}px` : "");
  for (const other of flightTables) other.node.classList.toggle("held", other === table);
}

let pointedAt = null;

function updateHold() {
  const table = pointedAt ?? flightTables.find(({node}) => node.querySelector(":focus-visible"));
  if (table || held) hold(table);
}

for (const table of flightTables) {
  // Rows that came later are added only by pointing at one, so a pointer at rest adds none for ever.
  table.node.onpointerover = ({target}) => {
    pointedAt = table;
    if (held?.table !== table || target.closest("tr")?.sectionRowIndex >= held.keys.size) updateHold();
  };
  table.node.onpointerleave = () => {
    pointedAt = null;
    updateHold();
  };
  table.node.addEventListener("focusin", updateHold);
  table.node.addEventListener("focusout", () => setTimeout(updateHold));
}

// Where the buttons were before each of the latest changes to the page.
let earlierPlaces = [];

function notePlaces() {
  const atMs = performance.now();
  earlierPlaces = earlierPlaces.filter(place => atMs - place.atMs < REACTION_MS);
  for (const button of document.querySelectorAll("td.action button")) {
    const {top, bottom} = button.getBoundingClientRect();
    earlierPlaces.push({button, atMs, top: top + scrollY, bottom: bottom + scrollY});
  }
}

// A click by the keyboard has no `detail`, and no aim.
const wasAimedElsewhere = (button, {detail, pageY, timeStamp}) => detail > 0 && earlierPlaces.some(
  ({atMs, top, bottom, button: other}) =>
    other !== button && timeStamp - atMs < REACTION_MS && pageY >= top && pageY <= bottom);

let toastTimer;

function toast(text, colour) {
  setText(byId("toast"), text, colour);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(byId("toast"), ""), 8000);
}

async function cancel(request, button, event) {
  if (button.ariaDisabled === "true") return;
  if (wasAimedElsewhere(button, event))
    return toast("The rows have just moved, so nothing was cancelled.", "amber");
  try {
    await ask(`requests/${request.id}`, "DELETE");
    toast(`Cancelled ${requestLine(request)}`);
  } catch (error) {
    toast(`Not cancelled: ${error.message}`, "red");
  }
}

// The rows that are held come first, whatever has become of their requests.
function showFlights(table, listed, total, gone) {
  const current = new Map(listed.map(request => [request.id, {...request, key: request.id}]));
  const kept = held?.table === table ? held.keys : new Set();
  const fresh = matching([...current.values()], request =>
    [requestLine(request), request.route, request.upstream, request.server, request.client]).slice(0, MOST_ROWS);
  const rows = [...[...kept].map(key => current.get(key) ?? {gone, ...table.rows.get(key).item}),
                ...fresh.filter(({key}) => !kept.has(key))];
  table.show(rows);
  setText(byId(`${table.node.id}-shown`), countShown(rows.filter(row => !row.gone).length, total));
}

function showRequests({requests, states, complete}) {
  const inState = wanted => requests.filter(({state}) => state === wanted);
  const [waiting, responding, tunnels] = ["waiting", "responding", "tunnel"].map(inState);
  // A request that has begun to respond may be too young to be listed among those.
  const gone = complete && responding.length === states.responding ? "Ended" : "Unlisted";
  showFlights(flightTables[0], [...waiting, ...responding], states.waiting + states.responding, gone);
  showFlights(flightTables[1], tunnels, states.tunnel, complete ? "Ended" : "Unlisted");
}
