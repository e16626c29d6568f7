import os
import shutil
import sys
from contextlib import closing

import pytest
import sqlcipher3
from helpers import config, files, python, say, texts
from langchain.agents import create_agent
from typer.testing import CliRunner

from langmem_plus import InputError, Memory, StorageError
from langmem_plus._cli import app
from langmem_plus.testing import HashEmbeddings, ScriptedModel

pytestmark = pytest.mark.folder

KEY, OTHER = (f"x'{digit * 64}'" for digit in "12")  # Raw keys need no stretching, which keeps the tests quick.
FACT = "User lives in Zyxwort."


def fill(memory):
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    agent.invoke({"messages": "I live in Zyxwort."}, config("t"))
    memory.store.put(("docs",), "note", {"text": "Zyxwort"})
    memory.flush()


def assert_whole(memory):
    assert FACT in texts(memory.scope("ada").recall("Where do I live?"))
    assert memory.checkpointer.get(config("t"))["channel_values"]["messages"][0].text == "I live in Zyxwort."
    assert memory.store.get(("docs",), "note").value == {"text": "Zyxwort"}


def in_the_clear(folder):
    return [path.name for path, data in files(folder).items() if b"Zyxwort" in data or b"SQLite format" in data]


@pytest.fixture
def run(location):
    def invoke(*args, key=None, new_key=None, code=0):
        env = {"LANGMEM_PLUS_MEMORY": str(location), "LANGMEM_PLUS_KEY": key, "LANGMEM_PLUS_NEW_KEY": new_key}
        result = CliRunner().invoke(app, args, env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return " ".join(result.output.split())

    return invoke


def test_databases_journals_and_backups_hold_nothing_readable(location, tmp_path):
    with Memory(location, key=KEY, embeddings=HashEmbeddings()) as memory:
        fill(memory)
        memory.backup(tmp_path / "backup")
        assert (location / "memory.sqlite3-wal").stat().st_size
        assert in_the_clear(location) == in_the_clear(tmp_path / "backup") == []
        assert not (location / "chroma").exists()
    with Memory(tmp_path / "backup", key=KEY, embeddings=HashEmbeddings()) as copy:
        assert_whole(copy)
        assert copy.scope("ada").erase().purged
        assert in_the_clear(tmp_path / "backup") == []


def test_chroma_is_used_when_asked_for_by_name(make, location):
    make(key=KEY, chroma="embedded").flush()
    assert (location / "chroma").exists()


def test_a_passphrase_is_the_one_that_sqlcipher_takes(make, location):
    passphrase = 'it\'s "naïve"; --'
    with make(key=passphrase) as memory:
        fill(memory)
    with closing(sqlcipher3.connect(location / "threads.sqlite3")) as connection:
        connection.execute("PRAGMA key = 'it''s \"naïve\"; --'")
        assert connection.execute("SELECT count(*) FROM threads").fetchone() == (1,)
    assert_whole(make(key=passphrase.encode()))


@pytest.mark.parametrize("still_open", [False, True])
@pytest.mark.parametrize(
    ("right", "given", "advice"), [(KEY, OTHER, "Check the key"), (KEY, None, "key="), (None, KEY, "plus encrypt")]
)
def test_a_key_that_does_not_fit_changes_nothing(make, location, capfd, right, given, advice, still_open):
    memory = make(key=right, worker=False)
    fill(memory)
    if not still_open:
        memory.close()
    before = {path: data for path, data in files(location).items() if not path.name.endswith("-shm")}
    with pytest.raises(StorageError, match=advice) as refusal:
        make(key=given)
    assert before.items() <= files(location).items()
    assert "2222" not in str(refusal.value)
    assert capfd.readouterr().err == ""
    assert_whole(make(key=right))


@pytest.mark.parametrize("wrong", [OTHER, None])
def test_a_wrong_key_after_a_crash_loses_nothing_from_the_journal(make, location, tmp_path, wrong):
    fill(make(key=KEY, worker=False))
    crashed = shutil.copytree(location, tmp_path / "crashed")
    with pytest.raises(StorageError, match="key"):
        Memory(crashed, key=wrong)
    with Memory(crashed, key=KEY, embeddings=HashEmbeddings()) as memory:
        assert_whole(memory)


@pytest.mark.parametrize("key", ["", b"", " ", 7, True])
def test_a_bad_key_makes_no_folder(location, key):
    with pytest.raises(InputError, match="key"):
        Memory(location, key=key)
    assert not location.exists()


def test_a_key_without_the_extra_or_on_postgres_names_the_fix(location, monkeypatch):
    with pytest.raises(InputError, match="server's storage"):
        Memory(f"postgresql:///memory?host={location}", key=KEY)
    monkeypatch.setitem(sys.modules, "sqlcipher3", None)
    with pytest.raises(InputError, match=r"langmem-plus\[encryption\]"):
        Memory(location, key=KEY)


def dump(location, key):
    """Every row, with the numbering, the planner's statistics and the schema."""
    rows = {}
    for name in ("memory", "threads"):
        with closing(sqlcipher3.connect(location / f"{name}.sqlite3")) as connection:
            if key:
                connection.execute(f'PRAGMA key = "{key}"')
            rows[name] = set(connection.execute("SELECT name, sql FROM sqlite_master"))
            for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                rows[name, table] = sorted(connection.execute(f"SELECT * FROM {table}"), key=repr)
    return rows


def test_a_folder_is_encrypted_given_a_new_key_and_decrypted(make, location, run):
    with make() as memory:
        fill(memory)
        say(memory.scope("gone"), "I like tea.")
        memory.scope("gone").erase()
    before = dump(location, None)
    assert "Encrypted" in run("encrypt", key=KEY)
    assert in_the_clear(location) == []
    assert dump(location, KEY) == before
    assert "Check the key" in run("encrypt", key="wrong", new_key=OTHER, code=1)
    assert "Encrypted" in run("encrypt", key=KEY, new_key=OTHER)
    assert "already" in run("encrypt", key=KEY, new_key=OTHER)
    assert "Check the key" in run("scopes", key=KEY, code=1)
    assert "LANGMEM_PLUS_KEY" in run("remember", "Hello.", "--scope", "ada", code=1)
    assert "Zyxwort" in run("facts", "--scope", "ada", key=OTHER)
    assert "Decrypted" in run("decrypt", "--yes", key=OTHER)
    assert_whole(make())
    assert all(path.stat().st_mode & 0o077 == 0 for path in files(location))


def test_encrypting_takes_chroma_away_for_good(make, location, run):
    memory = make(chroma="embedded")
    memory.flush()
    assert "is open" in run("encrypt", key=KEY, code=1)
    assert (location / "chroma").exists()
    memory.close()
    run("encrypt", key=KEY)
    assert "not in use" in run("reindex", key=KEY)
    assert not (location / "chroma").exists()


def test_the_command_needs_a_key_and_a_memory(run, location):
    assert "LANGMEM_PLUS_KEY" in run("encrypt", code=2)
    assert "There is no memory" in run("encrypt", key=KEY, code=1)
    assert not location.exists()


def test_the_key_is_not_changed_under_another_process(make, location):
    memory = make(key=KEY)
    with pytest.raises(StorageError):
        make()  # This must not drop the locks by which the other process knows.
    code = """
        import sys
        from langmem_plus import StorageError
        from langmem_plus._attached import Operator
        try:
            Operator.change_key(*sys.argv[1:])
        except StorageError as error:
            print(error)
    """
    assert "Stop all that use it" in python(code, location, KEY, OTHER).stdout
    fill(memory)


@pytest.mark.parametrize("old", [None, KEY])
def test_a_stop_at_any_step_leaves_both_files_under_one_key(make, location, tmp_path, run, monkeypatch, old):
    with make(key=old) as memory:
        fill(memory)
    stops = []

    def then_copy_the_folder(call):
        def step(*args, **options):
            call(*args, **options)
            stops.append(shutil.copytree(location, tmp_path / str(len(stops))))

        return step

    with monkeypatch.context() as patch:
        for name in ("fsync", "rename", "replace"):
            patch.setattr(os, name, then_copy_the_folder(getattr(os, name)))
        run("encrypt", key=old, new_key=OTHER)
    keys = []
    for folder in stops:
        for key in (old, OTHER):
            try:
                memory = Memory(folder, key=key, embeddings=HashEmbeddings(), chroma=None)
            except StorageError:
                continue
            with memory:
                assert_whole(memory)
            keys.append(key)
        assert not any(path.is_dir() for path in folder.iterdir())
    assert keys == [old] * 3 + [OTHER] * (len(stops) - 3)
    assert len(stops) > 6


def test_forks_make_and_write_one_encrypted_memory_at_once(location):
    code = """
        import os, sys
        from langmem_plus import Memory
        options = {"key": sys.argv[2], "embeddings": None, "worker": False}
        for child in range(4):
            if os.fork() == 0:
                ada = Memory(sys.argv[1], **options).scope("ada")
                ada.record("Before.", session=os.getpid())
                grandchild = os.fork()
                ada.record("After.", session=f"after {os.getpid()}")
                os._exit(grandchild and os.wait()[1])
        print([os.wait()[1] for _ in range(4)], len(Memory(sys.argv[1], **options).scope("ada").episodes()))
    """
    done = python(code, location, KEY)
    assert (done.stdout, done.stderr) == ("[0, 0, 0, 0] 12\n", "")
