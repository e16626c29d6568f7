// One session. Beside each answer is what its model was given, and beside each message what was learned from it.
import { api, offsetOf } from "../api.js";
import { el } from "../dom.js";
import { clip, count, kindName, when } from "../format.js";
import { forgetSessionButton } from "../parts/forgetting.js";
import { pager } from "../parts/pager.js";
import { marks, recordLink, speakerOf } from "../parts/records.js";
import { folded, meta, tag } from "../parts/text.js";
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
      summary && folded("Summary", [el("p.text.quiet", summary.text), recordLink(".small", summary, "Open it")]),
      pages(),
      messages.items.map((each) => turn(each, given, each.record.id === target)),
      messages.total > messages.size && pages(),
    ];
  },
};

function turn({ record, seen, learned }, given, isTarget) {
  const outcome = tag(record.outcome, record.outcome === "failure" ? "bad" : "good");
  const call = record.data.arguments && el("code.text", JSON.stringify(record.data.arguments));
  const about = el(".tags", el("b", speakerOf(record)), outcome, recordLink(".meta", record, when(record.at)));
  const notes = [seen && givenNote(seen, given, record.id), learned.length > 0 && note("Learned from this", learned)];
  return el(
    isTarget ? "article.turn.target" : "article.turn",
    { tabIndex: -1 },
    el(`.bubble.${record.source}`, about, call, el(".text", record.text)),
    el(".beside", notes),
  );
}

function givenNote({ injection, news, carried, brief, dropped }, given, messageId) {
  const recordsOf = (ids) => ids.map((id) => given[id]);
  const earlier = carried > 0 && el(".meta", `From earlier turns: ${count(carried, "item")}`);
  // The brief is much the same for every answer, so it is folded.
  const standing =
    brief.length > 0 && folded(`The brief: ${count(brief.length, "item")}`, list(recordsOf(brief)), messageId);
  const label = dropped ? "Why, and what was dropped" : "Why, and the exact text";
  const why = link(".small", { to: detail({ answer: injection }), key: `why ${messageId}` }, label);
  const title = news.length ? "The model was given" : "Nothing was recalled for this request";
  return note(title, recordsOf(news), [earlier, standing, why]);
}

function note(title, records, footer) {
  return el(".margin-note", el("h4", title), list(records), footer);
}

/** Without it, an old message would read as a fact. */
const kindTag = (record) => record.kind !== "fact" && [tag(kindName(record.kind)), " "];

function list(records) {
  const item = (record) =>
    record
      ? el("li", kindTag(record), recordLink(".text", record, clip(record.text, NOTE_CHARS)), " ", marks(record))
      : el("li", meta("Forgotten since"));
  return el("ul", records.map(item));
}
