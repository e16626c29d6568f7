// What an agent would be given for any request, and what else a search finds.
import { api } from "../api.js";
import { el } from "../dom.js";
import { scopeName } from "../format.js";
import { weighedRow } from "../parts/records.js";
import { empty, heading, tag } from "../parts/text.js";

export const ask = {
  title: "Ask",
  search: { label: "Type a request, as a user would", submit: "Show" },

  async draw({ scope, q: query }) {
    if (!query.trim())
      return empty("See what the agent would be given for any request.", "Nothing is logged or remembered.");
    const [context, found] = await Promise.all([api("context", scope, { query }), api("search", scope, { query })]);
    const given = [...context.hits, ...context.brief];
    const givenIds = new Set(given.map(({ record }) => record.id));
    const row = ({ record, passage, reason, score }, extra) =>
      weighedRow(record, { text: passage, reason, score, extra });
    const foundRow = (hit) => row(hit, givenIds.has(hit.record.id) ? tag("given", "good") : tag("not given"));
    const others = context.shared.map(scopeName).join(", ");
    return [
      heading(
        "The agent would be given",
        `At the start of a new session${others && `, also reading ${others}, as it last did`}.`,
      ),
      context.text ? el("pre", context.text) : el("p.notice", "Nothing. No memory bears on this request."),
      given.length > 0 && [
        heading("Why"),
        el(
          ".rows",
          given.map((item) => row(item)),
        ),
      ],
      heading(
        "What a search of this scope finds",
        "Best first. The agent gets only what passes the gate and fits the budget.",
      ),
      found.length ? el(".rows", found.map(foundRow)) : el("p.meta", "Nothing."),
    ];
  },
};
