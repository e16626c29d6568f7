"""Which tests run, and the fixtures that all share.

A plain `pytest` leaves out the slow tests. Name a path or give `-m` to have them: `pytest tests` runs everything.
With LANGMEM_PLUS_SERVERS=1, every test of behaviour also runs on Postgres, and `-m server` picks what that adds.
With that or LANGMEM_PLUS_NO_SKIPS=1, a test that is skipped for any reason but the lack of a server is a failure.
"""

import os
import shutil
import uuid

import pytest
import servers

from langmem_plus import LocalEmbeddings, Memory
from langmem_plus._db.location import open_location
from langmem_plus.testing import Clock, HashEmbeddings

WITH_SERVERS = bool(os.environ.get("LANGMEM_PLUS_SERVERS"))
NO_SKIPS = WITH_SERVERS or bool(os.environ.get("LANGMEM_PLUS_NO_SKIPS"))

# Files, and the beginnings of tests' names. Most start processes or a browser, or wait for something.
SLOW = (
    "test_a_year.py",
    "test_a_notebook_runs",
    "test_an_example_remembers",
    "test_inspector_page.py",
    "test_faults.py",
    "test_the_key_is_not_changed_under_another_process",
    "test_download.py",
    "test_a_damaged_chroma_is_rebuilt",
    "test_chroma_holds_two_collections",
    "test_without_the_hub_the_default_embedder",
    "test_every_request_is_valid_and_within_its_budget",
    "test_four_processes_start_and_write_at_once",
    "test_strict_msgpack_keeps",
    "test_the_package_imports_and_checkpoints_without_the_names",
    "test_a_second_process_erases",
    "test_a_fork_straight_after_opening",
    "test_the_command_line_applies_the_stored_policy",
    "test_reading_starts_without_chroma_or_agents",
    "test_doctor_finds_and_repairs",
    "test_the_flag_makes_facts",
    "test_it_ends_with_its_input",
)

# Folders and files about what is the same on any database: wording, file formats, providers and other packages.
ONE_DATABASE = {
    "_mcp",
    "english",
    "formats",
    "providers",
    "window",
    "test_deep_agents.py",
    "test_extraction.py",
    "test_files.py",
    "test_model_trouble.py",
    "test_origin.py",
    "test_private_fallbacks.py",
    "test_providers.py",
    "test_redaction.py",
    "test_tracing.py",
    "test_window.py",
    "test_wrap.py",
}


@pytest.hookimpl(tryfirst=True)  # The marks must be on before `-m` reads them.
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.name in SLOW or item.name.startswith(SLOW):
            item.add_marker("slow")
        if needs_a_server(item):
            item.add_marker("server")
    if not (config.option.file_or_dir or config.option.markexpr or config.option.keyword):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def needs_a_server(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("database") == "postgres" or not {"postgres", "chroma_server"}.isdisjoint(item.fixturenames)


def pytest_generate_tests(metafunc):
    if "database" in metafunc.fixturenames:
        path = metafunc.definition.path
        needs_one = metafunc.definition.get_closest_marker("folder") or not ONE_DATABASE.isdisjoint(path.parts[-2:])
        both = WITH_SERVERS and not needs_one
        metafunc.parametrize("database", ["sqlite", "postgres"] if both else ["sqlite"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    lacks_its_server = not WITH_SERVERS and item.get_closest_marker("server")
    if NO_SKIPS and report.skipped and not lacks_its_server:
        report.outcome, report.longrepr = "failed", f"Skipped, though no test may be: {report.longrepr}"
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


@pytest.fixture(scope="session")
def empty_folder(tmp_path_factory):
    """A memory that nothing has used. Copying it is several times quicker than running the migrations."""
    folder = tmp_path_factory.mktemp("empty") / "memory"
    open_location(folder).close()
    return folder


@pytest.fixture
def make(location, database, clock, empty_folder, request):
    """Opens the test's memory, as often as asked. Chroma is off unless a test is about it."""
    opened = []

    def open_memory(**options):
        if options.get("chroma") == "embedded" and database == "postgres":
            options["chroma"] = request.getfixturevalue("chroma_url")
        if database == "sqlite" and not location.exists() and "key" not in options:
            shutil.copytree(empty_folder, location)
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
