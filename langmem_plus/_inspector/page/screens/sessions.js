// The conversations, the latest first.
import { listed } from "../api.js";
import { el } from "../dom.js";
import { clip, count, when } from "../format.js";
import { matchingMessages } from "../parts/messages.js";
import { pagedRows } from "../parts/pager.js";
import { highlighted, meta } from "../parts/text.js";
import { link, screen } from "../route.js";

const ABOUT_CHARS = 260;

export const sessions = {
  title: "Sessions",
  search: { label: "Search sessions and messages" },
  count: (overview) => overview.sessions,

  async draw(route) {
    const [page, messages] = await Promise.all([listed("sessions", route), matchingMessages(route)]);
    if (messages && !page.total) return messages;
    const row = ({ name, messages: size, at, opening, summary }) => {
      const about = route.q ? summary || opening : opening || summary; // It is the summary that a search matches.
      return link(
        ".row",
        { to: screen("sessions", { session: name }) },
        el(".spread", el("b.text", highlighted(name, route.q)), meta(count(size, "message"), when(at))),
        about && el(".text.quiet.flowing", highlighted(clip(about, ABOUT_CHARS), route.q)),
      );
    };
    return [pagedRows(page, route, { noun: "session", nothing: "Nothing has been said yet.", row }), messages];
  },
};
