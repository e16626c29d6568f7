// A record as a row, a link or a quote.
import { el } from "../dom.js";
import { clip, kindName, scopeName, when } from "../format.js";
import { currentRoute, detail, link, sameScope, screen } from "../route.js";
import { highlighted, meta, tag } from "./text.js";

const ROW_CHARS = 400;
const AROUND_QUOTE = 200;
const TONES = { live: "good", disputed: "warn", pending: "warn", rejected: "bad", retracted: "bad" };
const HOME_VIEWS = { fact: "facts", lesson: "lessons", summary: "sessions", episode: "sessions" };

export const isHeld = (record) => ["live", "dormant"].includes(record.state);
export const isShared = (record) => !sameScope(record.scope, currentRoute().scope);
export const stateTag = (state) => tag(state, TONES[state]);
export const speakerOf = (record) => record.speaker ?? record.source;

/** A record opens beside the list. One from a shared scope opens under that scope's heading. */
export function recordLink(spec, record, ...children) {
  const { id, scope, kind } = record;
  const to = isShared(record) ? screen(HOME_VIEWS[kind], { scope, id }) : detail({ id });
  return link(spec, { to, isCurrent: (route) => route.id === id }, ...children);
}

export function messageLink(spec, message, ...children) {
  const to = screen("sessions", { scope: message.scope, session: message.session, message: message.id });
  return link(spec, { to }, ...children);
}

/** What is out of the ordinary about a record. */
export function marks(record) {
  return [
    record.state !== "live" && stateTag(record.state),
    record.is_disputed && stateTag("disputed"),
    record.pinned && tag("pinned", "accent"),
    record.review === true && tag("marked right", "good"),
    record.review === false && tag("marked wrong", "bad"),
    isShared(record) && tag(`from ${scopeName(record.scope)}`, "accent"),
  ];
}

export function factRow(fact, typed = "") {
  const about = meta(fact.attribute, `from the ${fact.source}`, when(fact.confirmed_at ?? fact.at));
  return recordLink(
    ".row",
    fact,
    el(".text", highlighted(clip(fact.text, ROW_CHARS), typed)),
    el(".tags", marks(fact), about),
  );
}

/** A record that was weighed for a request, with the reason for its place. */
export function weighedRow(record, { text = record?.text, reason, score, extra }) {
  const why = reason && el("p.reason", reason);
  if (!record) return el(".row", el(".text.meta", "This has been forgotten since."), why);
  const about = meta(
    record.kind === "episode" && speakerOf(record),
    when(record.at),
    score && `score ${score.toFixed(2)}`,
  );
  return el(
    ".row",
    recordLink(".text.flowing", record, clip(text, ROW_CHARS)),
    why,
    el(".spread", el(".tags", tag(kindName(record.kind)), marks(record), about), extra),
  );
}

/** One source of a record: its quote, within the message if that is still held. */
export function quote({ quote: words, message, speaker, source, session, at, extractor }) {
  const start = message?.text.indexOf(words) ?? -1;
  let shown = clip(words, 2 * ROW_CHARS);
  if (start >= 0) {
    const before = message.text.slice(Math.max(start - AROUND_QUOTE, 0), start);
    const after = clip(message.text.slice(start + words.length), AROUND_QUOTE);
    shown = [start > AROUND_QUOTE && "…", before, el("mark", shown), after];
  }
  const about = meta(speaker ?? source, session, when(at), `by ${extractor}`);
  return el(
    "blockquote",
    el(".text", shown),
    el(".tags", about, message && messageLink(".small", message, "Open the session")),
  );
}
