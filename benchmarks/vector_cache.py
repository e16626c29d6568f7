"""Keeps the default embedder's vectors in a file, so that a second run need not embed the same texts again."""

import sqlite3
import threading

import numpy as np

from langmem_plus import LocalEmbeddings


def add_option(parser):
    parser.add_argument("--cache", metavar="FILE", help="keep the embedder's vectors in this SQLite file between runs")


def install(path):
    """Route every `LocalEmbeddings` of this process through the file. Several processes may share it."""
    db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    db.execute("pragma journal_mode = wal")
    db.execute("pragma synchronous = off")
    db.execute("create table if not exists v(t text primary key, v blob)")
    lock = threading.Lock()  # Memory embeds on several threads.
    compute = LocalEmbeddings._vector

    def cached(embeddings, text):
        with lock:
            row = db.execute("select v from v where t = ?", (text,)).fetchone()
        if row:
            return np.frombuffer(row[0], np.float32)
        vector = compute(embeddings, text).astype(np.float32)
        with lock:
            db.execute("insert or ignore into v values (?, ?)", (text, vector.tobytes()))
        return vector

    # Patched in place, since Memory would treat a subclass as some other embedder, and so rank differently.
    LocalEmbeddings._vector = cached
