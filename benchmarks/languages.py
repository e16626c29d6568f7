"""What `context` gives in other languages, with the default embedder and with a multilingual one.

Each line of languages.jsonl is an invented user, with facts, the requests that each fact bears on, and requests that
none bears on. One model wrote those. Another, which saw only the facts, wrote the lines on when they matter.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

from langmem_plus import Memory
from langmem_plus.testing import ScriptedModel

USERS = [json.loads(line) for line in Path(__file__).with_name("languages.jsonl").read_text("utf-8").splitlines()]


def reply(user, *, with_matters):
    """What an extraction model would answer, if each of the user's facts had been one message."""
    facts = [
        {
            "message": number,
            "quote": fact["text"],
            "text": fact["text"],
            "attribute": f"fact_{number}",
            "importance": fact["importance"],
            "matters": fact["matters"] if with_matters else "",
        }
        for number, fact in enumerate(user["facts"], 1)
    ]
    return json.dumps({"facts": facts, "summary": "A chat."})


def ask(user, embeddings, *, with_matters):
    """Whether each request got its fact, how many other facts it got, and whether each unrelated one got nothing."""
    applied, others = [], []
    model = ScriptedModel(reply(user, with_matters=with_matters))
    with Memory.temporary(model=model, embeddings=embeddings, chroma=None) as memory:
        scope = memory.scope("someone")
        scope.record([{"role": "user", "content": fact["text"]} for fact in user["facts"]], session="first")
        memory.flush()
        for fact in user["facts"]:
            for request in fact["requests"]:
                given = {hit.record.text for hit in scope.context(request).hits}
                applied.append(fact["text"] in given)
                others.append(len(given - {fact["text"]}))
        quiet = [not scope.context(request).hits for request in user["unrelated"]]
    return mean(applied), mean(others), mean(quiet)


def measure(name, embeddings, *, with_matters=True):
    results = {user["language"]: ask(user, embeddings, with_matters=with_matters) for user in USERS}
    english = results.pop("English")
    others = map(mean, zip(*results.values(), strict=True))
    for languages, (applied, other_facts, quiet) in (("English", english), (f"{len(results)} others", others)):
        print(f"{name}, {languages}: given {applied:.2f}, other facts {other_facts:.2f} a request, quiet {quiet:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedder", help="also measure this model; needs sentence-transformers")
    options = parser.parse_args()
    measure("default embedder", "local")
    measure("default embedder, no lines", "local", with_matters=False)
    if options.embedder:
        from langchain_community.embeddings import HuggingFaceEmbeddings

        measure(options.embedder, HuggingFaceEmbeddings(model_name=options.embedder))
