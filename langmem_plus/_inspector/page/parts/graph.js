// A picture of entities and the links between them. The names are real links, laid over lines drawn in SVG.
import { el } from "../dom.js";
import { detail, link } from "../route.js";

export const MAX_NODES = 12;
const SVG = "http://www.w3.org/2000/svg";
const CENTRE = { x: 50, y: 50 }; // Places are in percent of the picture.
const RADIUS = { x: 36, y: 41 };

const isUsersOwn = (node) => node.other_names.some((name) => /^(my|our) /i.test(name));

/** The nodes stand in a ring around `centre`. Without one, the user is there, linked to those called "my …". */
export function graph(nodes, centre) {
  const ring = neighboursTogether(nodes.slice(0, MAX_NODES));
  const places = new Map(ring.map((node, index) => [node.id, placeOnRing(index, ring.length)]));
  const lines = document.createElementNS(SVG, "svg");
  lines.setAttribute("viewBox", "0 0 100 100");
  lines.setAttribute("preserveAspectRatio", "none");
  lines.ariaHidden = "true";
  for (const node of ring) {
    if (centre || isUsersOwn(node)) lines.append(line(CENTRE, places.get(node.id), centre ? "link" : "own"));
    const later = node.links.filter((id) => places.has(id) && id > node.id);
    lines.append(...later.map((id) => line(places.get(node.id), places.get(id), "link")));
  }
  const name = (node) => {
    const target = {
      to: detail({ entity: node.id }),
      isCurrent: (route) => route.entity === node.id,
      key: `node ${node.id}`,
    };
    return placed(link(".node", target, { title: node.name }, node.name), places.get(node.id));
  };
  const middle =
    (centre || ring.some(isUsersOwn)) && placed(el("span.node.centre", centre?.name ?? "the user"), CENTRE);
  return el(".graph", { role: "group", ariaLabel: "Links between entities" }, lines, middle, ring.map(name));
}

/** In the order of a walk along the links, which keeps lines short. */
function neighboursTogether(nodes) {
  const unvisited = new Map(nodes.map((node) => [node.id, node]));
  const ordered = [];
  function visit(node) {
    if (!node || !unvisited.delete(node.id)) return;
    ordered.push(node);
    for (const id of node.links) visit(unvisited.get(id));
  }
  nodes.forEach(visit);
  return ordered;
}

function placeOnRing(index, total) {
  const angle = (2 * Math.PI * index) / total;
  return { x: CENTRE.x + RADIUS.x * Math.sin(angle), y: CENTRE.y - RADIUS.y * Math.cos(angle) };
}

function placed(node, { x, y }) {
  Object.assign(node.style, { left: `${x}%`, top: `${y}%` });
  return node;
}

function line(from, to, kind) {
  const node = document.createElementNS(SVG, "line");
  const attributes = { x1: from.x, y1: from.y, x2: to.x, y2: to.y, class: kind };
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}
