// Buttons that change the memory. One press is one change.
import { api } from "./api.js";
import { byId, el, keyed } from "./dom.js";
import { currentRoute, detail, go, refresh, sameScope } from "./route.js";

const TOAST_MS = 6000;
let toastTimer;

export function toast(text, { failed = false } = {}) {
  const holder = byId("toast");
  holder.togglePopover(false); // Shown anew, it lies above a dialog that has opened since.
  holder.togglePopover(true);
  holder.replaceChildren(el(failed ? ".failed" : "", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => holder.replaceChildren(), TOAST_MS);
}

/** Run `action` with its control marked as busy, unless it is so already, and report a failure. */
export async function busyWith(control, action) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    toast(error.message, { failed: true });
  } finally {
    control.ariaBusy = null;
  }
}

/**
 * The first click of a double click may have put another button under the pointer, so a second click never counts.
 * Nor does a key that is held down.
 */
export function button(spec, label, action) {
  const onclick = (event) => void (event.detail <= 1 && busyWith(event.currentTarget, action));
  const onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  };
  return el(`button${spec}`, { type: "button", onclick, onkeydown }, label);
}

/** Make a change to a record, say so, and show the result. With `follow`, the new version takes the open one's place. */
export async function change(name, record, { fields, done, follow = false }) {
  const before = currentRoute();
  const result = await api(name, record.scope, { id: record.id, ...fields });
  const now = currentRoute();
  toast(done);
  const isStillOpen = now.id && now.id === before.id && sameScope(now.scope, record.scope);
  if (follow && isStillOpen) go(detail({ id: result.id }), { replace: true });
  await refresh();
}

export function changeButton(spec, label, name, record, options) {
  return keyed(
    `${name} ${record.id}`,
    button(spec, label, () => change(name, record, options)),
  );
}

/** A pair of buttons, of which the one that matches `verdict` is pressed. */
export function verdictButtons(name, record, { verdict, yes, no, fields }) {
  const choice = (label, good) => {
    const options = { fields: { ...fields, good }, done: `Marked as ${label.toLowerCase()}.` };
    const node = keyed(`${label} ${record.id}`, changeButton(".small", label, name, record, options));
    node.ariaPressed = String(verdict === good);
    return node;
  };
  return el(".buttons", choice(yes, true), choice(no, false));
}

export function approvalButtons(record) {
  return [
    changeButton(".primary", "Approve", "approve", record, { done: "Approved.", follow: true }),
    changeButton("", "Reject", "reject", record, { done: "Rejected." }),
  ];
}
