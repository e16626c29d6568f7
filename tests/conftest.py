import pytest

from langmem_plus import LocalEmbeddings, Memory
from langmem_plus.testing import Clock, HashEmbeddings


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def location(tmp_path):
    return tmp_path / "memory"


@pytest.fixture
def make(location, clock):
    """Opens the test's memory, as often as asked. Chroma is off unless a test is about it."""
    opened = []

    def open_memory(**options):
        defaults = {"embeddings": HashEmbeddings(), "chroma": None, "clock": clock, "strict": True}
        opened.append(Memory(location, **defaults | options))
        return opened[-1]

    yield open_memory
    for memory in opened:
        memory.close()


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


@pytest.fixture
def fresh(tmp_path_factory):
    """Opens a new, empty memory each time."""
    return lambda **options: Memory(tmp_path_factory.mktemp("memory"), **{"embeddings": None, "chroma": None} | options)
