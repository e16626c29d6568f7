// The facts in one state.
import { listed } from "../api.js";
import { el } from "../dom.js";
import { number } from "../format.js";
import { pagedRows } from "../parts/pager.js";
import { factRow } from "../parts/records.js";
import { empty } from "../parts/text.js";
import { link } from "../route.js";

const STATES = {
  live: "Holds now",
  dormant: "Has faded, and is given only when a request clearly points at it",
  scheduled: "Will hold from a later date",
  disputed: "Challenges a live fact",
  pending: "Waits for approval",
  archived: "Set aside, and found only by a search",
  superseded: "Replaced by a later version",
  retracted: "No longer holds",
  rejected: "Turned down",
};

export const facts = {
  title: "Facts",
  search: { label: "Search facts" },
  count: (overview) => overview.states.fact.live,

  async draw(route) {
    const state = Object.hasOwn(STATES, route.state) ? route.state : "live";
    const page = await listed("facts", route, { state });
    const counts = page.states;
    const chip = (name) => {
      const target = { to: { state: name, from: "" }, isCurrent: () => name === state };
      return link(".chip", target, { title: STATES[name] }, `${name} ${number(counts[name] ?? 0)}`);
    };
    const offered = Object.keys(STATES).filter((name) => counts[name] || name === state || name === "live");
    const nothing = [
      `No ${state} facts.`,
      state === "live" && "Facts come from what the user says, and from remember().",
    ];
    const elsewhere = offered.filter((name) => counts[name]).map((name) => `${number(counts[name])} ${name}`);
    const isElsewhere = route.q && !page.total && elsewhere.length > 0;
    return [
      offered.length > 1 && el("nav.chips", { ariaLabel: "States" }, offered.map(chip)),
      state !== "live" && el("p.meta", `${STATES[state]}.`),
      isElsewhere
        ? empty(`No ${state} fact has all of those words.`, `Found in other states, above: ${elsewhere.join(", ")}.`)
        : pagedRows(page, route, { noun: "fact", nothing, row: (fact) => factRow(fact, route.q) }),
    ];
  },
};
