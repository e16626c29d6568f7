// What can be open beside a list.
import { drawAnswer } from "./answer.js";
import { drawEntity } from "./entity.js";
import { drawRecord } from "./record.js";

/** The function that draws what the route has open, if anything. */
export function openDetail(route) {
  if (route.id) return drawRecord;
  if (route.answer) return drawAnswer;
  if (route.entity) return drawEntity;
  return null;
}
