// One answer: what its model was given and why, what was dropped and why, and the exact text.
import { verdictButtons } from "../actions.js";
import { api } from "../api.js";
import { el } from "../dom.js";
import { NO_REQUEST, when } from "../format.js";
import { briefOf, hitsOf } from "../parts/injections.js";
import { messageLink, weighedRow } from "../parts/records.js";
import { folded, heading, headline, meta, rows } from "../parts/text.js";
import { currentRoute, link, screen } from "../route.js";

export async function drawAnswer(route) {
  const turn = await api("injection", route.scope, { id: route.answer });
  const { injection, reminders, carried } = turn.seen;
  const { answer, text } = turn;
  const hits = hitsOf(injection).map((item) => row(turn, item, injection));
  const lessons = reminders.flatMap((reminder) => reminder.kept.map(({ id }) => row(turn, { id }, reminder)));
  const earlier = carried.map((id) => row(turn, { id }));
  const brief = briefOf(injection).map((item) => row(turn, item, injection));
  const dropped = injection.dropped.toSorted(byStrength).map((item) => row(turn, item));
  const toSession = answer
    ? messageLink(".small", answer, "Open the session")
    : link(".small", { to: screen("sessions", { session: injection.session }) }, "Open the session");
  return [
    el(".tags", meta(injection.session, when(injection.at)), toSession),
    headline(injection.query || NO_REQUEST),
    answer ? el(".bubble.text.long.answer", answer.text) : el("p.meta", "No answer is held for this request."),
    text ? folded("The exact text that memory added", el("pre", text)) : el("p.meta", "Memory added no text."),
    heading("Given for this request"),
    hits.length ? rows(hits) : el("p.meta", "Nothing new."),
    section("Given when a tool failed", lessons),
    section("Still in the request from earlier turns", earlier),
    section("Given in the brief", brief),
    section("Dropped", dropped, "Those that came closest are first. The log keeps only a few."),
  ];
}

const section = (title, items, note) => items.length > 0 && [heading(title, note), rows(items)];
const byStrength = (one, other) => (other.parts.gate ?? 0) - (one.parts.gate ?? 0);

/** With the injection that gave it, a record can be rated. */
function row({ records, reasons, ratings }, { id, score, verdict }, givenBy) {
  const record = records[id];
  const rating =
    givenBy &&
    record &&
    verdictButtons("rate", record, {
      verdict: ratings[givenBy.id][id],
      yes: "Useful",
      no: "Not useful",
      fields: { injection: givenBy.id, scope: currentRoute().scope }, // A shared record is rated where it was given.
    });
  return weighedRow(record, { reason: verdict && reasons[id], score, extra: rating });
}
