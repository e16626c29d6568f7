"""Disk and time per turn, beside SqliteSaver. Both run in WAL mode with synchronous=FULL."""

import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from timing import compare_savers, megabytes

from langmem_plus import Memory


def settled_megabytes(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return megabytes(path)


@contextmanager
def fresh_savers():
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours", "threads.sqlite3"), Path(folder, "theirs.sqlite3")
        with Memory(ours.parent, embeddings=None) as memory, SqliteSaver.from_conn_string(str(theirs)) as peer:
            yield memory.checkpointer, peer, lambda: (settled_megabytes(ours), settled_megabytes(theirs))


if __name__ == "__main__":
    compare_savers(fresh_savers, (300, 1000))
