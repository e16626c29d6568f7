"""With LANGMEM_PLUS_SERVERS=1, every test of behaviour also runs on Postgres, and a skipped test is a failure."""

import os
import uuid

import pytest
import servers

from langmem_plus import LocalEmbeddings, Memory
from langmem_plus.testing import Clock, HashEmbeddings

WITH_SERVERS = bool(os.environ.get("LANGMEM_PLUS_SERVERS"))


def pytest_generate_tests(metafunc):
    if "database" in metafunc.fixturenames:
        both = WITH_SERVERS and not metafunc.definition.get_closest_marker("folder")
        metafunc.parametrize("database", ["sqlite", "postgres"] if both else ["sqlite"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if WITH_SERVERS and report.skipped:
        report.outcome, report.longrepr = "failed", f"Skipped, though the servers were asked for: {report.longrepr}"
    return report


def server(kind):
    if not WITH_SERVERS:
        pytest.skip("set LANGMEM_PLUS_SERVERS=1 to test against PostgreSQL and a Chroma server")
    with kind() as started:
        yield started


@pytest.fixture(scope="session")
def postgres():
    yield from server(servers.Postgres)


@pytest.fixture(scope="session")
def chroma_server():
    yield from server(servers.Chroma)


@pytest.fixture
def chroma_url(chroma_server):
    """The URL of a new, empty database on the Chroma server."""
    import chromadb

    name = uuid.uuid4().hex
    address = {"chroma_server_host": "127.0.0.1", "chroma_server_http_port": chroma_server.port}
    settings = chromadb.Settings(chroma_api_impl="chromadb.api.fastapi.FastAPI", anonymized_telemetry=False, **address)
    chromadb.AdminClient(settings).create_database(name)
    return f"{chroma_server.url}/{name}"


@pytest.fixture
def new_location(database, request, tmp_path_factory):
    if database == "sqlite":
        return lambda: tmp_path_factory.mktemp("test") / "memory"
    return lambda url=request.getfixturevalue("postgres").url: f"{url}?schema=s{uuid.uuid4().hex}"  # noqa: B008


@pytest.fixture
def location(new_location):
    return new_location()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def make(location, database, clock, request):
    """Opens the test's memory, as often as asked. Chroma is off unless a test is about it."""
    opened = []

    def open_memory(**options):
        if options.get("chroma") == "embedded" and database == "postgres":
            options["chroma"] = request.getfixturevalue("chroma_url")
        defaults = {"embeddings": HashEmbeddings(), "chroma": None, "clock": clock, "strict": True}
        opened.append(Memory(location, **defaults | options))
        return opened[-1]

    yield open_memory
    for memory in opened:
        memory.close()


@pytest.fixture
def fresh(new_location):
    """Opens a new, empty memory each time."""
    return lambda **options: Memory(new_location(), **{"embeddings": None, "chroma": None} | options)


@pytest.fixture
def memory(make):
    return make()


@pytest.fixture
def ada(memory):
    return memory.scope("ada")


@pytest.fixture(scope="session")
def minilm():
    embeddings = LocalEmbeddings()
    try:
        embeddings.embed_query("ready")
    except OSError:
        pytest.skip("the Hugging Face hub can't be reached")
    return embeddings
