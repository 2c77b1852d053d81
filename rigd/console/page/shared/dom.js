// Building the page. Text only ever becomes a text node, so users' text stays text.

const SVG = "http://www.w3.org/2000/svg";

/** Makes an element: `h("p.quiet", { title: "…" }, "text", child)`. False children vanish. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const { style, dataset, ...properties } = rest[0]?.constructor === Object ? rest.shift() : {};
  element.append(...present(rest));
  Object.assign(element.style, style);
  Object.assign(element.dataset, dataset);
  return Object.assign(element, properties);
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/** Like `fill`, but children that look the same stay, so that focus and clicks are not lost. */
export function update(element, ...children) {
  const nodes = [...h("", ...children).childNodes];
  const old = [...element.childNodes];
  nodes.forEach((node, index) => {
    if (!old[index]) element.append(node);
    else if (!old[index].isEqualNode(node)) old[index].replaceWith(node);
  });
  old.slice(nodes.length).forEach((node) => node.remove());
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}

/** A menu. `options` are [value, text] pairs. */
export function select(options, properties = {}) {
  return h(
    "select",
    properties,
    options.map(([value, text]) => h("option", { value }, text)),
  );
}

/** A table. Each row is a list of its cells' contents. */
export function table(headings, rows) {
  const row = (tag, cells) => h("tr", ...cells.map((cell) => h(tag, cell)));
  return h("table", row("th", headings), ...rows.map((cells) => row("td", cells)));
}

export function meter(share) {
  return h(".meter", h("span", { style: { width: `${Math.min(1, share) * 100}%` } }));
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}
