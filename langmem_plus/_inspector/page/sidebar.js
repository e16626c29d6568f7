// The list of scopes.
import { api, offsetOf } from "./api.js";
import { el } from "./dom.js";
import { scopeName } from "./format.js";
import { pager } from "./parts/pager.js";
import { highlighted } from "./parts/text.js";
import { link, sameScope, screen } from "./route.js";

export async function drawScopes(route) {
  const page = await api("scopes", [], { filter: route.find, offset: offsetOf(route.scopesFrom) });
  if (!page.total) return el("p.meta", route.find ? "No scope has such a name." : "No scopes yet.");
  const item = (scope) => {
    const { view, ...sameTab } = screen("", { scope }); // Another scope opens on the tab that is open now.
    const isCurrent = (now) => sameScope(now.scope, scope);
    return link(".scope", { to: sameTab, isCurrent }, highlighted(scopeName(scope), route.find));
  };
  return [pager(page, "scopesFrom", "scope"), page.items.map(item)];
}
