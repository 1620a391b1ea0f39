// Numbers, elements and tables. A string only ever becomes a text node, so none is taken for markup.

const NONE = "–";

const byId = id => document.getElementById(id);

const WHOLE = new Intl.NumberFormat("en", {maximumFractionDigits: 0});
const TENTHS = new Intl.NumberFormat("en", {maximumFractionDigits: 1});
const amount = value => value > 0 && value < 0.05 ? "<0.1" : (value < 100 ? TENTHS : WHOLE).format(value);

function duration(seconds) {
  if (seconds === null) return NONE;
  const [unit, size] = [["d", 86400, 2], ["h", 3600, 2], ["min", 60, 3], ["s", 1, 1], ["ms", 1e-3, 1]]
    .find(([, size, least]) => seconds >= size * least) ?? ["µs", 1e-6];
  return `${amount(seconds / size)} ${unit}`;
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Text that has not changed is left alone, so it stays selected.
function setText(node, text, colour = "") {
  if (node.textContent !== text) node.textContent = text;
  node.dataset.colour = colour;
}

// A row lasts as long as its item's `key` is shown, and keeps its focus and any click under way.
//
// A column has a `heading`, and a `kind` that is its class. For an item, `text` and `colour` fill
// its cell; or else `make` gives the cell's content once, and `draw` keeps that up to date.
class Table {
  rows = new Map();  // by key, in the order shown: {node, item}

  constructor(id, columns) {
    this.columns = columns;
    this.body = element("tbody");
    this.node = byId(id);
    this.head = element("thead", {}, element("tr", {}, ...columns.map(
      ({heading, kind = "number"}) => element("th", {className: kind, scope: "col"}, heading))));
    this.empty = element("caption", {className: "faint"}, "None.");
  }

  show(items) {
    if (!this.body.parentNode) this.node.append(this.empty, this.head, this.body);
    const rows = new Map(items.map(
      item => [item.key, {item, node: this.rows.get(item.key)?.node ?? this.#makeRow(item)}]));
    for (const [key, {node}] of this.rows)
      if (!rows.has(key)) node.remove();
    this.rows = rows;
    let next = this.body.firstChild;
    for (const {node, item} of rows.values()) {
      this.#fillRow(node, item);
      if (node === next) next = next.nextSibling;
      else this.body.insertBefore(node, next);
    }
    this.head.hidden = items.length === 0;
    this.empty.hidden = items.length > 0;
  }

  #makeRow(item) {
    return element("tr", {}, ...this.columns.map(({heading, kind = "number", make}) => {
      const cell = element("td", {className: kind}, ...make ? [make(item)] : []);
      cell.dataset.heading = heading;
      return cell;
    }));
  }

  #fillRow(node, item) {
    this.columns.forEach(({text, colour, draw, kind = ""}, index) => {
      const cell = node.cells[index];
      if (draw) draw(cell.firstChild, item);
      else setText(cell, text(item) ?? NONE, colour?.(item));
      if (kind.includes("clipped")) cell.title = cell.textContent;
    });
  }
}

const MOST_ROWS = 50;

const filterText = () => byId("filter").value.trim().toLowerCase();

// The items in whose `words` the filter's text occurs.
function matching(items, words) {
  const wanted = filterText();
  return wanted ? items.filter(item => words(item).join(" ").toLowerCase().includes(wanted)) : items;
}

const countShown = (shown, total) => shown < total ? `${amount(shown)} of ${amount(total)}` : "";
