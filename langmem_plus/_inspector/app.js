"use strict";
// Stored text reaches the page only as text nodes, through `el`. Nothing here parses HTML.
const query = new URLSearchParams(location.search);
const state = { scope: query.getAll("scope"), tab: "Facts", factState: "live" };
const $ = (id) => document.getElementById(id);
const when = (time) => time.slice(0, 16).replace("T", " ");
const count = (n, one, many = one + "s") => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}
const withProps = (node, props) => Object.assign(node, props);
const tag = (name) => name && withProps(el("span", name), { className: "tag " + name.replace(/\W/g, "") });
const meta = (...parts) => el("span.meta", parts.filter(Boolean).join(" · "));
const empty = (text) => el(".empty", text);
const guarded = (action) => async (event) => {
  event?.stopPropagation();
  try { await action(); } catch (error) { toast(error.message); }
};
const button = (label, action, kind = "") => withProps(el("button." + kind, label), { onclick: guarded(action) });

function row(open, ...children) {
  const node = el(".row", ...children);
  if (!open) return node;
  const choose = guarded(() => {
    for (const other of node.parentNode.children) other.classList.toggle("on", other === node);
    return open();
  });
  const onkeydown = (event) => event.key === "Enter" && event.target === node && choose();
  return withProps(node, { tabIndex: 0, onclick: choose, onkeydown });
}

function toast(text) {
  $("toast").textContent = text;
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => ($("toast").textContent = ""), 5000);
}

async function api(name, request = {}) {
  const body = JSON.stringify({ scope: state.scope, ...request });
  const reply = await fetch("/api/" + name, { method: "POST", headers: { "X-Token": query.get("token") }, body });
  const result = await reply.json();
  if (!reply.ok) throw new Error(result.error);
  return result;
}

// A filter box over a list that the server gives a page at a time.
function paged(name, request, placeholder, nothing, render, ...controls) {
  const filter = withProps(el("input"), { type: "search", placeholder, ariaLabel: placeholder });
  const body = el("");
  let latest = 0;
  async function load(offset) {
    const mine = ++latest;
    const { total, size, items } = await api(name, { ...request, filter: filter.value, offset });
    if (mine !== latest) return;
    const step = (label, to) => withProps(button(label, () => load(to)), { disabled: to < 0 || to >= total });
    const range = meta(`${offset + 1}–${offset + items.length} of ${total.toLocaleString("en")}`);
    const pager = total > size && el(".bar", step("‹", offset - size), step("›", offset + size), range);
    body.replaceChildren(total ? el("", pager, el(".rows", items.map(render))) : empty(filter.value ? "No match." : nothing));
  }
  filter.oninput = guarded(() => load(0));
  filter.oninput();
  return el("", el(".bar", filter, controls), body);
}

function parts(values) {
  const bar = (value) => withProps(el("progress"), { max: 1, value });
  return el(".parts.meta", Object.entries(values).map(([name, value]) => el("span", bar(value), `${name} ${value.toFixed(2)}`)));
}

async function change(name, request, done) {
  const result = await api(name, request);
  toast(done);
  await show();
  if (result.id) await openRecord(result.id);
}

function evidence(item) {
  const text = item.message?.text ?? item.quote;
  const at = text.indexOf(item.quote);
  const around = [text.slice(Math.max(at - 200, 0), at), el("mark", item.quote), text.substr(at + item.quote.length, 200)];
  const session = item.message && button("Open the session", () => openSession(item.session), "link");
  const source = meta(item.speaker ?? item.source, item.session, when(item.at), "by " + item.extractor);
  return el("blockquote", item.message && at >= 0 ? around : item.quote, el("", source, " ", session));
}

function version({ record, evidence: sources }, current) {
  const held = `from ${when(record.valid_from ?? record.at)}` + (record.valid_to ? ` to ${when(record.valid_to)}` : "");
  const ended = record.kind === "fact" && ["superseded", "retracted"].includes(record.state);
  const restore = ended && button("Roll back to this", () => change("rollback", { id: record.id }, "Rolled back."), "link");
  const confidence = record.confidence !== null && `confidence ${record.confidence.toFixed(2)}`;
  const text = !(current && record.kind !== "fact") && el(".text", record.text);
  const more = sources.length > 20 && meta(`and ${sources.length - 20} earlier sources`);
  return el(".version." + record.state, text, el("", tag(record.state), meta(held, confidence), " ", restore), sources.slice(-20).map(evidence), more);
}

