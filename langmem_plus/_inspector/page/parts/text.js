// Small pieces of text that every screen uses.
import { el, keyed, present } from "../dom.js";

const HEADLINE_CHARS = 120;

export const meta = (...parts) => el("span.meta", present(parts).join(" · "));
export const empty = (headline, advice) => el(".empty", el("p", headline), advice && el("p.meta", advice));
export const heading = (text, note) => [el("h3", text), note && el("p.meta.note", note)];
export const headline = (text) => el(text.length > HEADLINE_CHARS ? "p.text.long.lead" : "h2.text", text);
export const rows = (items) => el(".rows", items);

/** `key` tells it from others with the same label, so that it stays open when its pane is drawn again. */
export const folded = (label, content, key = "") => el("details", keyed(label + key, el("summary", label)), content);

/** `tone` is one of the page's own words, never stored text. */
export const tag = (text, tone = "") => text && el(`span.tag.${tone}`, text);

/** The text, with the words that were searched for marked. */
export function highlighted(text, typed) {
  const words = typed.match(/[\p{L}\p{N}]+/gu) ?? [];
  // A single letter, as an apostrophe leaves, would be marked all over.
  const telling = words.length > 1 ? words.filter((word) => !/^[a-z]$/i.test(word)) : words;
  if (!telling.length) return text;
  const anyWord = new RegExp(`(${telling.sort((one, other) => other.length - one.length).join("|")})`, "iu");
  return text.split(anyWord).map((part, index) => (index % 2 ? el("mark", part) : part));
}

export function definitions(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value);
  return el(
    "dl",
    given.map(([name, value]) => [el("dt", name), el("dd", value)]),
  );
}
