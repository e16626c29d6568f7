"""Disk and time per turn, beside SqliteSaver. Both run in WAL mode with synchronous=FULL.

Each side runs with a plain list of messages, and with a DeltaChannel that takes a snapshot every 50 updates.
"""

import argparse
import sqlite3
import tempfile
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState
from timing import DeltaState, chat, megabytes, race, tenth_turns

from langmem_plus import Memory

STATES = {"plain": MessagesState, "DeltaChannel": DeltaState}
PAIRS = (("plain", "plain"), ("plain", "DeltaChannel"), ("DeltaChannel", "DeltaChannel"))  # Ours, and the peer's.
TIMED_TURNS = 25  # One round from snapshot to snapshot, since a turn is two updates.


def settled_megabytes(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return megabytes(path)


@contextmanager
def fresh_savers():
    """A saver for each side and state, and the file that it writes."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as opened:
        savers, files = {}, {}
        for state in STATES:
            memory = opened.enter_context(Memory(Path(folder, state), embeddings=None))
            savers["ours", state] = memory.checkpointer
            files["ours", state] = Path(folder, state, "threads.sqlite3")
            files["peer", state] = Path(folder, f"{state}.sqlite3")
            savers["peer", state] = opened.enter_context(SqliteSaver.from_conn_string(str(files["peer", state])))
        yield savers, files


def show(turn, times, disk=None):
    for ours, peers in PAIRS:
        mine, other = times["ours", ours], times["peer", peers]
        line = f"turn {turn}, ours {ours}, SqliteSaver {peers}: {mine:.1f} against {other:.1f} ms, {other / mine:.2f}x"
        if disk:
            line += f"; {disk['ours', ours]:.1f} against {disk['peer', peers]:.1f} MB"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, nargs="+", default=[300, 1000], help="the lengths to report, rising")
    lengths = parser.parse_args().turns
    with fresh_savers() as (savers, _):
        chats = {key: partial(chat, saver, state=STATES[key[1]]) for key, saver in savers.items()}
        show(10, tenth_turns(chats, threads=40))
    with fresh_savers() as (savers, files):
        turns, done = {key: chat(saver, state=STATES[key[1]]) for key, saver in savers.items()}, 0
        for length in lengths:
            race(turns, length - TIMED_TURNS - done)
            times, done = race(turns, TIMED_TURNS), length
            show(length, times, {key: settled_megabytes(file) for key, file in files.items()})


if __name__ == "__main__":
    main()
