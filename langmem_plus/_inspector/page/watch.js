// Noticing that an agent has written to the scope that is open.
import { api, isOffline } from "./api.js";
import { showChanged } from "./header.js";
import { currentRoute, refresh, sameScope } from "./route.js";
import { screenOf } from "./screens/index.js";

const PAUSE_MS = 2000;

/** `revisionShown()` resolves to the revision of the scope that the page was drawn from. */
export async function watchMemory(revisionShown) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    // A server that has stopped shows itself in the banner, and is asked again only by the reader.
    if (!document.hidden && !isOffline()) await check(revisionShown).catch(() => {});
  }
}

async function check(revisionShown) {
  const { scope } = currentRoute();
  if (!scope.length) return (await api("scopes", [])).total && refresh();
  const shown = await revisionShown();
  const latest = await api("revision", scope);
  const wasRedrawn = shown !== (await revisionShown()) || !sameScope(scope, currentRoute().scope);
  if (latest === shown || wasRedrawn) return;
  if (isInUse()) showChanged(true);
  else await refresh();
}

/** A list must not move under someone who is about to approve one of its rows, nor a draft be lost. */
function isInUse() {
  const isAtHand = document.hasFocus() || document.body.matches(":hover");
  const isMidway = document.querySelector("dialog[open], textarea") || !getSelection().isCollapsed;
  const searchesOnDemand = screenOf(currentRoute()).search?.submit; // Such a search may call a paid model.
  return Boolean(isAtHand || isMidway || searchesOnDemand);
}
