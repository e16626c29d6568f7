// Making elements. Stored text reaches the page only as text nodes, through `el`. Nothing anywhere parses HTML.

/** `el("p.note", { title: "…" }, "text", child)`. The properties are optional, and empty children are left out. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  node.append(...present(children));
  return node;
}

export const present = (children) => [children].flat(Infinity).filter(Boolean);

export const byId = (id) => document.getElementById(id);

/** Name a control, so that it gets the focus back when its pane is drawn again. */
export function keyed(key, node) {
  node.dataset.key = key;
  return node;
}
