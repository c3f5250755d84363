// Tables. One that is wider than the window scrolls by itself.

/**
 * A column is {title, cell(item), unit, kind, hint}, where the kind is a class of tables.css. It is
 * left out if all its cells are empty. `decorate(tr, item)` may return a row to go below.
 */
function table(label, columns, items, decorate = () => null) {
  const shown = columns
    .map((column) => ({ ...column, cells: items.map(column.cell) }))
    .filter((column) => column.cells.some((cell) => cell != null && cell !== "" && cell !== false));
  const head = ({ title, unit, kind, hint }) =>
    html("th", { scope: "col", class: kind, title: hint }, title, unit && html("small", {}, unit));
  const line = (item, index) => {
    const cell = ({ kind, cells }, place) =>
      html(place ? "td" : "th", { class: kind, scope: !place && "row" }, cells[index]);
    const tr = html("tr", {}, shown.map(cell));
    return [tr, decorate(tr, item)];
  };
  return html(
    "div.scroller",
    { tabindex: 0, role: "group", "aria-label": label },
    html(
      "table",
      {},
      html("thead", {}, html("tr", {}, shown.map(head))),
      html("tbody", {}, items.map(line)),
    ),
  );
}

function numberColumn(title, unit, cell, hint) {
  return { title, unit, cell, hint, kind: "number" };
}

/** A bar of `value`, with optional marks, on a scale that ends at `most`. */
function bar(most, value, { spread, mark, best } = {}) {
  const share = (part) => `${clamp((100 * part) / most, 0, 100)}%`;
  const part = (name, from, to) => {
    const node = html(`i.${name}`);
    Object.assign(node.style, { left: share(from), width: share(to - from) });
    return node;
  };
  return html(
    best ? "span.meter.best" : "span.meter",
    { "aria-hidden": "true" },
    part("value", 0, value),
    spread && part("spread", ...spread),
    mark != null && part("mark", mark, mark),
  );
}
