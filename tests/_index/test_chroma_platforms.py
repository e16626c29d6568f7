"""Chroma behind a login and a quota, and in a program that is not a Python interpreter."""

import base64
import json
import subprocess
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import fail, say, texts

from langmem_plus import InputError, Policy, StorageError
from langmem_plus._index.chroma import ServerChroma


class Collection:
    """Keeps ids, under Chroma Cloud's quotas."""

    def __init__(self, name, metadata):
        self.name, self.metadata, self.ids = name, metadata, set()

    def upsert(self, ids, embeddings, metadatas):
        assert len(ids) == len(embeddings) == len(metadatas) <= 300
        self.ids.update(ids)

    def delete(self, ids):
        assert len(ids) <= 300
        self.ids.difference_update(ids)

    def query(self, n_results, **_):
        from chromadb.errors import QuotaError

        if n_results > 300:
            raise QuotaError("Quota exceeded")
        return {"ids": [sorted(self.ids)[:n_results]]}


class Cloud:
    def __init__(self):
        self.collections = {}

    def get_or_create_collection(self, name, metadata, **_):
        return self.collections.setdefault(name, Collection(name, metadata))

    def list_collections(self):
        return list(self.collections.values())


def test_every_request_keeps_to_the_quotas(make):
    cloud = Cloud()
    memory = make(chroma=cloud, worker=False, policy=Policy(exact_search_limit=0))
    say(memory.scope("ada"), *(f"Parcel {number} went to depot {number}." for number in range(401)))
    memory.flush()
    assert len(cloud.collections["episodic"].ids) >= 401
    assert len(memory.scope("ada").recall("parcel depot", k=100)) == 100
    memory.scope("ada").erase()
    assert [collection.ids for collection in cloud.list_collections()] == [set(), set()]


@pytest.fixture
def gate():
    """A server that notes each login, and answers with its `reply`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.logins.append(base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode())
            status, body = server.reply
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.logins = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (401, "<html>Authorization Required</html>", "refuses the credentials"),
        (403, json.dumps({"error": "AuthError", "message": "Forbidden"}), "refuses the credentials"),
        (401, json.dumps({"error": "ChromaError", "message": "Unauthorized"}), "Check the credentials"),
        (502, "Bad Gateway", "server is up"),
    ],
)
def test_a_login_is_decoded_and_its_refusal_is_named(gate, status, body, advice):
    gate.reply = status, body
    chroma = ServerChroma(f"http://a%40b:hun%2Fter2%25@127.0.0.1:{gate.server_port}")
    with pytest.raises(StorageError, match=advice) as raised:
        chroma.is_current("build")
    assert set(gate.logins) == {"a@b:hun/ter2%"}
    assert "ter2" not in "".join(traceback.format_exception(raised.value))


def test_a_password_that_breaks_the_url_is_refused():
    with pytest.raises(InputError, match="Percent-encode"):
        ServerChroma("http://app:hun/ter2@chroma:8000")


@pytest.mark.folder
@pytest.mark.parametrize("program", ["frozen", "uwsgi", "unknown"])
def test_a_program_that_is_no_interpreter_is_never_started_again(make, monkeypatch, tmp_path, program):
    (tmp_path / "uwsgi").touch()
    if program == "frozen":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
    else:
        monkeypatch.setattr(sys, "executable", str(tmp_path / "uwsgi") if program == "uwsgi" else "")
    monkeypatch.setattr(subprocess, "Popen", fail)
    memory = make(chroma="embedded", policy=Policy(exact_search_limit=0))
    ada = memory.scope("ada")
    say(ada, "The violin is in the attic.")
    memory.flush()
    assert texts(ada.recall("violin", kinds=["episode"])) == ["The violin is in the attic."]
    assert ada.erase().purged
