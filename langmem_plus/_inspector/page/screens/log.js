// What was refused, merged or retired, and why.
import { listed } from "../api.js";
import { el } from "../dom.js";
import { when } from "../format.js";
import { pagedRows } from "../parts/pager.js";
import { highlighted, meta, tag } from "../parts/text.js";
import { detail, link } from "../route.js";

export const log = {
  title: "Log",
  search: { label: "Search the log" },

  async draw(route) {
    const row = ({ action, reason, text, session, at, record_id: id }) => {
      const content = [
        text && el(".text", highlighted(text, route.q)),
        el(".tags", tag(action), el("span.text.quiet", highlighted(reason, route.q)), meta(session, when(at))),
      ];
      return id ? link(".row", { to: detail({ id }), key: `${action} ${at} ${id}` }, content) : el(".row", content);
    };
    const nothing = ["The log is empty.", "It lists the facts that were refused, merged or retired, with the reason."];
    return pagedRows(await listed("events", route), route, { noun: ["entry", "entries"], nothing, row });
  },
};
