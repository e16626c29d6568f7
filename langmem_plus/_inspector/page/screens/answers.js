// The requests that agents have answered with this memory, the latest first.
import { listed } from "../api.js";
import { el } from "../dom.js";
import { clip, NO_REQUEST, when } from "../format.js";
import { hitsOf } from "../parts/injections.js";
import { matchingMessages } from "../parts/messages.js";
import { pagedRows } from "../parts/pager.js";
import { highlighted, meta } from "../parts/text.js";
import { detail, link, screen } from "../route.js";

const REQUEST_CHARS = 200;

export const answers = {
  title: "Answers",
  search: { label: "Find an answer by any of its words" },
  count: (overview) => overview.injections,

  async draw(route) {
    const page = await listed("injections", route);
    // An answer that was imported, or is older than the log, is still a message.
    const messages = !page.total && (await matchingMessages(route));
    if (messages) return [el("p.notice", "No answer in the log of what agents were given has these words."), messages];
    const row = ({ injection, excerpt }) =>
      link(
        ".row",
        { to: detail({ answer: injection.id }), isCurrent: (now) => now.answer === injection.id },
        injection.query
          ? el("b.text.flowing", highlighted(clip(injection.query, REQUEST_CHARS), route.q))
          : el(".quiet", NO_REQUEST),
        el(".text.quiet", highlighted(excerpt, route.q)),
        meta(injection.session, when(injection.at), `${hitsOf(injection).length} recalled`),
      );
    const nothing = [
      "No agent has used this scope yet.",
      "Each request that goes through the middleware will be listed here.",
    ];
    const everywhere = link(".small", { to: screen("sessions", { q: route.q }) }, "Search older and imported messages");
    return [pagedRows(page, route, { noun: "answer", nothing, row }), route.q && page.total > 0 && el("p", everywhere)];
  },
};
