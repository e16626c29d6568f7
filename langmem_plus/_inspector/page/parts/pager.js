// How long a list is, and the way to its other pages.
import { el } from "../dom.js";
import { count, number } from "../format.js";
import { link } from "../route.js";
import { empty } from "./text.js";

/** `field` is the route's field for the offset. `noun` is a word, or its singular and plural. */
export function pager({ total, size, offset, items }, field, noun, alsoChange = {}) {
  const whole = count(total, ...[noun].flat());
  if (total <= size) return el(".pager", el("span.meta", whole));
  const step = (label, to, exists) => {
    const target = { to: { [field]: to > 0 ? String(to) : "", ...alsoChange }, key: `${field} ${label}` };
    return exists ? link(".button.small", target, label) : el("span.button.small.disabled", label);
  };
  return el(
    ".pager",
    el("span.meta", `${number(offset + 1)}–${number(offset + items.length)} of ${whole}`),
    el(".buttons", step("Previous", offset - size, offset > 0), step("Next", offset + size, offset + size < total)),
  );
}

/** A page of rows under its pager. `nothing` says why the list is empty, if that is not for the search. */
export function pagedRows(page, route, { noun, nothing, row, field = "from" }) {
  if (!page.total) return route.q ? empty("Nothing here has all of those words.") : empty(...[nothing].flat());
  return [pager(page, field, noun), el(".rows", page.items.map(row))];
}
