// Draws the page for the present address.
import { api } from "./api.js";
import { openDetail } from "./details/index.js";
import { byId, el } from "./dom.js";
import { scopeName } from "./format.js";
import { drawHeader, showChanged, showCounts } from "./header.js";
import { Pane } from "./pane.js";
import { SearchBox } from "./parts/search-box.js";
import { empty } from "./parts/text.js";
import { currentRoute, detail, go, link, updateLinks, watchRoute } from "./route.js";
import { screenOf } from "./screens/index.js";
import { drawScopes } from "./sidebar.js";
import { watchMemory } from "./watch.js";

const panes = { scopes: new Pane(byId("scopes")), list: new Pane(byId("list")), detail: new Pane(byId("detail")) };
const scopeSearch = new SearchBox(byId("scope-search"), "find", { scopesFrom: "" });
const listSearch = new SearchBox(byId("search"), "q", { from: "", messagesFrom: "" });
const narrow = matchMedia("(max-width: 900px)"); // As in layout.css.

let counted = { scope: null, overview: null };
let opener = null; // The link that opened the detail.

async function draw(cause) {
  const route = currentRoute();
  showChoosing(Boolean(route.choosing));
  updateLinks();
  scopeSearch.show(route, { label: "Find a scope" }, cause);
  const sidebar = { subject: "scopes", variant: [route.find, route.scopesFrom], cause };
  await Promise.all([
    panes.scopes.show(sidebar, () => drawScopes(route)),
    drawMain(route, cause),
    drawDetail(route, cause),
  ]);
}

/** In a narrow window the scopes cover the page, so the keyboard goes to them and comes back. */
function showChoosing(isChoosing) {
  if (document.body.classList.contains("choosing") === isChoosing) return;
  document.body.classList.toggle("choosing", isChoosing);
  if (isChoosing) scopeSearch.focus();
  else byId("list").focus({ preventScroll: true });
}

async function drawMain(route, cause) {
  if (!route.scope.length) return drawWithoutScope(route, cause);
  const screen = screenOf(route);
  document.title = `${screen.title} · ${scopeName(route.scope)} · langmem_plus`;
  drawHeader(route);
  listSearch.show(route, screen.search, cause);

  const variant = [route.q, route.state, route.from, route.messagesFrom, route.message];
  await panes.list.show({ subject: [route.scope, screen.title, route.session], variant, cause }, async () => {
    const overview = overviewOf(route.scope, { isFresh: cause !== "replace" });
    const [counts, content] = await Promise.allSettled([overview, screen.draw(route)]);
    if (counts.reason?.isMissing) return empty(counts.reason.message, "Choose another from the list of scopes.");
    if (content.reason?.isMissing) return empty(content.reason.message, "It may have been forgotten.");
    if (content.reason) throw content.reason;
    return content.value;
  });
}

/** The counts are read with each list, so that the two agree. Typing in a search box reuses them. */
function overviewOf(scope, { isFresh }) {
  if (isFresh || counted.scope !== JSON.stringify(scope)) {
    const overview = api("overview", scope);
    showChanged(false);
    counted = { scope: JSON.stringify(scope), overview };
    const show = (counts) => counted.overview === overview && showCounts(scope, counts);
    overview.then(show, () => show(null));
  }
  return counted.overview;
}

async function revisionShown() {
  const overview = await counted.overview?.catch(() => null);
  return overview?.revision ?? null;
}

async function drawWithoutScope(route, cause) {
  drawHeader(route);
  listSearch.show(route, null, cause);
  await panes.list.show({ subject: "no scope", cause }, async () => {
    const [first] = (await api("scopes", [])).items;
    if (first && !currentRoute().scope.length) go({ scope: first }, { replace: true });
    if (first) return null;
    return empty("This memory is empty.", "Run an agent with memory.middleware(), or import a chat log.");
  });
}

async function drawDetail(route, cause) {
  const open = openDetail(route);
  const wasOpen = document.body.classList.contains("has-detail");
  const hadFocus = byId("detail").contains(document.activeElement);
  if (open && byId("list").contains(document.activeElement)) opener = document.activeElement;
  document.body.classList.toggle("has-detail", Boolean(open));
  if (wasOpen && !open && hadFocus) (opener?.isConnected ? opener : byId("list")).focus({ preventScroll: true });

  const what = { subject: [route.scope, route.id, route.answer, route.entity], variant: route.factsFrom, cause };
  const hasDrawn = await panes.detail.show(what, async () => {
    if (!open) return null;
    const close = link(".close", { to: detail() }, el("span", { ariaHidden: "true" }, "✕ "), "Close");
    return [close, await open(route).catch(sayIfMissing)];
  });
  // The keyboard follows a link into what it opened. Closing that goes back to the link.
  if (hasDrawn && open && (cause === "link" || narrow.matches) && cause !== "refresh") {
    if (!document.activeElement.matches("input")) byId("detail").focus({ preventScroll: true });
  }
}

function sayIfMissing(error) {
  if (error instanceof TypeError) throw error;
  return empty(
    error.isMissing ? "This is not in the memory. It may have been forgotten, or have expired." : error.message,
  );
}

function onShortcut(event) {
  if (event.key === "Escape" && currentRoute().choosing) return void go({ choosing: "" });
  const isTyping = event.target.matches("input, textarea") || document.querySelector("dialog[open]");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape" && openDetail(currentRoute())) go(detail());
  if (event.key === "/" && listSearch.focus()) event.preventDefault();
}

byId("skip").addEventListener("click", () => byId("list").focus());
addEventListener("keydown", onShortcut);
byId("brand").append(link(".close.choose", { to: { choosing: "" } }, "Close"));
watchRoute(draw);
watchMemory(revisionShown);
draw("history");
