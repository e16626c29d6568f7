// Small pieces of text that every screen uses.
import { el, present } from "../dom.js";

export const meta = (...parts) => el("span.meta", present(parts).join(" · "));
export const empty = (headline, advice) => el(".empty", el("p", headline), advice && el("p.meta", advice));
export const heading = (text, note) => [el("h3", text), note && el("p.meta.note", note)];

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
