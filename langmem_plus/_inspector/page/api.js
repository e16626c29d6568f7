// Asking the server.
import { byId, el } from "./dom.js";
import { refresh, token } from "./route.js";

const STOPPED = "The inspector's server has stopped. Run `langmem-plus inspect` again, and open the address it prints.";

/** Every call names its scope, so that a reply can't be taken for another's. */
export async function api(name, scope, fields = {}) {
  const body = JSON.stringify({ scope, ...fields });
  let reply, result;
  try {
    reply = await fetch(`/api/${name}`, { method: "POST", headers: { "X-Token": token }, body });
    result = await reply.json();
  } catch {
    showOffline(STOPPED);
    throw new Error("The server did not answer.");
  }
  showOffline(reply.status === 403 ? result.error : "");
  if (!reply.ok) throw Object.assign(new Error(result.error), { isMissing: reply.status === 404 });
  return result;
}

export const offsetOf = (text) => Math.max(Number.parseInt(text, 10) || 0, 0);

/** The page of a list that the route asks for. */
export function listed(name, route, fields = {}) {
  return api(name, route.scope, { filter: route.q, offset: offsetOf(route.from), ...fields });
}

export const isOffline = () => !byId("offline").hidden;

function showOffline(message) {
  const banner = byId("offline");
  banner.hidden = !message;
  banner.replaceChildren(message, el("button", { type: "button", onclick: refresh }, "Try again"));
}
