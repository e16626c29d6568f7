// Forgetting, in one dialog: first what will go, then the receipt.
import { busyWith, button } from "../actions.js";
import { api } from "../api.js";
import { byId, el, present } from "../dom.js";
import { clip, count, number } from "../format.js";
import { detail, go, refresh, screen } from "../route.js";
import { speakerOf } from "./records.js";
import { heading, rows, tag } from "./text.js";

const LISTED = 100;
const TEXT_CHARS = 300;
// A receipt's counts, in the page's words. Any other is shown under the receipt's own name.
const COUNTED = {
  facts: ["fact"],
  lessons: ["lesson"],
  episodes: ["message"],
  sentences: ["sentence"],
  summaries: ["summary", "summaries"],
  "messages blanked in checkpoints": ["copy in a thread", "copies in threads"],
  injections: ["mention under Answers", "mentions under Answers"],
  vectors: ["search index entry", "search index entries"],
};

/** For a record or an entity. With `canSpareMessages`, there is a choice of taking only the sentences that state it. */
export function forgetButton({ scope, id, what, canSpareMessages }) {
  return button(".danger", "Forget…", async () => {
    let exchange = true; // As in the preview that is shown.
    const preview = el("", foreseen(await api("preview_forget", scope, { id })));
    const sparing = el("input", { type: "checkbox" });
    sparing.addEventListener("change", async () => {
      await busyWith(sparing, async () => {
        const wanted = !sparing.checked;
        preview.replaceChildren(...present(foreseen(await api("preview_forget", scope, { id, exchange: wanted }))));
        exchange = wanted;
      });
      sparing.checked = !exchange;
    });
    const choice =
      canSpareMessages &&
      el("label", sparing, " Take only the sentences that state it, and keep the rest of each message");
    confirm(`Forget this ${what}?`, [choice, preview], () => api("forget", scope, { id, exchange }), detail());
  });
}

export function forgetSessionButton(scope, session) {
  return button(".danger", "Forget the session…", async () => {
    const { messages, records } = await api("preview_forget_session", scope, { session });
    const preview = [
      el(
        "p",
        `${count(messages, "message")} will go, with the session's thread and its log of what the model was given.`,
      ),
      records.length > 0 && [heading("So will these, which have no other source"), contents({ records, passages: [] })],
    ];
    confirm("Forget this session?", preview, () => api("forget_session", scope, { session }), screen("sessions"));
  });
}

/** `leave` is the change of route that takes the deleted thing off the page. */
function confirm(question, preview, forget, leave) {
  const dialog = el("dialog", { ariaLabel: question });
  const closeButton = (label) =>
    el("button", { type: "button", onclick: (event) => void (event.detail <= 1 && dialog.close()) }, label);
  function show(title, body, close, ...others) {
    dialog.replaceChildren(el("h2", title), el(".scrolls", body), el(".buttons", close, others));
    if (!dialog.isConnected) document.body.append(dialog); // Also if it was closed while the deletion ran.
    if (!dialog.open) dialog.showModal();
    close.focus();
  }
  const proceed = button(".danger.primary", "Forget for good", async () => {
    const receipt = await forget();
    go(leave, { replace: true });
    await refresh();
    show("Forgotten", describe(receipt), closeButton("Done"));
  });
  dialog.addEventListener("close", () => {
    if (dialog.open) return;
    dialog.remove();
    // The button that opened it has gone with what was forgotten.
    if (document.activeElement === document.body) byId("list").focus({ preventScroll: true });
  });
  addEventListener("popstate", () => dialog.close(), { once: true });
  show(question, [el("p.meta", "This can't be undone."), preview], closeButton("Cancel"), proceed);
}

function contents({ records, passages }) {
  const items = [
    ...records.map((record) => [record.kind === "episode" ? speakerOf(record) : record.kind, record.text]),
    ...passages.map((passage) => ["passage", passage]),
  ];
  const row = ([kind, text]) => el(".row", el(".text", tag(kind), " ", clip(text, TEXT_CHARS)));
  const more = items.length > LISTED && el("p.meta", `And ${number(items.length - LISTED)} more.`);
  return [items.length > 0 && rows(items.slice(0, LISTED).map(row)), more];
}

function amounts({ removed }) {
  const known = Object.keys(COUNTED).filter((what) => removed[what]);
  const others = Object.keys(removed).filter((what) => !known.includes(what));
  const named = [
    ...known.map((what) => count(removed[what], ...COUNTED[what])),
    ...others.map((what) => `${what} (${number(removed[what])})`),
  ];
  return new Intl.ListFormat("en-GB").format(named) || "nothing";
}

const foreseen = (receipt) => [el("p", `This will remove ${amounts(receipt)}.`), contents(receipt)];

function describe(receipt) {
  return [
    el("p", `Removed ${amounts(receipt)}.`),
    el(
      "p",
      receipt.purged
        ? "It has been purged from the memory's files."
        : "It is invisible now, but has yet to be purged from the files.",
    ),
    contents(receipt),
    receipt.unreached.length > 0 && [
      heading("Out of reach"),
      el(
        "ul",
        receipt.unreached.map((limit) => el("li", limit)),
      ),
    ],
  ];
}
