// The address is the page's whole state: what it shows is worked out from the query string alone.
import { el, keyed } from "./dom.js";

// What a route has besides `scope`. Each is text, and "" where the address lacks it.
const OF_SIDEBAR = ["find", "scopesFrom", "choosing"];
const OF_LIST = ["view", "q", "state", "from", "messagesFrom", "session", "message"];
const OF_DETAIL = ["id", "answer", "entity", "factsFrom"];
const FIELDS = [...OF_LIST, ...OF_DETAIL, ...OF_SIDEBAR];

const blank = (fields) => Object.fromEntries(fields.map((field) => [field, ""]));
const linkTargets = new WeakMap();
let onChange = () => {};

export const token = new URLSearchParams(location.search).get("token");

export function currentRoute() {
  const query = new URLSearchParams(location.search);
  const fields = FIELDS.map((field) => [field, query.get(field) ?? ""]);
  return { scope: query.getAll("scope"), ...Object.fromEntries(fields) };
}

/** The changes to a route that open this beside the list, or close what is open there. */
export const detail = (fields = {}) => ({ ...blank(OF_DETAIL), ...fields });
/** Those that go to another screen. */
export const screen = (view, fields = {}) => ({ ...blank(OF_LIST), ...detail(), choosing: "", view, ...fields });

export const sameScope = (one, other) => JSON.stringify(one) === JSON.stringify(other);

function addressWith(changes) {
  const route = { ...currentRoute(), ...changes };
  const query = new URLSearchParams({ token });
  for (const label of route.scope) query.append("scope", label);
  for (const field of FIELDS) if (route[field]) query.set(field, route[field]);
  return `/?${query}`;
}

/** With `replace`, Back skips the address that is left. */
export function go(changes, { replace = false } = {}) {
  const address = addressWith(changes);
  if (replace || address === location.pathname + location.search) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  return onChange(replace ? "replace" : "link");
}

/** A real link to the present address with these changes. It is marked while `isCurrent(route)` holds. */
export function link(spec, { to, isCurrent, key }, ...children) {
  const node = keyed(key ?? JSON.stringify(to), el(`a${spec}`, ...children));
  linkTargets.set(node, { to, isCurrent });
  node.addEventListener("click", (event) => {
    const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (opensElsewhere) return;
    event.preventDefault();
    go(to);
  });
  updateLink(node);
  return node;
}

/** Links outlive the address that they were made under. */
export function updateLinks() {
  for (const node of document.links) if (linkTargets.has(node)) updateLink(node);
}

function updateLink(node) {
  const { to, isCurrent } = linkTargets.get(node);
  node.href = addressWith(to);
  node.ariaCurrent = isCurrent?.(currentRoute()) ? "true" : null;
}

/** `listener` gets the cause: "link", "replace", "history", or "refresh" when the memory may have changed. */
export function watchRoute(listener) {
  onChange = listener;
  addEventListener("popstate", () => listener("history"));
}

export const refresh = () => onChange("refresh");
