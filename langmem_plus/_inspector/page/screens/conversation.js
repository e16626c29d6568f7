// One session. Beside each answer is what its model was given, and beside each message what was learned from it.
import { api, offsetOf } from "../api.js";
import { el } from "../dom.js";
import { clip, count, when } from "../format.js";
import { forgetSessionButton } from "../parts/forgetting.js";
import { pager } from "../parts/pager.js";
import { marks, recordLink, speakerOf } from "../parts/records.js";
import { meta, tag } from "../parts/text.js";
import { detail, link, screen } from "../route.js";

const NOTE_CHARS = 140;

export const conversation = {
  title: "Session",

  async draw({ scope, session, message, from }) {
    const { messages, given, summary, target } = await api("conversation", scope, {
      session,
      message,
      offset: offsetOf(from),
    });
    const pages = () => pager(messages, "from", "message", { message: "" });
    return [
      link(".small", { to: screen("sessions") }, "‹ All sessions"),
      el(".spread", el("h2.text", session), forgetSessionButton(scope, session)),
      summary && el("p.text.quiet.flowing", recordLink("", summary, "Summary"), ": ", summary.text),
      pages(),
      messages.items.map((each) => turn(each, given, each.record.id === target)),
      messages.total > messages.size && pages(),
    ];
  },
};

function turn({ record, injection, learned }, given, isTarget) {
  const outcome = tag(record.outcome, record.outcome === "failure" ? "bad" : "good");
  const call = record.data.arguments && el("code.text", JSON.stringify(record.data.arguments));
  const about = el(".tags", el("b", speakerOf(record)), outcome, recordLink(".meta", record, when(record.at)));
  const notes = [injection && givenNote(injection, given), learned.length > 0 && note("Learned from this", learned)];
  return el(
    isTarget ? "article.turn.target" : "article.turn",
    { tabIndex: -1 },
    el(`.bubble.${record.source}`, about, call, el(".text", record.text)),
    el(".beside", notes),
  );
}

function givenNote(injection, given) {
  const hits = injection.kept.filter(({ verdict }) => verdict !== "brief").map(({ id }) => given[id]);
  const brief = injection.kept.filter(({ verdict }) => verdict === "brief").map(({ id }) => given[id]);
  // The brief is much the same for every answer, so it is folded.
  const folded =
    brief.length > 0 && el("details", el("summary", `The brief: ${count(brief.length, "item")}`), list(brief));
  const label = injection.dropped.length
    ? `Why, and ${count(injection.dropped.length, "other")} dropped`
    : "Why, and the exact text";
  const why = link(".small", { to: detail({ answer: injection.id }) }, label);
  return note(injection.kept.length ? "The model was given" : "The model was given nothing new", hits, [folded, why]);
}

function note(title, records, footer) {
  return el(".margin-note", el("h4", title), list(records), footer);
}

function list(records) {
  const item = (record) =>
    record
      ? el("li", recordLink(".text", record, clip(record.text, NOTE_CHARS)), " ", marks(record))
      : el("li", meta("Forgotten since"));
  return el("ul", records.map(item));
}
