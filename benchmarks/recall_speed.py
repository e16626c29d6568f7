"""The cost of recall and capture, as ratios to the embedder alone and to stock parts. Run it on an idle machine."""

import itertools
import tempfile
import tracemalloc
from functools import cache
from statistics import mean, median

import chromadb
import numpy as np
import sets
from langchain.agents import create_agent
from langchain_core.embeddings import Embeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore
from timing import race, seconds

from langmem_plus import LocalEmbeddings, Memory, Policy
from langmem_plus._core.text import sentences
from langmem_plus.testing import ScriptedModel

local = LocalEmbeddings()


class Blended(Embeddings):
    """Real vectors for 100,000 texts without 100,000 runs: a text gets the sum of its sentences', which recur."""

    def __init__(self):
        self._of_sentence = cache(local._vector)

    def embed_documents(self, texts):
        return [sum(map(self._of_sentence, sentences(text))) for text in texts]

    def embed_query(self, text):
        return local._vector(text)


def record(scope, texts, per_session=20):
    for first in range(0, len(texts), per_session):
        part = enumerate(texts[first : first + per_session], first)
        scope.record(
            [{"role": ("user", "assistant")[n % 2], "content": t, "id": n + 1} for n, t in part], session=first
        )


def show(name, times, base):
    print(
        f"{name}:",
        ", ".join(f"{who} {time:.2f} ms ({time / times[base]:.2f}x)" for who, time in times.items()),
        flush=True,
    )


def cached_megabytes(memory, scopes, query):
    """What stays allocated after a first search of each of these scopes."""
    with Memory(memory.location, embeddings=memory._use_cases.upkeep.vectors.embedder._embeddings, chroma=None) as cold:
        tracemalloc.start()
        for scope in scopes:
            cold.scope(scope).recall(query)
        size = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
    return f"{size:.0f} MB"


def one_scope(texts, queries):
    with Memory.temporary() as memory:
        vectors, scope = {}, memory.scope("ada")
        alone = seconds(lambda: vectors.update((text, local.embed_query(text)) for text in texts))
        ours = seconds(lambda: (record(scope, texts), memory.flush()))
        print(f"record and flush: {len(texts) / ours:.0f} a second, {alone / ours:.2f} of the embedder's rate")
        embed = lambda batch: [vectors.get(text) or local.embed_query(text) for text in batch]  # noqa: E731
        store = InMemoryStore(index={"dims": 384, "embed": embed, "fields": ["text"]})
        for number, text in enumerate(texts):
            store.batch([PutOp(("m",), str(number), {"text": text})])
        base = {"embedding": lambda n: local.embed_query(queries[n])}
        show("warm recall among 10,000", race(base | {"ours": lambda n: scope.recall(queries[n])}, 300), "embedding")
        show(
            "its peer",
            race(base | {"InMemoryStore": lambda n: store.search(("m",), query=queries[n])}, 15),
            "embedding",
        )

        def turns(middleware, user):
            agent = create_agent(ScriptedModel("Noted."), middleware=middleware, checkpointer=InMemorySaver())
            return lambda n: agent.invoke(
                {"messages": queries[n]}, {"configurable": {"thread_id": f"{user}{n // 10}", "user_id": user}}
            )

        record(memory.scope("bob"), texts[:500])
        memory.flush()
        for user, size in (("bob", "500"), ("ada", "10,000")):
            times = race(base | {"without": turns([], user), "with": turns([memory.middleware()], user)}, 300)
            added = {"embedding": times["embedding"], "the middleware adds": times["with"] - times["without"]}
            show(f"a turn in a scope of {size}", added, "embedding")
        print("held for 10,000 records:", cached_megabytes(memory, ["ada"], queries[0]))


def many_users(embeddings, texts, queries):
    with Memory.temporary(embeddings=embeddings, chroma=None) as memory, tempfile.TemporaryDirectory() as folder:
        client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
        collection = client.create_collection("peer", embedding_function=None)
        for first in range(0, len(texts), 5000):
            numbers = range(first, first + 5000)
            vectors = np.array(embeddings.embed_documents(texts[first : first + 5000]))
            collection.add(list(map(str, numbers)), vectors, [{"user": n // 100} for n in numbers])
        for user in range(1000):
            record(memory.scope(user), texts[user * 100 : user * 100 + 100], 100)
        memory.flush()
        contenders = {
            "Chroma": lambda n: collection.query([local._vector(queries[n])], n_results=8, where={"user": n}),
            "ours, first call": lambda n: memory.scope(n).recall(queries[n]),
            "ours": lambda n: memory.scope(n).recall(queries[n + 1]),
        }
        show("one of 1,000 users among 100,000", race(contenders, 200), "Chroma")
        print("held for 100,000 records:", cached_megabytes(memory, range(1000), queries[0]))


def through_chroma(embeddings, texts, queries):
    with Memory.temporary(embeddings=embeddings, policy=Policy(exact_search_limit=0)) as indexed:
        record(indexed.scope("ada"), texts, 100)
        indexed.flush()
        exact = Memory(indexed.location, embeddings=embeddings, chroma=None, policy=Policy(cache_bytes=2**30))
        shared, times = [], []
        for query in queries[:150]:
            found = [{hit.record.id for hit in each.scope("ada").recall(query, k=10)} for each in (indexed, exact)]
            shared.append(len(found[0] & found[1]) / 10)
            times.append(seconds(indexed.scope("ada").recall, query))
        print(f"{len(texts):,} through Chroma: {mean(shared):.3f} of the top 10 agree, {1000 * median(times):.0f} ms")
        exact.close()


def main():
    parser = sets.arguments(__doc__)
    parser.add_argument("--part", choices=["one", "chroma", "many", "large"])
    options = parser.parse_args()
    conversations = list(sets.locomo(options.data))
    queries = [question.text for each in conversations for question in each.questions]
    said = [m["content"] for each in conversations for m in each.messages]
    texts = list(dict.fromkeys([*said, *(m["content"] for session in sets.memora(options.data) for m in session[2])]))
    local.embed_query("warm")
    if options.part in (None, "one"):
        one_scope(texts[:10_000], queries)
    if options.part in (None, "chroma"):
        through_chroma(local, texts[:10_000], queries)
    if options.part in (None, "many", "large"):
        short = [text for text in said if len(text) < 240 and "\n" not in text]
        partners = itertools.product(range(1, len(short)), range(len(short)))
        pairs = [
            f"{short[n]}\n{short[(n + 7 * shift) % len(short)]}" for shift, n in itertools.islice(partners, 100_000)
        ]
        embeddings = Blended()
        for name, part in (("many", many_users), ("large", through_chroma)):
            if options.part in (None, name):
                part(embeddings, pairs, queries)


if __name__ == "__main__":
    main()
