import random
import shutil
import sqlite3
import traceback

import pytest
from helpers import config, files, say, texts
from langgraph.checkpoint.base import empty_checkpoint
from typer.testing import CliRunner

from langmem_plus import Memory, StorageError
from langmem_plus._cli import app
from langmem_plus._db.location import open_location
from langmem_plus._db.sqlite import Sqlite

pytestmark = pytest.mark.folder

KEY = f"x'{'1' * 64}'"
either_key = pytest.mark.parametrize("key", [None, KEY], ids=["plain", "encrypted"])


@either_key
@pytest.mark.parametrize("fate", ["deleted", "moved", "replaced"])
def test_a_folder_that_goes_while_open_takes_no_more_writes(make, location, tmp_path, key, fate):
    memory = make(key=key, worker=False)
    ada = memory.scope("ada")
    ada.remember("Her bike is red.")
    memory.backup(tmp_path / "backup")
    if fate == "moved":
        location.rename(tmp_path / "elsewhere")
    else:
        shutil.rmtree(location)
    if fate == "replaced":
        shutil.copytree(tmp_path / "backup", location)
        make(key=key).scope("ada").remember("Her cat is grey.")
    for call in (
        lambda: ada.remember("Lost."),
        lambda: memory.checkpointer.put(config("t"), empty_checkpoint(), {}, {}),
        lambda: memory.store.put(("docs",), "a", {}),
        ada.facts,
        ada.erase,
    ):
        with pytest.raises(StorageError, match="deleted, moved or replaced"):
            call()
    memory.close()
    assert location.exists() == (fate == "replaced")
    if fate == "replaced":
        assert sorted(texts(make(key=key).scope("ada").facts())) == ["Her bike is red.", "Her cat is grey."]


def test_a_write_during_which_the_folder_goes_is_not_acknowledged(location):
    opened = open_location(location)
    with pytest.raises(StorageError, match="deleted"), opened.records.write() as tx:
        tx.run("INSERT INTO settings VALUES ('a', '1')")
        shutil.rmtree(location)
    opened.close()


@either_key
@pytest.mark.parametrize("name", ["memory.sqlite3", "threads.sqlite3"])
@pytest.mark.parametrize("fate", ["empty", "missing"])
def test_half_a_memory_is_refused_and_the_advice_works(make, location, tmp_path, key, name, fate):
    with make(key=key) as memory:
        say(memory.scope("ada"), "I live in Lisbon.")
    (location / name).unlink()
    if fate == "empty":
        (location / name).touch()
    before = files(location)
    with pytest.raises(StorageError, match=f"{name} is {fate}.*backup"):
        make(key=key)
    assert files(location) == before
    if name == "memory.sqlite3":
        (location / "threads.sqlite3").unlink()
    else:
        Memory(tmp_path / "new", key=key).close()
        shutil.copy(tmp_path / "new" / name, location)
    assert len(make(key=key).scope("ada").facts()) == (name == "threads.sqlite3")


def test_a_making_that_was_killed_between_the_files_goes_on(make, location):
    location.mkdir()
    records = Sqlite(location / "memory.sqlite3", "memory")
    records.migrate()
    records.close()
    (location / "threads.sqlite3").touch()
    assert make().scopes() == []


def assert_reported_as_damage(make, location, key):
    with pytest.raises(StorageError, match=r"damaged.*backup") as refusal:
        make(key=key, worker=False).scope("ada").episodes()
    assert "Zyxwort" not in "".join(traceback.format_exception(refusal.value))
    doctor = CliRunner().invoke(app, ["doctor", "--json", "-m", str(location)], env={"LANGMEM_PLUS_KEY": key})
    assert doctor.exit_code == 1
    assert "backup" in doctor.output
    assert "Zyxwort" not in doctor.output
    assert "--repair" not in doctor.output


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        (b"Zyxwort is", b"Zyxwort \xff\xff"),
        (b"CREATE TABLE records", b"CREATE Zyxwort\xffcords"),
        (b"confirmed_at", b"confirmed_ax"),
    ],
)
def test_damaged_text_is_not_quoted(make, location, sound, damaged):
    with make() as memory:
        say(memory.scope("ada"), "Zyxwort is my secret.")
    path = location / "memory.sqlite3"
    path.write_bytes(path.read_bytes().replace(sound, damaged))
    assert_reported_as_damage(make, location, None)


@either_key
@pytest.mark.parametrize("kept", [0, 4096, 100_000])
def test_damaged_pages_are_reported_as_damage(make, location, key, kept):
    with make(key=key) as memory:
        say(memory.scope("ada"), "Zyxwort is my secret. " * 2000)
    path = location / "memory.sqlite3"
    sound = path.read_bytes()
    path.write_bytes(sound[:kept] + random.Random(0).randbytes(len(sound) - kept))
    assert_reported_as_damage(make, location, key)


def test_an_old_sqlite_is_refused_before_anything_is_written(location, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StorageError, match=r"SQLite 3\.35 or later"):
        Memory(location)
    assert not location.exists()
