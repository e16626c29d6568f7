import importlib
import sys
from contextlib import closing

import pytest
from helpers import config
from langgraph.checkpoint.base import empty_checkpoint

from langmem_plus import Memory
from langmem_plus._db import migrations, thread_rows
from langmem_plus._db.location import open_location

NOTES = "CREATE TABLE notes (body {text} NOT NULL DEFAULT '{}');"


@pytest.fixture
def add_migration(location, tmp_path, monkeypatch):
    """Adds a file to the next migration of a memory that already exists."""
    open_location(location).close()
    name = f"memory_{migrations.latest('memory') + 1:03}"
    shipped = migrations._files()
    monkeypatch.setattr(migrations, "_files", lambda: [*shipped, *tmp_path.iterdir()])
    monkeypatch.setattr(migrations, "__path__", [*migrations.__path__, str(tmp_path)])

    def add(suffix, text):
        (tmp_path / f"{name}.{suffix}").write_text(text)
        sys.modules.pop(f"{migrations.__name__}.{name}", None)
        importlib.invalidate_caches()

    yield add
    sys.modules.pop(f"{migrations.__name__}.{name}", None)


def notes(location):
    with closing(open_location(location)) as opened, opened.records.read() as tx:
        return tx.column("SELECT body FROM notes ORDER BY body")


@pytest.mark.parametrize("text", ["{}", "{text}", "a; b", "a -- b", "/* a */", "it's; so", "IN ?? or ?", "100%s", '"'])
def test_a_literal_is_stored_as_written(add_migration, location, text):
    literal = text.replace("'", "''")
    add_migration("sql", f"{NOTES} INSERT INTO notes VALUES ('{literal}')")
    assert notes(location) == [text]


def test_comments_may_hold_quotes_and_semicolons(add_migration, location):
    add_migration("sql", f"-- It's {{new}}; so.\n{NOTES} /* don't; */ INSERT INTO notes DEFAULT VALUES -- that's all")
    assert notes(location) == ["{}"]


def test_a_python_step_runs_once_after_its_sql(add_migration, location):
    add_migration("py", "def migrate(tx):\n    tx.run('INSERT INTO notes VALUES (?)', 'from Python')")
    add_migration("sql", NOTES)
    open_location(location).close()
    assert notes(location) == ["from Python"]


def test_a_migration_may_be_python_alone(add_migration, location):
    add_migration("py", "def migrate(tx):\n    tx.run('CREATE VIEW notes AS SELECT 7 AS body')")
    assert notes(location) == [7]


def test_a_failed_step_undoes_the_whole_migration(add_migration, location):
    add_migration("sql", f"{NOTES} INSERT INTO notes VALUES ('once');")
    add_migration("py", "def migrate(tx):\n    raise RuntimeError('midway')")
    with pytest.raises(RuntimeError, match="midway"):
        open_location(location)
    add_migration("py", "def migrate(tx):\n    pass")
    assert notes(location) == ["once"]


def test_a_long_channel_name_of_format_1_is_still_found(location, make, monkeypatch):
    channel = "key" * 200
    checkpoint = empty_checkpoint() | {"channel_values": {channel: 7}, "channel_versions": {channel: 1}}
    with monkeypatch.context() as format_1:
        shipped = migrations._files()
        format_1.setattr(migrations, "_files", lambda: [file for file in shipped if "threads_002" not in file.name])
        format_1.setattr(thread_rows, "LONGEST_NAME", 1000)
        with Memory(location, embeddings=None, chroma=None, worker=False) as old:
            old.checkpointer.put(config("t"), checkpoint, {}, {channel: 1})
    assert make().checkpointer.get(config("t"))["channel_values"] == {channel: 7}


def test_tables_lists_what_the_sql_makes(add_migration):
    before = migrations.tables("memory")
    add_migration("sql", f"-- CREATE TABLE draft\n{NOTES} INSERT INTO notes VALUES (';\nCREATE TABLE quoted')")
    add_migration("py", "def migrate(tx):\n    pass")
    assert migrations.tables("memory") == [*before, "notes"]
