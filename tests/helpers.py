import itertools
import json
import subprocess
import sys
import textwrap
import time

from langchain_core.messages import AIMessage

from langmem_plus.testing import HashEmbeddings, ScriptedModel

_ids = itertools.count()


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def assistant(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def say(scope, *texts, session=None, **options):
    """Record user messages, by default in a session of their own."""
    messages = [user(text, id=f"m{next(_ids)}") for text in texts]
    return scope.record(messages, session=session or f"s{next(_ids)}", **options)


def config(thread, user_id="ada"):
    return {"configurable": {"thread_id": thread, "user_id": user_id}}


def texts(items):
    return [getattr(item, "record", item).text for item in items]


def values(scope, **filters):
    return sorted(fact.value for fact in scope.facts(**filters))


def calls(name, call_id=None, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": call_id or f"call{next(_ids)}"}])


def extraction(*facts, summary="A chat."):
    return json.dumps({"facts": list(facts), "summary": summary})


def extracting(*facts, **options):
    return ScriptedModel(extraction(*facts, **options))


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def python(code, *args, **options):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, args)],
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Watched(HashEmbeddings):
    """Keeps what it is asked to embed. `trouble`, if set, is called with each text first."""

    def __init__(self):
        super().__init__()
        self.queries, self.documents, self.trouble = [], [], None

    def embed_documents(self, texts):
        self.documents += texts
        return [self._vector(text) for text in texts]

    def embed_query(self, text):
        self.queries.append(text)
        return self._vector(text)

    def _vector(self, text):
        if self.trouble:
            self.trouble(text)
        return HashEmbeddings.embed_query(self, text)


def fail(*_):
    raise ConnectionError("down")
