// Building elements. A string always becomes a text node, so no name can act as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

/** `tag` may name classes, as in "p.note". Children that are null or false are left out. */
function html(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = fill(document.createElement(name), attributes, children);
  node.classList.add(...classes);
  return node;
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function replace(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, text);
}

/** A labelled menu. `onchange` gets the position of the chosen text. */
function menu(label, texts, onchange) {
  const options = texts.map((text) => html("option", {}, text));
  const select = html("select", { onchange: () => onchange(select.selectedIndex) }, options);
  return html("label.menu", {}, label, select);
}

function fold(summary, contents, open = false) {
  return html("details", { open }, html("summary", {}, summary), contents);
}

const foldBuilders = new WeakMap();

/**
 * For contents that may be large. They are built when it first opens or, if `searchable`, once the
 * browser has time, so that its search finds them.
 */
function lazyFold(summary, build, { open = false, searchable = false } = {}) {
  const details = fold(summary, null, open);
  const complete = () => details.children.length === 1 && fill(details, {}, [build()]);
  foldBuilders.set(details, complete);
  if (open) complete();
  details.addEventListener("toggle", complete);
  // Chromium may never call back without a timeout.
  if (searchable) globalThis.requestIdleCallback?.(complete, { timeout: 3000 });
  return details;
}

/** Opens a fold with its contents in place at once. The toggle event would come later. */
function unfold(details) {
  foldBuilders.get(details)?.();
  details.open = true;
}

function section(id, title, ...children) {
  return html("section", { id }, html("h2", {}, title), children);
}

/** `kind` is good, bad, caution or plain. The text must say as much as the colour does. */
function badge(kind, text) {
  return html(`span.badge.${kind}`, {}, text);
}

/** `facts` are pairs of a name and a value. */
function factList(facts) {
  const item = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl.facts", {}, facts.map(item));
}
