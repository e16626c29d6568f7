"""The built-in extractor: Memora's sessions, the model-labelled stories in stories.txt, and its precision on chat.

For precision, write a sample with --sample, have each row labelled, and pass the labels to --score. A label is a line
of JSON, such as {"id": 7, "keep": true}. A fact is worth keeping if its message says it of the speaker, it can be
understood by itself, and it could help in a later conversation.
"""

import json
import random
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import sets

from langmem_plus import Memory
from langmem_plus._extraction.english import people, rules, work
from langmem_plus.testing import Clock

SAMPLE_SIZE = 200
SEED = 0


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


def chat_facts(data):
    """Each fact that the rules find in a chat, once. They were developed on every other chat, from the first."""
    for set_name in ("locomo", "beam"):
        for number, chat in enumerate(sets.chats(data, set_name)):
            origin = {"set": set_name, "chat": chat.name, "half": "untouched" if number % 2 else "development"}
            first_said_in = {}
            for message in chat.messages:
                if message["role"] == "user":
                    claims = rules.extract(message["content"], subject=message.get("name", "User"))
                    if "name" not in message:
                        claims += people.extract(message["content"], known_names=())
                        claims += [stated.claim for stated in work.extract(message["content"], "", known=())]
                    for claim in claims:
                        first_said_in.setdefault(claim.text, message["content"])
            for fact, message in first_said_in.items():
                yield origin | {"fact": fact, "message": message}


def sample(data):
    facts = list(chat_facts(data))
    drawn = random.Random(SEED).sample(facts, min(SAMPLE_SIZE, len(facts)))
    print(f"{len(drawn)} of {len(facts)} facts")
    return [{"id": id} | fact for id, fact in enumerate(drawn)]


def write_sample(data, path):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in sample(data)), encoding="utf-8")


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def score(sample_path, labels_path):
    rows = read_rows(sample_path)
    keep = {label["id"]: label.get("keep") for label in read_rows(labels_path)}
    if unlabelled := [row["id"] for row in rows if not isinstance(keep.get(row["id"]), bool)]:
        raise SystemExit(f'{labels_path} needs "keep": true or false for the ids {unlabelled}.')
    groups = defaultdict(list)
    for row in rows:
        for group in ("all", row["half"], row["set"]):
            groups[group].append(keep[row["id"]])
    for group, labels in sorted(groups.items()):
        print(f"{group}: worth keeping {mean(labels):.3f} of {len(labels)}")


def main():
    parser = sets.arguments(__doc__)
    parser.add_argument("--sample", type=Path, help="write facts from LoCoMo and BEAM to this file, to be labelled")
    parser.add_argument("--score", type=Path, nargs=2, metavar=("SAMPLE", "LABELS"), help="score a labelled sample")
    options = parser.parse_args()
    if options.sample:
        write_sample(options.data, options.sample)
    elif options.score:
        score(*options.score)
    else:
        memora(options.data)
        stories()


if __name__ == "__main__":
    main()
