"""Retrieval quality, beside LangGraph's InMemoryStore and plain Chroma with the same embedder."""

from collections import defaultdict
from functools import cache, partial
from statistics import mean

import chromadb
import sets
import vector_cache
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from langmem_plus import LocalEmbeddings, Memory, Policy
from langmem_plus.testing import Clock

embed = cache(LocalEmbeddings().embed_query)
POLICIES = {"default": Policy(), "classic weights": Policy.classic()}


def in_memory_store(texts):
    store = InMemoryStore(index={"dims": 384, "embed": lambda batch: list(map(embed, batch)), "fields": ["text"]})
    for key, text in texts.items():
        store.batch([PutOp(("m",), key, {"text": text})])
    return lambda query, k: [item.key for item in store.search(("m",), query=query, limit=k)]


def plain_chroma(texts):
    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection(f"peer{len(client.list_collections())}", embedding_function=None)
    keys = list(texts)
    for batch in (keys[first : first + 5000] for first in range(0, len(keys), 5000)):
        collection.add(batch, embeddings=[embed(texts[key]) for key in batch])
    return lambda query, k: collection.query([embed(query)], n_results=k)["ids"][0]


def evidence_recall(corpora, peers, **options):
    scores = defaultdict(lambda: defaultdict(list))
    for corpus in corpora:
        clock = Clock()
        with Memory.temporary(chroma=None, clock=clock, **options) as memory:
            corpus.record(memory.scope("s"))
            memory.flush()
            texts = {m["id"]: ": ".join(filter(None, [m.get("name"), m["content"]])) for m in corpus.messages}
            searches = {name: peer(texts) for name, peer in peers.items()}
            for name, policy in POLICIES.items() if peers else [("default", Policy())]:
                scope = Memory(memory.location, chroma=None, clock=clock, policy=policy, worker=False, **options).scope(
                    "s"
                )
                searches[name] = lambda query, k, scope=scope: [
                    hit.record.message_ids[0] for hit in scope.recall(query, k=k, kinds=["episode"])
                ]
            for question in corpus.questions:
                clock.now = question.asked
                for name, search in searches.items():
                    found = search(question.text, 10)
                    scores[name]["recall@10"].append(mean(id in found for id in question.evidence))
                    if question.is_update:
                        older, *_, newer = (found.index(id) if id in found else 10 for id in question.evidence)
                        scores[name]["newer above older"].append(newer < older)
    for name, measures in scores.items():
        print(
            f"  {name}:", ", ".join(f"{measure} {mean(each):.3f} of {len(each)}" for measure, each in measures.items())
        )


def gate(data, name, given):
    applied, unrelated = [], []
    for number, rows in enumerate(sets.prefeval(data)):
        families, inject = {fact: family for family, fact, _ in rows}, given(number, [fact for _, fact, _ in rows])
        for family, fact, request in rows:
            injected = inject(request)
            applied.append(fact in injected)
            unrelated.append(sum(families[each] != family for each in injected))
    print(f"  {name}: applied {mean(applied):.3f}, unrelated {mean(unrelated):.2f} a request")


def our_gate(data, name, embeddings):
    def given(number, facts):
        scope = memory.scope(number)
        for fact in facts:
            scope.remember(fact)

        def inject(request):
            context = scope.context(request)
            return [record.text for record in (*context.brief, *(hit.record for hit in context.hits))]

        return inject

    with Memory.temporary(chroma=None, embeddings=embeddings) as memory:
        gate(data, name, given)


def main():
    parser = sets.arguments(__doc__)
    parser.add_argument("--reranker", help="measure this cross-encoder on LoCoMo instead; needs sentence-transformers")
    parser.add_argument("--embedder", help="measure the gate with this model instead; needs sentence-transformers")
    vector_cache.add_option(parser)
    options = parser.parse_args()
    if options.cache:
        vector_cache.install(options.cache)
    data, peers = options.data, {"InMemoryStore": in_memory_store, "plain Chroma": plain_chroma}
    if options.reranker:
        from langchain_community.cross_encoders import HuggingFaceCrossEncoder

        return evidence_recall(sets.locomo(data), {}, reranker=HuggingFaceCrossEncoder(model_name=options.reranker))
    if options.embedder:
        from langchain_community.embeddings import HuggingFaceEmbeddings

        return our_gate(data, options.embedder, HuggingFaceEmbeddings(model_name=options.embedder))
    print("PrefEval")
    gate(data, "InMemoryStore, top 5", lambda _, facts: partial(in_memory_store({fact: fact for fact in facts}), k=5))
    our_gate(data, "default", "local")
    our_gate(data, "no embedder", None)
    print("LoCoMo")
    evidence_recall(sets.locomo(data), peers)
    print("LongMemEval, pooled with Memora: not comparable with published LongMemEval-S figures")
    return evidence_recall([sets.longmemeval(data)], peers)


if __name__ == "__main__":
    main()
