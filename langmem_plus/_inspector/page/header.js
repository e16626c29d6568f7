// The scope's name and its tabs.
import { byId, el } from "./dom.js";
import { number, scopeName } from "./format.js";
import { link, refresh, screen } from "./route.js";
import { SCREENS, viewOf } from "./screens/index.js";

let shownScope = null;
const badges = new Map();
const reload = el("button", { type: "button", onclick: refresh }, "Refresh");
const changed = el("span.meta", { role: "status" });

export function drawHeader({ scope }) {
  if (JSON.stringify(scope) !== shownScope) {
    shownScope = JSON.stringify(scope);
    const title = el("h1", scope.length ? scopeName(scope) : "No memories yet");
    const choose = link(".button.choose", { to: { choosing: "1" } }, "Scopes");
    const tabs = scope.length && el("nav.tabs", { ariaLabel: "Screens" }, Object.entries(SCREENS).map(tab));
    byId("header").replaceChildren(el(".title", title, changed, choose, reload), tabs || "");
  }
}

/** Say whether the memory has changed since the page was drawn. */
export function showChanged(hasChanged) {
  const text = hasChanged ? "Memory has changed" : "";
  if (changed.textContent !== text) changed.textContent = text; // A screen reader would say it each time.
  reload.classList.toggle("primary", hasChanged);
}

function tab([view, { title, needsAttention }]) {
  badges.set(view, el(needsAttention ? "span.badge.attention" : "span.badge"));
  return link("", { to: screen(view), isCurrent: (route) => viewOf(route) === view }, title, badges.get(view));
}

/** Put the length of each list on its tab, if the header is still this scope's. */
export function showCounts(scope, overview) {
  if (JSON.stringify(scope) !== shownScope) return;
  for (const [view, badge] of badges) {
    const total = overview && SCREENS[view].count?.(overview);
    badge.textContent = total ? ` ${number(total)}` : "";
  }
}
