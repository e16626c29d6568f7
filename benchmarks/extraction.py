"""The built-in extractor: Memora's sessions, and the model-labelled stories in stories.txt."""

from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path
from statistics import mean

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


def read_stories():
    for line in Path(__file__).with_name("stories.txt").read_text().splitlines():
        if not line.startswith("#"):
            kind, told, present, absent = (part.strip() for part in line.split("|"))
            yield (
                kind,
                told.replace("\\n", "\n").split(" // "),
                *(list(filter(None, w.split(", "))) for w in (present, absent)),
            )


def tell(scope, clock, messages):
    for session, text in enumerate(messages):
        clock.advance(days=1)
        tag, _, rest = text.partition(": ")
        role = tag if tag in ("tool", "assistant") else "user"
        at = clock() - timedelta(days=365) if tag == "old" else None
        scope.record(
            {"role": role, "content": rest if tag == "old" or role != "user" else text}, session=session, at=at
        )
        scope.facts()


def stories():
    tally, clock = defaultdict(Counter), Clock()
    with Memory.temporary(embeddings=None, chroma=None, clock=clock) as memory:
        for number, (kind, messages, present, absent) in enumerate(read_stories()):
            scope = memory.scope(number)
            tell(scope, clock, messages)
            live = " ".join(fact.text for fact in scope.facts())
            missed, wrong = any(word not in live for word in present), any(word in live for word in absent)
            both = wrong and bool(present) and not missed
            tally[kind].update(
                stories=1, missed=missed, stale_or_false=wrong, contradictory=both or bool(scope.conflicts())
            )
            if missed or wrong:
                print(f"  {messages} -> {live!r}")
    for kind, counts in {**tally, "all": sum(tally.values(), Counter())}.items():
        print(
            f"{kind}:",
            ", ".join(f"{name} {counts[name]:d}" for name in ("stories", "missed", "stale_or_false", "contradictory")),
        )


if __name__ == "__main__":
    memora(sets.arguments(__doc__).parse_args().data)
    stories()
