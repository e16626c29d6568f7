// Every version of every fact, with a bar for the time in which it held.
import { listed } from "../api.js";
import { el } from "../dom.js";
import { clip, day, month, when } from "../format.js";
import { pagedRows, pager } from "../parts/pager.js";
import { isHeld, marks, recordLink } from "../parts/records.js";
import { highlighted, meta } from "../parts/text.js";

const TEXT_CHARS = 200;

const began = (fact) => fact.valid_from ?? fact.at;

export const timeline = {
  title: "Timeline",
  search: { label: "Search the timeline" },

  async draw(route) {
    const page = await listed("timeline", route);
    if (!page.total) return pagedRows(page, route, { nothing: "No facts yet, so there is no timeline." });
    const times = page.items.flatMap((fact) => [began(fact), fact.valid_to ?? page.now]).map(Date.parse);
    const axis = { start: Math.min(...times), end: Math.max(...times), now: page.now };
    const byMonth = Map.groupBy(page.items, (fact) => month(began(fact)));
    return [
      pager(page, "from", "version"),
      el(".axis", meta("A blue bar still holds."), el(".spread", meta(day(axis.start)), meta(day(axis.end)))),
      [...byMonth].map(([name, facts]) => [
        el("h3", name),
        el(
          ".rows",
          facts.map((fact) => row(fact, axis, route.q)),
        ),
      ]),
    ];
  },
};

function row(fact, axis, typed) {
  const share = (time) => (Date.parse(time) - axis.start) / (axis.end - axis.start || 1);
  const bar = el(isHeld(fact) ? ".bar.held" : ".bar");
  const [from, to] = [share(began(fact)), share(fact.valid_to ?? axis.now)];
  Object.assign(bar.style, { left: `min(${100 * from}%, 100% - 8px)`, width: `${100 * Math.max(to - from, 0)}%` });
  const span = fact.valid_to ? `${when(began(fact))} to ${when(fact.valid_to)}` : `from ${when(began(fact))}`;
  const text = el(".text", highlighted(clip(fact.text, TEXT_CHARS), typed));
  return recordLink(".row.span", fact, el("", text, el(".tags", marks(fact), meta(span))), el(".track", bar));
}