async function openRecord(id) {
  const versions = await api("record", { id });
  const { record } = versions.find((each) => each.record.id === id) ?? versions.at(-1);
  const editor = el("");
  function correct() {
    const box = withProps(el("textarea"), { value: record.text, ariaLabel: "The corrected fact" });
    const save = button("Save", () => change("correct", { id, text: box.value }, "Corrected."), "primary");
    editor.replaceChildren(el(".bar", box, save));
    box.select();
  }
  const held = record.kind === "fact" && ["live", "dormant"].includes(record.state);
  const forget = () => confirm(`Forget this ${record.kind} and all that came of it, for good?`) && change("forget", { id }, "Forgotten.");
  const pin = () => change("pin", { id, pinned: !record.pinned }, record.pinned ? "Unpinned." : "Pinned.");
  const actions = [held && button("Correct", correct, "primary"), held && button(record.pinned ? "Unpin" : "Pin", pin), button("Forget", forget, "danger")];
  const about = el("", tag(record.kind), meta(record.entity, record.attribute, record.category, record.id));
  const timeline = versions.reverse().map((each) => version(each, each.record.id === id));
  $("detail").replaceChildren(el("h2", record.text), about, el(".bar.wrap", actions), editor, el("h3", "Timeline and sources"), ...timeline);
}

function openSession(session) {
  const message = (each) => row(() => openRecord(each.id), el("", tag(each.speaker ?? each.source), tag(each.outcome), meta(when(each.at))), el(".text", each.text));
  const forget = () => confirm("Forget this whole session, for good?") && change("forget_session", { session }, "Forgotten.");
  const list = paged("episodes", { session }, "Filter messages", "No messages.", message, button("Forget", forget, "danger"));
  $("detail").replaceChildren(el("h2", session), list);
}

function verdicts(name, request, yes, no) {
  const bar = el(".bar");
  const give = (label, good) => button(label, async () => {
    await api(name, { ...request, good });
    bar.replaceChildren(meta(`Marked: ${label.toLowerCase()}`));
    if (name === "review") await rates();
  });
  bar.append(give(yes, true), give(no, false));
  return bar;
}

async function openInjection(id) {
  const { injection, text, records } = await api("injection", { id });
  const item = (kept) => ({ id: record, verdict, parts: values }) => row(
    records[record] && (() => openRecord(record)),
    el(".text", tag(verdict), records[record]?.text ?? "Forgotten since, or from a shared scope."),
    parts(values),
    kept && records[record] && verdicts("rate", { injection: id, id: record }, "Useful", "Not useful"),
  );
  const group = (title, items, kept) => items.length ? [el("h3", title), el(".rows", items.map(item(kept)))] : [];
  $("detail").replaceChildren(
    el("h2", injection.query), meta(injection.session, when(injection.at)),
    ...group("Kept", injection.kept, true), ...group("Dropped", injection.dropped, false),
    el("h3", "Exactly what the model saw"), el("pre", text || "Nothing was injected."),
  );
}

async function rates() {
  const stats = await api("stats");
  const card = (title, value, note) => el(".card", meta(title), el("strong", value === null ? "–" : `${Math.round(100 * value)}%`), meta(note));
  $("rates")?.replaceChildren(
    card("Stale facts", stats.stale_rate, "of injected facts are long unconfirmed"),
    card("Contradictions", stats.contradiction_rate, "of live facts are in an open conflict"),
    card("Retrieval precision", stats.retrieval_precision, "from ratings under Injections"),
    card("Fact accuracy", stats.fact_accuracy, "from the reviews below"),
  );
  return stats;
}

