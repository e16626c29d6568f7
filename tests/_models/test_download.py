"""The default embedder's download, against a stand-in for the hub."""

import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import python

from langmem_plus._models.download import Download
from langmem_plus._models.minilm import REPOSITORY, REVISION

FILES = ["tokenizer.json", "onnx/model_quantized.onnx"]
NEWER_COMMIT = "f" * 40
EMBED = "from langmem_plus import LocalEmbeddings; print(len(LocalEmbeddings().embed_query('hello')))"
OPENING = """
        import os, sys, urllib.request
        from helpers import eventually
        from langchain.agents import create_agent
        from langmem_plus import Memory, Policy
        from langmem_plus.testing import ScriptedModel

        def mend_hub():
            urllib.request.urlopen(os.environ["HF_ENDPOINT"] + "/mend")

        def finds_by_meaning():
            return ada.recall("bike")[0].parts["semantic"] > 0
"""


class Hub(ThreadingHTTPServer):
    """Until it is asked for /mend, it hangs or refuses if told to."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files
        self.commits = {REVISION: REVISION, "main": NEWER_COMMIT}
        self.trouble = None
        self.mended = threading.Event()
        self.revisions_asked = []


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        if self.path == "/mend":
            self.server.trouble = None
            self.server.mended.set()
            self.send_response(204)
            self.end_headers()
        else:
            self.wfile.write(self.answer())

    def answer(self):
        hub = self.server
        revision, _, name = self.path.removeprefix(f"/{REPOSITORY}/resolve/").partition("/")
        if name in hub.files:
            hub.revisions_asked.append(revision)
            if hub.trouble == "hangs":
                hub.mended.wait()
        if hub.trouble == "refuses" or revision not in hub.commits:
            self.send_response(403 if hub.trouble else 404)
            self.end_headers()
            return b""
        body = hub.files[name]
        self.send_response(200)
        self.send_header("X-Repo-Commit", hub.commits[revision])
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(minilm):
    paths = Download(REPOSITORY, REVISION, FILES).paths()
    with Hub({name: path.read_bytes() for name, path in zip(FILES, paths, strict=True)}) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.mended.set()
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path):
    """Runs code in a process that has an empty cache and knows only the stand-in."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {
        "HF_HOME": str(tmp_path / "hub"),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_ETAG_TIMEOUT": "1000",  # Longer than the process is given, so that any wait for the hub fails the test.
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "no_proxy": "127.0.0.1",
    }
    tests = Path(__file__).parent.parent
    return lambda code: python(code, tmp_path / "memory", env=env, cwd=tests)


def test_keywords_serve_while_the_hub_hangs_and_meaning_once_it_answers(hub, run):
    hub.trouble = "hangs"
    code = """
        memory = Memory(sys.argv[1], chroma=None, policy=Policy(embedder_timeout=0.2))
        ada = memory.scope("ada")
        ada.remember("Her bike is red.")
        model = ScriptedModel("OK.")
        create_agent(model, middleware=[memory.middleware(scope="ada")]).invoke({"messages": "Is the bike red?"})
        memory.store.search(("docs",), query="bike")
        print("Her bike is red." in str(model.requests), finds_by_meaning())
        mend_hub()
        print(eventually(finds_by_meaning))
    """
    done = run(OPENING + code)
    assert done.stdout == "True False\nTrue\n"
    assert done.stderr.count("Searching by keyword for now") == 1
    assert set(hub.revisions_asked) == {REVISION}


def test_requests_share_one_wait_and_the_process_ends_while_the_hub_hangs(hub, run):
    hub.trouble = "hangs"
    # A wait for each would outlast the time that the process is given.
    code = """
        ada = Memory(sys.argv[1], chroma=None, worker=False, policy=Policy(embedder_timeout=1)).scope("ada")
        ada.remember("Her bike is red.")
        print(sum(len(ada.recall("bike")) for _ in range(200)))
    """
    assert run(OPENING + code).stdout == "200\n"
    assert hub.revisions_asked == [REVISION]


def test_flush_tries_a_failed_download_again_and_waits_for_it(hub, run):
    hub.trouble = "refuses"
    code = """
        memory = Memory(sys.argv[1], chroma=None, worker=False, policy=Policy(embedder_timeout=0.01))
        ada = memory.scope("ada")
        ada.remember("Her bike is red.")
        memory.flush()
        print(finds_by_meaning())
        mend_hub()
        memory.flush()
        print(finds_by_meaning())
    """
    assert run(OPENING + code).stdout == "False\nTrue\n"


def test_the_worker_tries_a_failed_download_again(hub, run):
    hub.trouble = "refuses"
    code = """
        ada = Memory(sys.argv[1], chroma=None, policy=Policy(retry_delay=0.05)).scope("ada")
        ada.remember("Her bike is red.")
        mend_hub()
        print(eventually(finds_by_meaning))
    """
    assert run(OPENING + code).stdout == "True\n"


def test_a_mirror_without_the_revision_serves_its_main_branch_which_is_then_kept(hub, run):
    del hub.commits[REVISION]
    assert run(EMBED).stdout == "384\n"
    hub.revisions_asked.clear()
    assert run(EMBED).stdout == "384\n"
    assert hub.revisions_asked == []
