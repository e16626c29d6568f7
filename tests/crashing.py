"""Kills a writer with SIGKILL in a chosen phase, and checks the memory afterwards. benchmarks/kills.py uses it too."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

from langmem_plus import Memory
from langmem_plus._db import settings
from langmem_plus._index import embedded
from langmem_plus._index.pieces import unpack
from langmem_plus.testing import HashEmbeddings

PHASES = ("capture", "consolidation", "chroma", "purge")
MESSAGES = 60


def write_until_killed(folder, name, phase):
    memory = Memory(folder, embeddings=HashEmbeddings(64))
    ada = memory.scope("ada")

    def begin(current):
        helper = embedded._helper.get()._process
        if current == phase:
            print("ready", helper.pid if helper else 0, flush=True)

    if phase == "chroma":  # Start Chroma first, so that the kill lands in a write.
        ada.remember("Warms up.")
        memory.flush()
    for batch in range(1000):
        session = f"{name}x{batch}"
        texts = [f"I love thing{session}.", *(f"Note {session}n{n} here." for n in range(MESSAGES - 1))]
        begin("capture")
        ada.record([{"role": "user", "content": text, "id": n + 1} for n, text in enumerate(texts)], session=session)
        print("acknowledged", session, flush=True)
        begin("consolidation")
        ada.facts()
        if phase == "chroma":
            while memory._worker.vectors.embed_next():
                pass
            begin("chroma")
            memory.flush()
        if phase == "purge":
            memory.scope("gone").remember(f"Secret zyxwort {session}.")
            memory.scope("gone").erase(purge=False)
            begin("purge")
            memory.scope("gone").erase()


def kill_once(folder, name, phase, chance):
    """Returns the sessions whose writes were acknowledged."""
    command = [sys.executable, __file__, str(folder), name, phase]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        lines, rounds = [], chance.randint(1, 3)
        while rounds:
            lines.append(child.stdout.readline().split())
            assert lines[-1], "the writer ended by itself"
            rounds -= lines[-1][0] == "ready"
        time.sleep(chance.random() * {"chroma": 0.08, "purge": 0.03}.get(phase, 0.015))
        child.kill()
        if helper := int(lines[-1][1]):
            with suppress(ProcessLookupError):
                os.kill(helper, signal.SIGKILL)
        lines += map(str.split, child.stdout)
    return [line[1] for line in lines if line[0] == "acknowledged" and len(line) == 2]


def problems(folder, acknowledged):
    """What is wrong with the memory, by kind, and the number of records checked."""
    with Memory(folder, embeddings=HashEmbeddings(64), strict=True) as memory:
        memory.scope("gone").erase()
        memory.flush()
        ada, worker = memory.scope("ada"), memory._worker
        sizes = Counter(episode.session for episode in ada.episodes())
        facts = Counter(fact.session for fact in ada.facts(attribute="likes") for _ in fact.message_ids)
        with worker.db.read() as tx:
            scope, token = tx.one("SELECT id, token FROM scopes")
            build = settings.get(tx, "chroma_build")
            vectors = tx.all("SELECT p.id, kind, vector FROM pieces p JOIN records ON seq = record")
        copies = Counter(vector for _, _, vector in vectors)
        found = Counter(
            lost=sum(session not in sizes for session in acknowledged),
            torn_or_doubled=sum(size != MESSAGES or facts[session] != 1 for session, size in sizes.items()),
            not_in_chroma=abs(len(vectors) - worker.chroma_sync.chroma.count(build)),
            # With no kill at all, Chroma's graph leaves about one in 5,000 of these near-alike vectors unreachable.
            not_found_by_chroma=sum(
                piece not in worker.chroma_sync.query(scope, token, [kind], unpack([vector])[0], 10)
                for piece, kind, vector in vectors
                if copies[vector] == 1  # Facts of one kind share a hint, and ten hits can't hold all its copies.
            ),
        )
    found["erased_text_left"] = sum(b"zyxwort" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return +found, len(vectors)


if __name__ == "__main__":
    write_until_killed(*sys.argv[1:])
