// The screens, in the order of their tabs. Each has a `title` and a `draw(route)`. It may have the options of its
// `search` box, and a `count(overview)` for its tab.
import { answers } from "./answers.js";
import { ask } from "./ask.js";
import { conflicts } from "./conflicts.js";
import { conversation } from "./conversation.js";
import { entities } from "./entities.js";
import { facts } from "./facts.js";
import { lessons } from "./lessons.js";
import { log } from "./log.js";
import { pending } from "./pending.js";
import { quality } from "./quality.js";
import { sessions } from "./sessions.js";
import { timeline } from "./timeline.js";

export const SCREENS = { facts, timeline, entities, sessions, answers, ask, pending, conflicts, lessons, quality, log };

export const viewOf = (route) => (Object.hasOwn(SCREENS, route.view) ? route.view : "facts");

export function screenOf(route) {
  return viewOf(route) === "sessions" && route.session ? conversation : SCREENS[viewOf(route)];
}
