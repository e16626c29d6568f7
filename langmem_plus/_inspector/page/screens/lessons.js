// The approved lessons, and how they have fared.
import { listed } from "../api.js";
import { el } from "../dom.js";
import { count } from "../format.js";
import { pagedRows } from "../parts/pager.js";
import { marks, recordLink } from "../parts/records.js";
import { highlighted, meta, tag } from "../parts/text.js";

export const lessons = {
  title: "Lessons",
  search: { label: "Search lessons" },
  count: ({ states }) => (states.lesson.live ?? 0) + (states.lesson.dormant ?? 0),

  async draw(route) {
    const row = (lesson) => {
      const { tool, seen = 1, helped = 0, did_not_help: failed = 0 } = lesson.data;
      const tries = helped + failed;
      const record = meta(
        seen > 1 && `learned ${count(seen, "time")}`,
        tries ? `helped ${helped} of ${count(tries, "time")}` : "not tried yet",
      );
      return recordLink(
        ".row",
        lesson,
        el(".text", highlighted(lesson.text, route.q)),
        el(".tags", tag(tool), marks(lesson), record),
      );
    };
    const nothing = [
      "No approved lessons.",
      "When a tool call fails and a changed one succeeds, a lesson appears under Pending.",
    ];
    return pagedRows(await listed("lessons", route), route, { noun: "lesson", nothing, row });
  },
};
