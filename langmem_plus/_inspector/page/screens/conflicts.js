// Pairs of values that neither trust nor order can decide between.
import { changeButton } from "../actions.js";
import { listed } from "../api.js";
import { el } from "../dom.js";
import { clip, when } from "../format.js";
import { pagedRows } from "../parts/pager.js";
import { recordLink } from "../parts/records.js";
import { meta } from "../parts/text.js";

const TOAST_CHARS = 120;

export const conflicts = {
  title: "Conflicts",
  search: { label: "Search conflicts" },
  count: (overview) => overview.conflicts,
  needsAttention: true,

  async draw(route) {
    const row = ({ current, challenger }) =>
      el(
        ".row",
        el("b", current.attribute ?? "Which is right?"),
        el(".sides", side(current, "holds now"), side(challenger, "disputes it")),
      );
    return pagedRows(await listed("conflicts", route), route, { noun: "conflict", nothing: "No open conflicts.", row });
  },
};

function side(fact, role) {
  return el(
    ".side",
    recordLink(".text", fact, fact.text),
    meta(role, `from the ${fact.source}`, when(fact.at)),
    changeButton("", "Keep this", "resolve", fact, { done: `Kept: ${clip(fact.text, TOAST_CHARS)}` }),
  );
}
