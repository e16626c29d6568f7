// One person, project or company: its links and its facts.
import { api, offsetOf } from "../api.js";
import { el } from "../dom.js";
import { forgetButton } from "../parts/forgetting.js";
import { graph, MAX_NODES } from "../parts/graph.js";
import { pager } from "../parts/pager.js";
import { factRow } from "../parts/records.js";
import { heading, rows } from "../parts/text.js";
import { detail, link } from "../route.js";

export async function drawEntity({ scope, entity: id, factsFrom }) {
  const { entity, linked, facts } = await api("entity", scope, { id, offset: offsetOf(factsFrom) });
  const undrawn = linked.slice(MAX_NODES).map((node) => link(".tag", { to: detail({ entity: node.id }) }, node.name));
  return [
    el("h2.text", entity.name),
    entity.other_names.length > 0 && el("p.meta.note", `Also called ${entity.other_names.join(", ")}`),
    el(".buttons", forgetButton({ scope, id, what: "entity", canSpareMessages: true })),
    heading("Facts"),
    pager(facts, "factsFrom", "fact"),
    rows(facts.items.map((fact) => factRow(fact))),
    linked.length > 0 && [heading("One fact away"), graph(linked, entity), el(".tags", undrawn)],
  ];
}