const views = {
  Facts() {
    const states = ["live", "dormant", "scheduled", "pending", "archived", "superseded", "retracted", "rejected"].map((name) => withProps(el("option", name), { selected: name === state.factState }));
    const choice = withProps(el("select", states), { ariaLabel: "State", onchange: guarded(() => ((state.factState = choice.value), show())) });
    const fact = (each) => row(() => openRecord(each.id), el(".text", each.text),
      el("", tag(each.attribute), each.pinned && tag("pinned"), meta(each.source, when(each.confirmed_at), `confidence ${each.confidence.toFixed(2)}`)));
    return paged("facts", { state: state.factState }, "Filter facts", `No ${state.factState} facts.`, fact, choice);
  },
  Sessions: () => paged("sessions", {}, "Filter sessions", "Nothing has been said yet.", (each) =>
    row(() => openSession(each.name), el("b.text", each.name), meta(count(each.messages, "message"), when(each.at)), each.summary && el(".text", each.summary))),
  Conflicts: () => paged("conflicts", {}, "Filter conflicts", "No open conflicts.", ({ current, challenger }) =>
    row(null, el("b", current.attribute ?? "Which is right?"), [current, challenger].map((side) =>
      el(".bar", button("Keep this", () => change("resolve", { id: side.id }, "Resolved.")), el(".text", side.text), meta(side.source, when(side.at)))))),
  Injections: () => paged("injections", {}, "Find a question or an answer", "No agent has used this memory yet.", ({ injection, answer }) =>
    row(() => openInjection(injection.id), el("b.text", injection.query), el(".text", answer),
      meta(injection.session, when(injection.at), `${injection.kept.length} kept`, `${injection.dropped.length} dropped`))),
  Search() {
    const box = withProps(el("input"), { type: "search", placeholder: "Ask as the agent would", ariaLabel: "Query" });
    const results = el("", empty("Search facts, messages and summaries, and see why each ranks where it does."));
    const hit = (each) => row(() => openRecord(each.record.id), el(".text", tag(each.record.kind), each.passage),
      meta(`score ${each.score.toFixed(2)}`, each.record.session, when(each.record.at)), parts(each.parts));
    const go = button("Search", async () => {
      const hits = await api("search", { query: box.value });
      results.replaceChildren(hits.length ? el(".rows", hits.map(hit)) : empty("Nothing was found."));
    }, "primary");
    box.onkeydown = (event) => event.key === "Enter" && go.click();
    return el("", el(".bar", box, go), results);
  },
  Quality() {
    const rest = el("");
    guarded(async () => {
      const sample = await api("sample");
      const stats = await rates();
      const counts = (name, each) => el(".card", meta(name), el("", Object.entries(each).map(([key, n]) => `${n.toLocaleString("en")} ${key}`).join(", ") || "none"));
      const work = { queued: stats.pending_jobs, failed: stats.failed_jobs.length, "model calls": stats.model_calls };
      const review = ({ record, evidence: sources }) => row(null, el("b.text", record.text), sources.slice(-2).map(evidence), verdicts("review", { id: record.id }, "Right", "Wrong"));
      rest.append(
        el("h3", "Counts"), el(".cards", Object.entries({ ...stats.states, actions: stats.outcomes, jobs: work }).map(([name, each]) => counts(name, each))),
        ...stats.failed_jobs.map((job) => el("blockquote", `Job ${job.id}, thread ${job.session}: ${job.error}`)),
        el("h3", "Is this right? A random sample"), sample.length ? el(".rows", sample.map(review)) : empty("No facts are left to review."),
      );
    })();
    return el("", withProps(el(".cards"), { id: "rates" }), rest);
  },
};

async function show() {
  $("detail").replaceChildren();
  if (!state.scope.length) {
    $("title").textContent = "No memories yet";
    return $("list").replaceChildren(empty("Run an agent with memory.middleware(), or import a chat log, and reload this page."));
  }
  $("title").textContent = state.scope.join(" / ");
  $("tabs").replaceChildren(...Object.keys(views).map((name) => button(name, () => ((state.tab = name), show()), name === state.tab ? "on" : "")));
  $("list").replaceChildren(views[state.tab]());
  const { kinds, sessions } = await api("stats");
  $("counts").textContent = [count(kinds.fact, "fact"), count(kinds.episode, "message"), count(sessions, "session")].join(" · ");
}

guarded(async () => {
  if (!state.scope.length) state.scope = (await api("scopes")).items[0] ?? [];
  $("scopes").append(paged("scopes", {}, "Filter scopes", "No scopes.", (labels) => {
    const node = row(() => ((state.scope = labels), show()), el(".text", labels.join(" / ")));
    node.classList.toggle("on", JSON.stringify(labels) === JSON.stringify(state.scope));
    return node;
  }));
  await show();
})();
