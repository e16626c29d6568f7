// The people, projects and companies that are known.
import { listed } from "../api.js";
import { el } from "../dom.js";
import { count } from "../format.js";
import { graph, MAX_NODES } from "../parts/graph.js";
import { pagedRows } from "../parts/pager.js";
import { highlighted, meta } from "../parts/text.js";
import { detail, link } from "../route.js";

export const entities = {
  title: "Entities",
  search: { label: "Search entities by any name" },

  async draw(route) {
    const page = await listed("entities", route);
    const row = (entity) => {
      const target = { to: detail({ entity: entity.id }), isCurrent: (now) => now.entity === entity.id };
      const about = meta(entity.other_names.join(", "), count(entity.fact_count, "fact"));
      return link(".row", target, el(".text", highlighted(entity.name, route.q)), about);
    };
    const legend = "A solid line is a fact that names both. A dashed line joins the user to those they call “my …”.";
    const extent = page.items.length > MAX_NODES ? ` The first ${MAX_NODES} of this page are drawn.` : "";
    const nothing = ["No entities yet.", "They are the people, projects and companies that facts are about."];
    return [
      page.total > 0 && [graph(page.items), el("p.meta.note", legend + extent)],
      pagedRows(page, route, { noun: ["entity", "entities"], nothing, row }),
    ];
  },
};
