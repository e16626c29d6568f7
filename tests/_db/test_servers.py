import subprocess
import sys
import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import servers
from helpers import config, eventually, python, say, texts, values
from langchain.agents import create_agent
from populated import everything, lived_in

from langmem_plus import LangMemError, Memory, Policy, StorageError
from langmem_plus._runtime.doctor import Doctor
from langmem_plus.testing import HashEmbeddings, ScriptedModel

MAIN = "from langmem_plus._cli import main; main()"


@pytest.fixture
def url(postgres):
    return f"{postgres.url}?schema=s{uuid.uuid4().hex}"


def open_memory(url, **options):
    return Memory(url, **{"embeddings": HashEmbeddings(), "chroma": None} | options)


def test_ten_processes_migrate_together_into_a_schema_of_our_own(postgres):
    import psycopg

    code = """
        import sys, time
        from langmem_plus._db.location import open_location
        import langmem_plus._db.postgres
        time.sleep(1 - time.time() % 1)
        open_location(sys.argv[1]).close()
    """
    with ThreadPoolExecutor(10) as pool:
        assert [done.stderr for done in pool.map(lambda _: python(code, postgres.url), range(10))] == [""] * 10
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        assert connection.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)
        connection.execute("UPDATE langmem_plus.schema_versions SET version = 99")
    with pytest.raises(StorageError, match="Upgrade"):
        open_memory(postgres.url)


@pytest.mark.parametrize("password", ["hunter2", "hun%zzter2", "hun@ter2", "hun/ter2"])
def test_a_password_never_shows(postgres, password):
    with pytest.raises(LangMemError) as raised:
        open_memory(postgres.url.replace(servers.PASSWORD, password))
    assert "ter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.folder
def test_a_folder_moves_into_postgres(memory, url):
    lived_in(memory)
    memory.flush()
    assert "checkpoints" in python(MAIN, "move", url, "--memory", memory.location).stdout
    with open_memory(url) as moved:
        assert everything(moved) == everything(memory)
        agent = create_agent(ScriptedModel(), middleware=[moved.middleware()], checkpointer=moved.checkpointer)
        assert len(agent.invoke({"messages": "I live in Oslo."}, config("b"))["messages"]) == 6
        assert values(moved.scope("ada"), attribute="location") == ["Oslo"]
    with pytest.raises(AssertionError, match="already holds"):
        python(MAIN, "move", url, "--memory", memory.location)


def test_the_worker_runs_apart_from_the_application(url, tmp_path):
    (tmp_path / "myapp.py").write_text(
        "import json\nfrom langmem_plus import Memory, Policy\nfrom langmem_plus.testing import ScriptedModel\n"
        "model = ScriptedModel(json.dumps({'facts': [{'quote': 'Oslo', 'value': 'Oslo'}]}))\n"
        f"memory = Memory({url!r}, embeddings=None, chroma=None, model=model, worker=False)\n"
    )
    unused = ScriptedModel()
    with open_memory(url, model=unused, worker=False, policy=Policy(idle_after=0)) as memory:
        say(memory.scope("ada"), "I live in Oslo.")
        command = [sys.executable, "-c", MAIN, "worker", "--app", "myapp:memory"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as worker:
            try:
                assert eventually(lambda: values(memory.scope("ada")), 60) == ["Oslo"]
            finally:
                worker.terminate()
            assert servers.PASSWORD not in worker.stderr.read()
    assert worker.returncode == 0
    assert unused.requests == []


def test_two_memories_cannot_share_chroma_s_collections(postgres, url, chroma_url):
    with open_memory(url, chroma=chroma_url) as one, open_memory(f"{url}_b", chroma=chroma_url) as other:
        one.flush()
        with pytest.raises(StorageError, match="another memory"):
            other.flush()
        assert len([each for each in one.scope("ada").erase().unreached if "server's disk" in each]) == 2


@contextmanager
def load(memory):
    """Four users write and recall until the block ends. Yields what was acknowledged, and the errors."""
    stop, acknowledged, errors = threading.Event(), [], []

    def work(name):
        while not stop.wait(0.01):
            text = f"note {uuid.uuid4().hex}"
            try:
                say(memory.scope(name), text, session="s")
                acknowledged.append((name, text))
                assert texts(memory.scope(name).recall(text, k=1, kinds=["episode"])) == [text]
            except StorageError as error:
                errors.append(error)

    with ThreadPoolExecutor(4) as pool:
        running = [pool.submit(work, name) for name in "abcd"]
        try:
            yield acknowledged, errors
        finally:
            stop.set()
    for future in running:
        future.result()
    memory.flush()
    assert set(acknowledged) <= {(name, text) for name in "abcd" for text in texts(memory.scope(name).episodes())}


def twenty_more(items):
    target = len(items) + 20
    eventually(lambda: len(items) >= target, 60)


def test_postgres_restarts_under_load(postgres, url, caplog):
    with open_memory(url) as memory, load(memory) as (acknowledged, errors):
        twenty_more(acknowledged)
        postgres.crash()
        try:
            twenty_more(errors)
        finally:
            postgres.start()
        twenty_more(acknowledged)
    assert servers.PASSWORD not in caplog.text + repr(errors)


def test_chroma_restarts_under_load(url, chroma_server, chroma_url, caplog):
    with open_memory(url, chroma=chroma_url, policy=Policy(exact_search_limit=0)) as memory:
        with load(memory) as (acknowledged, errors):
            twenty_more(acknowledged)
            memory.flush()
            chroma_server.crash()
            try:
                twenty_more(acknowledged)
            finally:
                chroma_server.start()
            twenty_more(acknowledged)
        assert errors == []
        assert "Searching exactly" in caplog.text
        worker = memory._worker
        doctor = Doctor(db=worker.db, threads_db=worker.db, chroma_sync=worker.chroma_sync)
        assert all(check.ok for check in doctor.examine())
