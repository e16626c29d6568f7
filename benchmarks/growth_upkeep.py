"""How importing, maintenance, purging and the outbox grow. Each compares two sizes in one run."""

import argparse
import itertools
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from timing import race, seconds

from langmem_plus import Memory, Policy
from langmem_plus._index.chroma_sync import ChromaSync
from langmem_plus._loop.forget.purge import Purger
from langmem_plus.testing import Clock, HashEmbeddings

PLAIN = {"embeddings": None, "chroma": None, "worker": False}


def one_value(memory, sql):
    with closing(sqlite3.connect(Path(memory.location) / "memory.sqlite3")) as db:
        return db.execute(sql).fetchone()[0]


def importing():
    def run(attribute, count):
        with Memory.temporary(**PLAIN) as memory, tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "facts.csv"
            path.write_text("attribute,value\n" + "".join(f"{attribute},item {n}\n" for n in range(count)))
            return seconds(memory.scope("ada").import_facts, path)

    for attribute, sort in (("likes", "that add up"), ("location", "that supersede")):
        ratios = [run(attribute, 1000) / run(attribute, 100) for _ in range(3)]
        print(f"import_facts, 100 to 1,000 values {sort}: {statistics.median(ratios):.1f}x")


def aged(scopes, messages):
    """A memory whose messages are all archived, and whose facts all last."""
    clock = Clock()
    memory = Memory.temporary(clock=clock, **PLAIN)
    for user in range(scopes):
        said = ["I live in Leeds.", *(f"Note number {n}." for n in range(messages))]
        memory.scope(user).record([{"role": "user", "content": text} for text in said], session="old")
    memory.flush()
    clock.advance(days=200)
    memory.maintain()
    clock.advance(days=2)
    return memory


def maintaining():
    memories = {"small": aged(50, 20), "scopes": aged(500, 20), "archive": aged(50, 200)}
    versions = {name: one_value(memory, "SELECT sum(version) FROM scopes") for name, memory in memories.items()}
    times = race({name: lambda _, memory=memory: memory.maintain() for name, memory in memories.items()}, 200)
    for name in ("scopes", "archive"):
        writes = one_value(memories[name], "SELECT sum(version) FROM scopes") - versions[name]
        print(
            f"maintain() with nothing to do, ten times the {name}: {times[name] / times['small']:.2f}x, {writes} writes"
        )
    for memory in memories.values():
        memory.close()


def outbox():
    sizes = []
    for rounds in (2, 20):
        with Memory.temporary(**PLAIN | {"embeddings": HashEmbeddings(16)}) as memory:
            for round in range(rounds):
                memory.scope("ada").record([f"Note {round}, {n}." for n in range(100)], session=round)
                memory.flush()
            sizes.append(one_value(memory, "SELECT count(*) FROM outbox"))
    print(f"the outbox with chroma=None, after 200 and 2,000 messages: {sizes[0]} and {sizes[1]} rows")


def timed(owner, name, spent):
    """Add the time of every call of a method to a list."""
    method = getattr(owner, name)

    def call(*args, **options):
        start = time.perf_counter()
        try:
            return method(*args, **options)
        finally:
            spent.append(time.perf_counter() - start)

    setattr(owner, name, call)


def trickle(records):
    """Forget one record a second, from the start of one purge until Chroma has caught up."""
    with Memory.temporary(embeddings=HashEmbeddings(64), policy=Policy(purge_delay=1)) as memory:
        for user in range(records // 100):
            memory.scope(user).record([f"Note {user} and {n}." for n in range(100)], session="s")
        memory.flush()
        purges, drains = [], []
        timed(Purger, "_rewrite_files", purges)
        timed(ChromaSync, "drain", drains)
        started = time.time()
        for user in itertools.cycle(range(records // 100)):
            scope = memory.scope(user)
            scope.forget(scope.episodes()[0].id)
            time.sleep(1)
            if purges and one_value(memory, "SELECT count(*) FROM outbox") < 250:
                break
        cycle = int(one_value(memory, "SELECT value FROM settings WHERE name = 'purge_rests_until'")) / 1e6 - started
        busy = sum(purges) + sum(drains)
        print(
            f"a trickle of forget among {records:,} records: Chroma caught up in {time.time() - started:.0f} s, after "
            f"{len(purges)} purge. The next is due at {cycle:.0f} s, so purging takes {busy / cycle:.1%} of the time"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="*", default=[10_000, 100_000], help="for the trickle of forget")
    options = parser.parse_args()
    importing()
    maintaining()
    outbox()
    for records in options.records:
        trickle(records)


if __name__ == "__main__":
    main()
