// One record: what it says, what can be done with it, and its versions with their sources.
import { approvalButtons, button, change, changeButton, verdictButtons } from "../actions.js";
import { api } from "../api.js";
import { el, keyed } from "../dom.js";
import { count, kindName, percent, when } from "../format.js";
import { forgetButton } from "../parts/forgetting.js";
import { isHeld, marks, messageLink, quote, speakerOf, stateTag } from "../parts/records.js";
import { definitions, heading, headline, meta, tag } from "../parts/text.js";

const SOURCES_SHOWN = 20;

const asJson = (value) => Object.keys(value ?? {}).length > 0 && el("code", JSON.stringify(value));

export async function drawRecord({ scope, id }) {
  const versions = await api("record", scope, { id });
  const { record, review } = versions.find((version) => version.record.id === id);
  const inConflict = versions.some((version) => version.record.state === "disputed");
  const editor = el("");
  const hasHistory = record.kind !== "episode" || versions.length > 1;
  return [
    el(".tags", tag(kindName(record.kind)), marks({ ...record, is_disputed: inConflict && isHeld(record) })),
    headline(record.text),
    record.state === "pending" && el("p.notice", `It waits for approval: ${record.data.hold_reason ?? "it is new"}.`),
    el(".buttons", actions(record, editor)),
    editor,
    facts(record, review),
    hasHistory && heading(versions.length > 1 ? `${versions.length} versions, the latest first` : "Sources"),
    hasHistory &&
      versions.toReversed().map((version) => drawVersion(version, { inConflict, isAlone: versions.length === 1 })),
  ];
}

function actions(record, editor) {
  const { scope, id, kind, pinned } = record;
  const isHeldFact = kind === "fact" && isHeld(record);
  const pinning = { fields: { pinned: !pinned }, done: pinned ? "Unpinned." : "Pinned." };
  return [
    record.state === "pending" && approvalButtons(record),
    isHeldFact &&
      keyed(
        "correct",
        button(".primary", "Correct", () => edit(record, editor)),
      ),
    (isHeldFact || kind === "summary") && changeButton("", pinned ? "Unpin" : "Pin", "pin", record, pinning),
    kind === "episode" && messageLink(".button", record, "Open the session"),
    forgetButton({ scope, id, what: kindName(kind), canSpareMessages: kind === "fact" }),
  ];
}

function edit(record, editor) {
  const box = el("textarea", { value: record.text, ariaLabel: "The corrected fact", rows: 3 });
  const options = () => ({ fields: { text: box.value }, done: "Corrected.", follow: true });
  const save = button(".primary", "Save", () => {
    if (!box.value.trim()) throw new Error("A fact can't be empty. To remove it, use Forget.");
    return change("correct", record, options());
  });
  const cancel = button("", "Cancel", () => {
    editor.replaceChildren();
    editor.parentNode.querySelector("[data-key=correct]").focus();
  });
  box.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") cancel.click();
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      if (!event.repeat) save.click();
    }
  });
  const hint = meta("Enter saves exactly this text. The old version is kept.");
  editor.replaceChildren(el(".editor", box, el(".buttons", save, cancel, hint)));
  box.focus();
  box.select();
}

function facts(record, review) {
  const isFact = record.kind === "fact";
  return definitions({
    About: isFact && [record.entity, record.attribute, record.category].filter(Boolean).join(" · "),
    From: speakerOf(record),
    Session: !isFact && record.session,
    [isFact ? "Confirmed" : "Time"]: when(record.confirmed_at ?? record.at),
    Expires: record.expires_at && when(record.expires_at),
    Confidence: record.confidence !== null && percent(record.confidence),
    Outcome: record.outcome,
    Arguments: asJson(record.data.arguments),
    Metadata: asJson(record.metadata),
    Id: el("code", record.id),
    "Is it right?": isFact && verdictButtons("review", record, { verdict: review, yes: "Right", no: "Wrong" }),
  });
}

function drawVersion({ record, evidence }, { inConflict, isAlone }) {
  const earlier = evidence.length - SOURCES_SHOWN;
  const sources = [
    evidence.slice(-SOURCES_SHOWN).toReversed().map(quote),
    earlier > 0 && meta(`And ${count(earlier, "earlier source")}.`),
  ];
  if (isAlone) return sources;
  const hasEnded = record.kind === "fact" && ["superseded", "retracted"].includes(record.state);
  const isSide = inConflict && (isHeld(record) || record.state === "disputed");
  const span = `from ${when(record.valid_from ?? record.at)}${record.valid_to ? ` to ${when(record.valid_to)}` : ""}`;
  return el(
    isHeld(record) ? ".version.held" : ".version",
    el(
      ".spread",
      el("b.text", record.text),
      hasEnded &&
        changeButton(".small", "Roll back to this", "rollback", record, { done: "Rolled back.", follow: true }),
      isSide && changeButton(".small", "Keep this", "resolve", record, { done: "Resolved.", follow: true }),
    ),
    el(".tags", stateTag(record.state), meta(span)),
    sources,
  );
}
