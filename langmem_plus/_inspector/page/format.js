// Numbers, times and names as the page shows them.

const DAY = { year: "numeric", month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" };
const moments = new Intl.DateTimeFormat("en-GB", { ...DAY, ...CLOCK });
const days = new Intl.DateTimeFormat("en-GB", DAY);
const months = new Intl.DateTimeFormat("en-GB", { year: "numeric", month: "long" });

export const NO_REQUEST = "(The request was forgotten, said incognito, or had no text)";

/** In the browser's zone, which it names. */
export const when = (time) => moments.format(new Date(time));
export const day = (time) => days.format(new Date(time));
export const month = (time) => months.format(new Date(time));
export const number = (n) => n.toLocaleString("en");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const scopeName = (labels) => labels.join(" / ");
export const kindName = (kind) => (kind === "episode" ? "message" : kind);
/** It never cuts an emoji in half. */
export const clip = (text, length) =>
  text.length > length ? `${text.slice(0, length).replace(/\p{Surrogate}$/u, "")}…` : text;
