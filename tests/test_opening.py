import os
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest
from helpers import files, python, say, texts

import langmem_plus
from langmem_plus import EmbedderMismatchError, InputError, Memory, Policy, ScopeError, StorageError
from langmem_plus.testing import HashEmbeddings


def test_importing_writes_nothing_and_loads_nothing_heavy(tmp_path):
    code = """
        import sys
        from langmem_plus import Memory, Policy
        print([name for name in ("chromadb", "onnxruntime", "langchain.agents") if name in sys.modules])
    """
    assert python(code, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)}).stdout.strip() == "[]"
    assert list(tmp_path.iterdir()) == []


def test_every_exported_name_resolves():
    assert all(getattr(langmem_plus, name).__name__ == name for name in langmem_plus.__all__)


def test_what_was_stored_is_there_after_reopening(make):
    with make() as memory:
        say(memory.scope("ada"), "I live in Lisbon.")
    assert texts(make().scope("ada").facts()) == ["User lives in Lisbon."]


def test_a_program_that_just_ends_loses_nothing(make, location):
    code = """
        import sys
        from langmem_plus import Memory
        from langmem_plus.testing import HashEmbeddings
        memory = Memory(sys.argv[1], embeddings=HashEmbeddings(), chroma=None if "://" in sys.argv[1] else "embedded")
        memory.scope("ada").record("I live in Oslo.", session="s")
    """
    assert python(code, location).stderr == ""
    assert texts(make().scope("ada").facts()) == ["User lives in Oslo."]


def test_embedded_chroma_with_postgres_is_refused_with_the_fix():
    with pytest.raises(InputError, match="chroma=None"):
        Memory("postgresql:///memory")


def test_a_location_that_cannot_be_a_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    for path in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(StorageError, match="Choose a folder"):
            Memory(path)
    assert files(tmp_path) == {tmp_path / "file": b"mine"}


def test_an_unwritable_folder(tmp_path):
    tmp_path.chmod(0o555)
    code = """
        import os, sys
        from langmem_plus import Memory, StorageError
        os.chdir(sys.argv[1])
        if os.geteuid() == 0:
            os.setuid(65534)
        try:
            Memory(".", embeddings=None)
        except StorageError as error:
            print(error)
    """
    assert "Choose a folder that you can write" in python(code, tmp_path).stdout
    assert files(tmp_path) == {}


@pytest.mark.parametrize("name", ["memory.sqlite3", "threads.sqlite3"])
@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_foreign_file_is_refused_and_left_alone(tmp_path, name, kind):
    if kind == "text":
        (tmp_path / name).write_text("not a database, but long enough to look like one's header " * 9)
    else:
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.execute("CREATE TABLE theirs (x)")
    before = files(tmp_path)
    with pytest.raises(StorageError, match="not a langmem_plus database"):
        Memory(tmp_path)
    assert files(tmp_path) == before


def test_a_newer_schema_is_refused_and_left_alone(tmp_path):
    Memory(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "memory.sqlite3")) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = files(tmp_path)
    with pytest.raises(StorageError, match="Upgrade langmem-plus"):
        Memory(tmp_path)
    assert files(tmp_path) == before


def test_another_embedder_is_refused_and_none_is_not(make):
    with make() as memory:
        memory.scope("ada").remember("Her bike is red.")
    with pytest.raises(EmbedderMismatchError, match=r"size=256.*size=64.*reembed"):
        make(embeddings=HashEmbeddings(64), policy=Policy(max_hits=1))
    assert texts(make(embeddings=None).scope("ada").recall("bike")) == ["Her bike is red."]


def test_an_embedder_is_known_by_its_vectors_not_its_name(make):
    class Renamed(HashEmbeddings):
        pass

    impostor = HashEmbeddings()
    impostor.embed_query = lambda text: HashEmbeddings().embed_query(text)[::-1]
    make().scope("ada").remember("Her bike is red.")
    assert make(embeddings=Renamed()).scope("ada").recall("bike")[0].parts["semantic"] > 0.5
    with pytest.raises(EmbedderMismatchError):
        make(embeddings=impostor, strict=False).scope("ada").recall("bike")


@pytest.mark.parametrize(
    "options",
    [
        {"embeddings": "nonsense"},
        {"chroma": "nonsense"},
        {"model": 3},
        {"policy": {}},
        {"clock": 3},
        {"instructions": "x"},
    ],
)
def test_a_bad_argument_makes_no_folder(tmp_path, options):
    with pytest.raises(InputError, match=next(iter(options))):
        Memory(tmp_path / "memory", **options)
    assert list(tmp_path.iterdir()) == []


def test_a_naive_clock_is_refused(make):
    with pytest.raises(InputError, match="aware"):
        make(clock=datetime.now)


@pytest.mark.parametrize("labels", [(), ("",), (None,), (True,), (1.5,), ("ada", "")])
def test_bad_labels(memory, labels):
    with pytest.raises(ScopeError):
        memory.scope(*labels)


def test_a_closed_memory_says_so(memory, ada):
    memory.close()
    with pytest.raises(StorageError, match="closed"):
        ada.facts()


def test_a_temporary_memory_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with Memory.temporary(embeddings=None) as memory:
        say(memory.scope("ada"), "Hello.")
        assert files(tmp_path)
    assert list(tmp_path.iterdir()) == []
