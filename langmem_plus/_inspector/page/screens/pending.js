// What waits for approval.
import { approvalButtons } from "../actions.js";
import { listed } from "../api.js";
import { el } from "../dom.js";
import { when } from "../format.js";
import { pagedRows } from "../parts/pager.js";
import { recordLink } from "../parts/records.js";
import { highlighted, meta, tag } from "../parts/text.js";

export const pending = {
  title: "Pending",
  search: { label: "Search what waits for approval" },
  count: ({ states }) => (states.fact.pending ?? 0) + (states.lesson.pending ?? 0),
  needsAttention: true,

  async draw(route) {
    // The text is never cut short: one must be able to read all that one approves.
    const row = (record) =>
      el(
        ".row",
        recordLink(".text", record, highlighted(record.text, route.q)),
        record.data.hold_reason && el("p.reason", `Why it waits: ${record.data.hold_reason}`),
        el(
          ".spread",
          el(".tags", tag(record.kind), meta(record.session, when(record.at))),
          el(".buttons", approvalButtons(record)),
        ),
      );
    const nothing = [
      "Nothing waits for approval.",
      "Lessons, and orders that would change how the agent acts, are held here.",
    ];
    return pagedRows(await listed("pending", route), route, { noun: "item", nothing, row });
  },
};
