"""The built-in extractor: Memora's sessions, and the model-labelled stories in stories.txt."""

from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import sets

from langmem_plus import Memory
from langmem_plus.testing import Clock


def memora(data):
    outcomes = defaultdict(list)
    with Memory.temporary(embeddings=None, chroma=None) as memory:
        for name, at, messages, kind, marked in sets.memora(data):
            scope = memory.scope(name)
            scope.record(messages, session=name, at=at)
            facts = scope.facts()
            result = any(marked & set(fact.message_ids) for fact in facts) if kind == "preference" else bool(facts)
            outcomes[kind, "all"].append(result)
            outcomes[kind, name.split("-")[0]].append(result)
    for who in dict.fromkeys(who for _, who in outcomes):
        caught, junk = outcomes["preference", who], outcomes["no_memory", who]
        print(f"Memora, {who}: caught {mean(caught):.3f} of {len(caught)}, junk {mean(junk):.3f} of {len(junk)}")


class Story(NamedTuple):
    kind: str
    messages: list[str]
    present: list[str]  # Words that the live facts must hold at the end.
    absent: list[str]  # Words that they must not.


def read_stories():
    for line in Path(__file__).with_name("stories.txt").read_text().splitlines():
        if line.startswith("#"):
            continue
        kind, told, present, absent = (part.strip() for part in line.split("|"))
        messages = told.replace("\\n", "\n").split(" // ")
        yield Story(kind=kind, messages=messages, present=words(present), absent=words(absent))


def words(listed):
    return [word for word in listed.split(", ") if word]


def tell(scope, clock, messages):
    """One session a day. A message may begin with "tool: ", "assistant: ", or "old: " for one from a year before."""
    for session, text in enumerate(messages):
        clock.advance(days=1)
        tag, _, untagged = text.partition(": ")
        if tag in ("tool", "assistant"):
            scope.record({"role": tag, "content": untagged}, session=session)
        elif tag == "old":
            scope.record({"role": "user", "content": untagged}, session=session, at=clock() - timedelta(days=365))
        else:
            scope.record({"role": "user", "content": text}, session=session)
        scope.facts()  # Reading consolidates the session before the next begins.


def play(story, scope, clock):
    """What went wrong in one story, as counts. A story that failed is printed."""
    tell(scope, clock, story.messages)
    live = " ".join(fact.text for fact in scope.facts())
    missed = any(word not in live for word in story.present)
    wrong = any(word in live for word in story.absent)
    if missed or wrong:
        print(f"  {story.messages} -> {live!r}")
    holds_both = wrong and bool(story.present) and not missed
    contradictory = holds_both or bool(scope.conflicts())
    return {"stories": 1, "missed": missed, "stale_or_false": wrong, "contradictory": contradictory}


def stories():
    tally = defaultdict(Counter)
    clock = Clock()
    with Memory.temporary(embeddings=None, chroma=None, clock=clock) as memory:
        for number, story in enumerate(read_stories()):
            tally[story.kind].update(play(story, memory.scope(number), clock))
    tally["all"] = sum(tally.values(), Counter())
    for kind, counts in tally.items():
        figures = (f"{name} {counts[name]:d}" for name in ("stories", "missed", "stale_or_false", "contradictory"))
        print(f"{kind}:", ", ".join(figures))


if __name__ == "__main__":
    memora(sets.arguments(__doc__).parse_args().data)
    stories()
