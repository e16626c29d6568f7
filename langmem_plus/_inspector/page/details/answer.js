// One answer: what its model was given and why, what was dropped and why, and the exact text.
import { verdictButtons } from "../actions.js";
import { api } from "../api.js";
import { el } from "../dom.js";
import { when } from "../format.js";
import { isShared, messageLink, weighedRow } from "../parts/records.js";
import { heading, meta } from "../parts/text.js";
import { link, screen } from "../route.js";

export async function drawAnswer(route) {
  const { injection, text, records, reasons, ratings, answer } = await api("injection", route.scope, {
    id: route.answer,
  });
  const row = ({ id, score }, extra) => weighedRow(records[id], { reason: reasons[id], score, extra });
  const rating = (record) => {
    if (!record || isShared(record)) return null; // A scope keeps ratings of its own records only.
    const fields = { injection: injection.id };
    return verdictButtons("rate", record, { verdict: ratings[record.id], yes: "Useful", no: "Not useful", fields });
  };
  const ratedRow = (item) => row(item, rating(records[item.id]));
  const hits = injection.kept.filter((item) => item.verdict !== "brief").map(ratedRow);
  const brief = injection.kept.filter((item) => item.verdict === "brief").map(ratedRow);
  const dropped = injection.dropped.map((item) => row(item));
  const toSession = answer
    ? messageLink(".small", answer, "Open the session")
    : link(".small", { to: screen("sessions", { session: injection.session }) }, "Open the session");
  return [
    el(".tags", meta(injection.session, when(injection.at)), toSession),
    el("h2.text", injection.query || "(No text)"),
    answer ? el(".bubble.assistant.text.long", answer.text) : el("p.meta", "No answer is held for this request."),
    heading("Given for this request"),
    hits.length ? el(".rows", hits) : el("p.meta", "Nothing new."),
    brief.length > 0 && [heading("Given in the brief"), el(".rows", brief)],
    dropped.length > 0 && [heading("Dropped"), el(".rows", dropped)],
    heading("Exactly what memory added", text && "With what stayed in the request from earlier turns."),
    text ? el("pre", text) : el("p.meta", "Nothing."),
  ];
}
