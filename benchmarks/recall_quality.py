"""Evidence recall@10, beside LangGraph's InMemoryStore with the same embedder."""

from statistics import mean

import sets
from langgraph.store.memory import InMemoryStore

from langmem_plus import LocalEmbeddings, Memory


def main():
    data = sets.arguments(__doc__).parse_args().data
    ours, theirs = [], []
    for corpus in sets.locomo(data):
        store = InMemoryStore(index={"dims": 384, "embed": LocalEmbeddings(), "fields": ["text"]})
        for message in corpus.messages:
            store.put(("m",), message["id"], {"text": f"{message['name']}: {message['content']}"})
        with Memory.temporary() as memory:
            scope = memory.scope(corpus.name)
            corpus.record(scope)
            memory.flush()
            for question in corpus.questions:
                found = {hit.record.message_ids[0] for hit in scope.recall(question.text, k=10, kinds=["episode"])}
                ours.append(mean(id in found for id in question.evidence))
                found = {item.key for item in store.search(("m",), query=question.text, limit=10)}
                theirs.append(mean(id in found for id in question.evidence))
    print(f"LoCoMo, {len(ours)} questions: langmem_plus {mean(ours):.3f}, InMemoryStore {mean(theirs):.3f}")


if __name__ == "__main__":
    main()
