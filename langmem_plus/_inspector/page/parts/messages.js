// The messages that have the words searched for, from any session.
import { listed, offsetOf } from "../api.js";
import { el } from "../dom.js";
import { when } from "../format.js";
import { pagedRows } from "./pager.js";
import { messageLink, speakerOf } from "./records.js";
import { heading, highlighted, meta } from "./text.js";

/** Nothing, unless there is a search and it finds some. */
export async function matchingMessages(route) {
  if (!route.q.trim()) return null;
  const page = await listed("episodes", route, { offset: offsetOf(route.messagesFrom) });
  const row = (message) => {
    const about = meta(speakerOf(message), message.session, when(message.at));
    return messageLink(".row", message, el(".text", highlighted(message.excerpt, route.q)), about);
  };
  const rows = pagedRows(page, route, { noun: "message", row, field: "messagesFrom" });
  return page.total > 0 && el(".messages", heading("Messages with these words"), rows);
}
