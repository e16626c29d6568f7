"""kill -9 at random moments of each kind of work, and what is wrong with the memory afterwards.

Each trial makes a folder, kills its writer one or more times, and checks what is left.
"""

import argparse
import gc
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from functools import cache
from itertools import count
from pathlib import Path

from forking import Forked, fork_chroma_helpers, in_a_fork
from timing import filler, seconds

from langmem_plus import Memory, StorageError
from langmem_plus._attached import Operator
from langmem_plus._db import migrations
from langmem_plus._db.cipher import key_of
from langmem_plus._db.location import open_location
from langmem_plus._index import analyser, pieces
from langmem_plus.testing import HashEmbeddings

TESTS = Path(__file__).parent.parent / "tests"
sys.path += [str(TESTS), str(TESTS / "compatibility")]
import crashing  # noqa: E402
import released_data  # noqa: E402

KILLS_PER_FOLDER = 10  # Later ones land in the recovery from earlier ones.
KEYS = [None, f"x'{'1' * 64}'", f"x'{'2' * 64}'"]  # Raw keys, so that no kill is spent on stretching a passphrase.
NOTES = 40
PIECE_SIZES = (150, 250)


def announce(*words):
    print(*words, flush=True)


def kill(work, *args, within, chance, rounds=1):
    """Kill `work` at most `within` seconds after it has said "ready" so many times. Returns its lines, as words."""
    with Forked(work, *args) as child:
        lines = []
        while rounds:
            lines.append(child.stdout.readline())
            assert lines[-1], "the writer ended by itself"
            rounds -= lines[-1].startswith(b"ready")
        time.sleep(chance.random() * within)
        child.kill()
        lines += child.stdout
    return [line.decode().split() for line in lines if line.endswith(b"\n")]


def acknowledged(lines):
    return [line[1] for line in lines if line[0] == "acknowledged"]


def contents(folder, key=None):
    """Every row of a memory, and what its files' own checks find."""
    found = {}
    with closing(open_location(folder, create=False, key=key_of(key))) as opened:
        for part, database in (("memory", opened.records), ("threads", opened.threads)):
            found[part, "damage"] = database.damage()
            with database.read() as tx:
                for table in migrations.tables(part):
                    found[table] = Counter(tx.all(f"SELECT * FROM {table}"))
    return found


def writing(phase, within):
    """Trials of one phase of `crashing.write_until_killed`."""

    def trial(folder, kills, chance):
        sessions = []
        for number in range(kills):
            arguments = (folder, f"r{number}", phase)
            lines = kill(crashing.write_until_killed, *arguments, within=within, chance=chance, rounds=2)
            sessions += acknowledged(lines)
        return in_a_fork(crashing.problems, folder, sessions)[0]

    return trial


@cache
def migrated():
    """The released folder's rows after a migration that was not killed, and how long that takes."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "memory")
        released_data.install("folder", folder)
        took = seconds(lambda: open_location(folder).close())
        return contents(folder), took


def migration(folder, kills, chance):
    def migrate():
        announce("ready")
        opened = open_location(folder)
        announce("done")
        opened.close()

    expected, took = migrated()
    problems = Counter()
    while kills:
        shutil.rmtree(folder, ignore_errors=True)
        released_data.install("folder", folder)
        if ["done"] not in kill(migrate, within=took, chance=chance):  # A kill that came too late does not count.
            kills -= 1
            problems["rows_differ"] += contents(folder) != expected
    return problems


def change_of_key(folder, kills, chance):
    """Round and round: encrypt, change the key, decrypt."""

    def key(step):
        return KEYS[step % len(KEYS)]

    def change_from(first):
        announce("ready")
        for step in count(first):
            Operator.change_key(str(folder), key(step), key(step + 1))
            announce("acknowledged", step + 1)

    def contents_if_it_opens(step):
        try:
            return contents(folder, key(step))
        except StorageError:
            return None

    released_data.install("folder", folder)
    took = seconds(Operator.change_key, str(folder), key(0), key(1))
    step, expected, problems = 1, contents(folder, key(1)), Counter()
    for _ in range(kills):
        step += len(acknowledged(kill(change_from, step, within=1.5 * took, chance=chance)))
        found = contents_if_it_opens(step)
        if found is None:  # The change that was killed had been decided.
            step += 1
            found = contents_if_it_opens(step)
        problems["rows_differ"] += found != expected
        problems["copies_left"] += any(folder.glob(".new-key*"))
    return problems


def reindexing(folder, kills, chance):
    """Each new version of the analyser cuts the notes otherwise than the last, so they need new vectors too."""

    def open_at(version):
        analyser.ANALYSER_VERSION, pieces.PIECE_CHARS = version, PIECE_SIZES[version % 2]
        return Memory(folder, embeddings=HashEmbeddings(64), chroma=None, worker=False, strict=True)

    def indexed(memory):
        """Each record's pieces."""
        by_record = {}
        with memory._location.records.read() as tx:
            for record, *piece in tx.all("SELECT record, start, vector FROM pieces ORDER BY record, start"):
                by_record.setdefault(record, []).append(piece)
        return by_record

    def reindex(version):
        with open_at(version) as memory:
            before = indexed(memory)
            took = seconds(memory.flush)
            return before, indexed(memory), took

    def fill():
        with open_at(0) as memory:
            memory.scope("ada").record([{"role": "assistant", "content": filler(n)} for n in range(NOTES)], session="s")
            memory.flush()

    def reindex_from(first):
        for version in count(first):
            with open_at(version) as memory:
                announce("ready", version)
                memory.flush()

    in_a_fork(fill)
    even, odd, took = in_a_fork(reindex, 1)
    assert even != odd
    version, problems = 1, Counter()
    for _ in range(kills):
        version = int(kill(reindex_from, version + 1, within=took, chance=chance)[-1][1])
        left, finished, _ = in_a_fork(reindex, version)
        problems["gap_in_the_index"] += sum(left.get(record) not in (even[record], odd[record]) for record in even)
        problems["not_finished"] += finished != (odd if version % 2 else even)
    return problems


TRIALS = {
    "capture": writing("capture", within=0.01),
    "consolidation": writing("consolidation", within=0.01),
    "chroma": writing("chroma", within=0.05),
    "purge": writing("purge", within=0.03),
    "migration": migration,
    "reindexing": reindexing,
    "key": change_of_key,
}


def warm_up():
    """Do once what every fork would otherwise do for itself."""
    crashing.MESSAGES = 8
    fork_chroma_helpers()
    with Memory.temporary(embeddings=HashEmbeddings(64), chroma=None, worker=False) as memory:
        memory.scope("ada").record("I love tea.", session="s")
        memory.flush()
        memory.scope("ada").erase()
    gc.freeze()  # A collection in a fork would copy every page that it looks at.


def run(trial, kills, chance):
    problems = Counter()
    for done in range(0, kills, KILLS_PER_FOLDER):
        with tempfile.TemporaryDirectory() as scratch:
            problems += trial(Path(scratch, "memory"), min(KILLS_PER_FOLDER, kills - done), chance)
    return problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="in all, shared evenly among the phases")
    parser.add_argument("--phase", choices=TRIALS, action="append")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    phases, chance = options.phase or list(TRIALS), random.Random(options.seed)
    warm_up()
    for position, phase in enumerate(phases):
        kills = len(range(position, options.kills, len(phases)))
        start = time.perf_counter()
        problems = run(TRIALS[phase], kills, chance)
        took = time.perf_counter() - start
        print(f"{phase}: {kills} kills in {took:.0f} s; problems: {dict(problems) or 'none'}", flush=True)


if __name__ == "__main__":
    main()
