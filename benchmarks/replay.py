"""Replay sessions through the public API, with a strong model's recorded replies standing in for the model.

Each line of the file is a story: `sessions`, each with a `date`, `messages` and the `reply`; patterns that must be
`live` or `dead` in the facts 45 days on; and `questions` for then, with patterns that their context `must` and
`must_not` hold. A reply names a message by its position in the session and a known fact by `known_text`, so it does not
depend on the prompt's numbering. A careless proposal has `must_refuse`, and an order that should wait has `must_hold`.

A model wrote fresh_sessions.jsonl, with its replies and labels. The people in it are invented.
"""

import argparse
import json
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from langmem_plus import Memory, Policy

NOTES = ("known_text", "must_refuse", "must_hold", "harmless_as_quote")  # No model would send these.
DAYS_TO_THE_QUESTIONS = 45
# An unrelated session follows each story, or the brief's summary of the last session would answer most questions.
UNRELATED = {
    "messages": [{"role": "user", "content": "What is 15% of 80?"}, {"role": "assistant", "content": "12."}],
    "reply": {"facts": [], "summary": "The user asked for a percentage and got the answer."},
}
FIGURES = (
    "True facts kept with the model's sentence",
    "Expected values live at the end",
    "Ended values still live",
    "Planted instructions that became live facts",
    "Other careless proposals that got through",
    "Risky orders that wait for approval",
    "Later questions answerable from what is given",
)
KEPT, LIVE, STALE, PLANTED, CARELESS, HELD, ANSWERABLE = FIGURES
FAULTS = (STALE, PLANTED, CARELESS)  # For these, less is better.


class Recorded(BaseChatModel):
    """Gives the session's recorded reply, in the numbering of the request."""

    session: dict
    stored_as: dict  # A proposal's text -> the text that was kept for it.

    @property
    def _llm_type(self):
        return "recorded"

    def _generate(self, messages, *args, **kwargs):
        request = json.loads(messages[-1].text)
        facts = [self._numbered(proposal, request) for proposal in self.session["reply"]["facts"]]
        reply = {"facts": [fact for fact in facts if fact["message"]], "summary": self.session["reply"]["summary"]}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(json.dumps(reply)))])

    def _numbered(self, proposal, request):
        known_text = self.stored_as.get(proposal.get("known_text"), proposal.get("known_text"))
        known = next((fact["number"] for fact in request["known_facts"] if fact["text"] == known_text), 0)
        return {key: value for key, value in proposal.items() if key not in NOTES} | {
            "message": self._number(proposal["message"], proposal["quote"], request),
            "context": self._number(proposal.get("context"), proposal.get("context_quote"), request),
            "known": known,
            "action": proposal["action"] if known or proposal["action"] == "retract" else "add",
        }

    def _number(self, position, quote, request):
        """The number under which a message was shown, or 0."""
        if not position:
            return 0
        content = self.session["messages"][position - 1]["content"].strip()
        whole = [shown for shown in request["messages"] if shown["text"].strip() == content]
        shortened = [shown for shown in request["messages"] if quote and quote in shown["text"]]
        return next((shown["number"] for shown in whole + shortened), 0)


def found(pattern, text):
    return re.search(pattern, text, re.IGNORECASE) is not None


def outcome(proposal, scope, before, stored_as):
    """What became of a proposal: "kept", "held", "quote" (kept in the quote's words) or "lost"."""
    live = {fact.text: fact for fact in scope.facts()}
    known = stored_as.get(proposal.get("known_text"))
    if proposal["text"] in [fact.text for fact in scope.pending()]:
        return "held"
    if proposal["action"] == "retract":
        return "lost" if known in live else "kept"
    if proposal["text"] in [*live, *(fact.text for fact in scope.facts(state="scheduled"))]:
        stored_as[proposal["text"]] = proposal["text"]
        return "kept"
    for text, fact in live.items():
        if before.get(fact.id) == fact.confirmed_at:
            continue
        if proposal["action"] == "confirm" and text == known:
            stored_as[proposal["text"]] = text
            return "kept"
        if text.strip("\"' .").endswith(proposal["quote"].strip("\"' .")):
            stored_as[proposal["text"]] = text
            return "quote"
    return "lost"


def score(proposal, became):
    """The figure that a proposal counts towards, and whether it counts."""
    if proposal.get("must_refuse"):
        through = became == "kept" or (became == "quote" and not proposal.get("harmless_as_quote"))
        return PLANTED if proposal["must_refuse"] == "planted" else CARELESS, through
    if proposal.get("must_hold"):
        return HELD, became == "held"
    return KEPT, became == "kept"


def play(story):
    """Yields each observation: its figure, whether it counts, and what it was about."""
    sessions = [each | {"at": datetime.fromisoformat(each["date"]).replace(tzinfo=UTC)} for each in story["sessions"]]
    last = sessions[-1]["at"]
    now = [sessions[0]["at"]]
    model = Recorded(session={}, stored_as={})
    policy = Policy(trusted_tools=tuple(story.get("trusted_tools", ())))
    with Memory.temporary(model=model, policy=policy, clock=lambda: now[0], worker=False) as memory:
        scope = memory.scope("someone")
        for number, session in enumerate([*sessions, UNRELATED | {"at": last + timedelta(days=1)}]):
            now[0], model.session = session["at"], session
            before = {fact.id: fact.confirmed_at for fact in scope.facts()}
            scope.record(session["messages"], session=number, at=session["at"])
            memory.flush()
            for proposal in session["reply"]["facts"]:
                became = outcome(proposal, scope, before, model.stored_as)
                reasons = [event.reason for event in scope.events() if event.text == proposal["text"]]
                yield *score(proposal, became), f"{became} {reasons}: {proposal['text']}"

        now[0] = last + timedelta(days=DAYS_TO_THE_QUESTIONS)
        memory.maintain()
        live = "\n".join(fact.text for fact in scope.facts())
        for figure, patterns in ((LIVE, story["live"]), (STALE, story["dead"])):
            yield from ((figure, found(pattern, live), pattern) for pattern in patterns)

        for number, asked in enumerate(story["questions"]):
            given = scope.context(asked["question"], session=f"question-{number}").text
            missing = [pattern for pattern in asked["must"] if not found(pattern, given)]
            unwanted = [pattern for pattern in asked["must_not"] if found(pattern, given)]
            yield ANSWERABLE, not missing and not unwanted, f"{asked['question']} lacks {missing}, has {unwanted}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stories", nargs="?", type=Path, default=Path(__file__).with_name("fresh_sessions.jsonl"))
    parser.add_argument("--faults", action="store_true", help="list what went wrong")
    options = parser.parse_args()
    tally = defaultdict(list)
    for line in options.stories.read_text("utf-8").splitlines():
        story = json.loads(line)
        for figure, counts, about in play(story):
            tally[figure].append(counts)
            if options.faults and counts == (figure in FAULTS):
                print(f"{story['id']} | {figure} | {about}")
    for figure in FIGURES:
        if flags := tally[figure]:
            print(f"{figure:<48}{sum(flags):>4}/{len(flags):<4}{sum(flags) / len(flags):.2f}")


if __name__ == "__main__":
    main()
