"""What `where=` adds to `recall`, on the exact path and through Chroma. Run it on an idle machine.

python benchmarks/filtered_recall.py [messages]
"""

import random
import sys
from functools import cache

import numpy as np
from timing import PROSE, race

from langmem_plus import LocalEmbeddings, Memory, Policy
from langmem_plus.testing import HashEmbeddings

PER_SESSION = 20
ROUNDS = 60
FILTERS = {
    "no filter": lambda _: None,
    "half": lambda round: {"channel": ("web", "mail")[round % 2]},
    "a quarter": lambda round: {"region": round % 4},
    "a tenth": lambda round: {"product": f"p{round % 10}"},
    "one session": lambda round: {"ticket": f"T{round}"},
    "a range": lambda round: {"number": {"$gte": round}},
}


class QuickVectors(HashEmbeddings):
    """Stored texts get sums of their words' vectors. A query also pays for the local model, as a real one does."""

    def __init__(self):
        super().__init__(384)
        self.local = LocalEmbeddings()
        self.of_word = cache(lambda word: np.array(HashEmbeddings.embed_query(self, word)))

    def embed_documents(self, texts):
        return [sum(map(self.of_word, text.split())).tolist() for text in texts]

    def embed_query(self, text):
        self.local.embed_query(text)
        return self.embed_documents([text])[0]


def measure(name, messages, **options):
    chance, words = random.Random(0), PROSE.split()

    def phrase(length):
        start = chance.randrange(len(words) - length)
        return " ".join(words[start : start + length])

    with Memory.temporary(embeddings=QuickVectors(), **options) as memory:
        scope = memory.scope("ada")
        for number in range(messages // PER_SESSION):
            said = [{"role": ("user", "assistant")[n % 2], "content": phrase(14)} for n in range(PER_SESSION)]
            labels = {"channel": ("web", "mail")[number % 2], "product": f"p{number % 10}", "ticket": f"T{number}"}
            scope.record(said, session=number, metadata=labels | {"region": number % 4, "number": number})
        memory.flush()
        scope.recall("warm up")
        # Each call has a new query, so that none gains from a cache.
        contenders = {
            label: lambda round, where=where: scope.recall(phrase(7), where=where(round))
            for label, where in FILTERS.items()
        }
        times = race(contenders, ROUNDS)
    shown = (f"{label} {time:.1f} ms ({time / times['no filter']:.2f}x)" for label, time in times.items())
    print(f"{name}, {messages:,} messages:", ", ".join(shown), flush=True)


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 10_000
    measure("exact", size, chroma=None)
    measure("Chroma", size, policy=Policy(exact_search_limit=1000))
