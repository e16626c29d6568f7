// The quality report, the background work, and facts to review.
import { verdictButtons } from "../actions.js";
import { api, listed } from "../api.js";
import { el } from "../dom.js";
import { count, number, percent } from "../format.js";
import { pagedRows } from "../parts/pager.js";
import { quote, recordLink } from "../parts/records.js";
import { definitions, heading, meta } from "../parts/text.js";

const QUOTES_SHOWN = 2;

export const quality = {
  title: "Quality",

  async draw(route) {
    const [stats, sample] = await Promise.all([api("stats", route.scope), listed("reviews", route)]);
    return [
      el(
        ".cards",
        card("Stale facts", stats.stale_rate, "of the facts given are long unconfirmed"),
        card("Contradictions", stats.contradiction_rate, "of live facts are in an open conflict"),
        card("Retrieval precision", stats.retrieval_precision, "of ratings say useful", "Rate memories under Answers"),
        card("Fact accuracy", stats.fact_accuracy, "of reviews say right", "Review the facts below"),
      ),
      heading("Background work"),
      definitions({
        Queued: count(stats.pending_jobs, "session"),
        "Not embedded": count(stats.unembedded, "piece"),
        "Model calls": `${number(stats.model_calls)}, with ${number(stats.input_tokens)} tokens in and ${number(stats.output_tokens)} out`,
        Actions: Object.entries(stats.outcomes)
          .map(([outcome, total]) => `${outcome}: ${number(total)}`)
          .join(", "),
      }),
      stats.failed_jobs.map((job) =>
        el("p.notice.text", `Session ${job.session} failed ${count(job.attempts, "time")}: ${job.error}`),
      ),
      heading(
        "Is this right?",
        "Live facts in a random order. A verdict counts towards the accuracy, and changes nothing else.",
      ),
      pagedRows(sample, route, { noun: "fact", nothing: "No facts to review.", row: review }),
    ];
  },
};

function card(title, rate, note, withoutData = "No data yet") {
  const hasData = rate !== null;
  return el(
    ".card",
    el("h4", title),
    el("strong", hasData ? percent(rate) : "–"),
    meta(hasData ? note : withoutData),
  );
}

function review(fact) {
  const verdicts = verdictButtons("review", fact, { verdict: fact.review, yes: "Right", no: "Wrong" });
  return el(
    ".row",
    el(".spread", recordLink(".text", fact, fact.text), verdicts),
    fact.evidence.slice(-QUOTES_SHOWN).map(quote),
  );
}
