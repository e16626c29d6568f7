"""A real pgbouncer in transaction mode, and what a memory leaves open on the server."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import servers
from helpers import Watched, config, eventually, say, texts, values
from langchain.agents import create_agent

from langmem_plus import Memory, StorageError
from langmem_plus._db import postgres_locks
from langmem_plus._db.location import open_location
from langmem_plus.testing import HashEmbeddings, ScriptedModel


class PgBouncer(servers.Server):
    """Its database `single` has one connection to the server, which all clients share, and `several` has three."""

    def __init__(self, postgres):
        super().__init__()
        self.url = f"postgresql://tester:{servers.PASSWORD}@127.0.0.1:{self.port}"
        server = f"host=127.0.0.1 port={postgres.port} dbname=postgres"
        (self.folder / "users").write_text(f'"tester" "{servers.PASSWORD}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\nsingle = {server} pool_size=1\nseveral = {server} pool_size=3\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
            "query_wait_timeout = 20\n"
        )

    def start(self):
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if user:
            shutil.chown(self.folder, user)
        self._process = subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=self.folder, user=user)
        eventually(self._is_listening)

    def crash(self):
        self._process.kill()
        self._process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(scope="module")
def pgbouncer(postgres):
    with PgBouncer(postgres) as started:
        yield started


@pytest.fixture
def urls(postgres, pgbouncer):
    """Three ways to one new memory."""
    bases = {"direct": postgres.url, "single": f"{pgbouncer.url}/single", "several": f"{pgbouncer.url}/several"}
    schema = f"s{uuid.uuid4().hex}"
    return {way: f"{base}?schema={schema}&application_name={schema}" for way, base in bases.items()}


def connect(url):
    import psycopg

    return psycopg.connect(url.partition("?")[0], autocommit=True, prepare_threshold=None)


def live_in(memory, name):
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    for _ in range(4):
        state = agent.invoke({"messages": "I live in Oslo."}, config(name, name))
    assert len(state["messages"]) == 8
    memory.store.put(("notes", name), "k", {"text": name})
    assert memory.store.get(("notes", name), "k").value == {"text": name}
    memory.flush()
    assert values(memory.scope(name)) == ["Oslo"]
    assert memory.scope(name).erase().purged


def test_nothing_of_ours_stays_on_a_shared_connection(urls):
    state = (
        "SELECT current_setting('search_path'), current_setting('jit'), (SELECT count(*) FROM pg_prepared_statements), "
        "(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"
    )
    with connect(urls["single"]) as application:
        before = application.execute(state).fetchone()
        with Memory(urls["single"], embeddings=HashEmbeddings(), chroma=None, strict=True) as memory:
            live_in(memory, "ada")
            assert application.execute(state).fetchone() == before


def test_two_memories_and_several_users_share_a_pool(urls):
    other_url = urls["several"].replace("schema=", "schema=other_")
    options = {"embeddings": HashEmbeddings(), "chroma": None, "strict": True}
    with Memory(urls["several"], **options) as one, Memory(other_url, **options) as other:
        say(one.scope("cy"), "Only here.")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(live_in, [one, one, other, other], ["ada", "bob"] * 2))
        assert texts(one.scope("cy").episodes()) == ["Only here."]
        assert other.scope("cy").episodes() == []


@pytest.mark.parametrize("way", ["direct", "single"])
def test_a_failed_statement_is_reported_and_the_next_works(urls, way):
    with closing(open_location(urls[way])) as location:
        with pytest.raises(StorageError, match="division by zero"), location.records.read(snapshot=False) as tx:
            tx.all("SELECT 1 / ?", 0)
        with location.records.read(snapshot=False) as tx:
            assert tx.value("SELECT count(*) FROM scopes") == 0


@pytest.mark.parametrize("holder", ["direct", "several"])
@pytest.mark.parametrize("rival", ["direct", "several"])
def test_a_lock_excludes_whichever_way_it_is_reached(urls, holder, rival):
    with closing(open_location(urls[holder])) as one, closing(open_location(urls[rival])) as other:
        with pytest.raises(KeyError), one.records.exclusive("work"):
            with other.records.exclusive("work", wait=False) as taken:
                assert not taken
            raise KeyError
        with other.records.exclusive("work", wait=False) as taken:
            assert taken


def test_a_lease_lasts_as_long_as_its_holder(urls, monkeypatch):
    monkeypatch.setattr(postgres_locks, "_LEASE_SECONDS", 1.0)
    with closing(open_location(urls["several"])) as one, closing(open_location(urls["several"])) as other:
        with one.records.exclusive("work"):
            time.sleep(1.5)
            with other.records.exclusive("work", wait=False) as taken:
                assert not taken
            one.close()  # It can neither renew nor release, as if its process had died.
        with other.records.exclusive("work") as taken:
            assert taken


@pytest.mark.parametrize("way", ["direct", "several"])
def test_no_transaction_is_open_across_an_embedder_call(postgres, urls, way):
    ours = "SELECT pid, xact_start FROM pg_stat_activity WHERE application_name = %s AND xact_start IS NOT NULL"
    name = urls[way].rpartition("=")[2]
    held = []

    def open_transactions():
        with connect(postgres.url) as observer:
            return set(observer.execute(ours, [name]))

    def watch(_text):
        """Other threads' transactions end by themselves. The caller's can't while the embedder has not returned."""
        at_first = open_transactions()
        deadline = time.monotonic() + 2
        while at_first and (at_first := at_first & open_transactions()):
            if time.monotonic() > deadline:
                held.append(at_first)
                return

    embeddings = Watched()
    embeddings.trouble = watch
    with Memory(urls[way], embeddings=embeddings, chroma=None, store_index={"fields": ["text"]}) as memory:
        say(memory.scope("bob"), "The worker embeds this.")
        eventually(lambda: any("The worker embeds" in text for text in embeddings.documents))
        memory.store.put(("notes",), "k", {"text": "a violin"})
        assert memory.store.search(("notes",), query="violin")[0].score
        memory.scope("bob").remember("Bob plays the violin.")
        assert memory.scope("bob").recall("violin")
        live_in(memory, "ada")
    assert held == []
