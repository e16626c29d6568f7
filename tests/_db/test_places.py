"""The list of places, held against the schema that the migrations really make."""

import sqlite3
from contextlib import closing

import pytest

from langmem_plus._db import places
from langmem_plus._db.places import PLACES, Duty, Place
from langmem_plus._transfer import export_lines


@pytest.fixture(params=["memory", "threads"])
def part(request):
    return request.param


@pytest.fixture
def schema(part, make, location):
    make().close()
    with closing(sqlite3.connect(location / f"{part}.sqlite3")) as connection:
        yield connection


@pytest.mark.folder
def test_every_table_and_column_is_declared_once(schema, part):
    found = schema.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%'"
    )
    declared = [(place.table, column) for place in places.of(part) for column in place.columns]
    assert sorted(found) == sorted(declared), "Declare each table and column in langmem_plus/_db/places.py."


@pytest.mark.folder
def test_a_table_comes_after_those_it_refers_to(schema, part):
    earlier = set()
    for place in places.of(part):
        earlier.add(place.table)
        referred_to = schema.execute('SELECT "table" FROM pragma_foreign_key_list(?)', [place.table])
        assert {table for (table,) in referred_to} <= earlier


@pytest.mark.parametrize("duty", Duty)
def test_a_place_with_text_and_no_handler_is_an_error(monkeypatch, duty):
    monkeypatch.setattr(places, "PLACES", [Place(table="notes", text="body")])
    with pytest.raises(LookupError, match=f"notes holds users' text, which can't be {duty.value}"):
        places.in_order("memory", duty, {})


def test_a_reason_excuses_only_its_own_duty(monkeypatch):
    monkeypatch.setattr(places, "PLACES", [Place(table="notes", text="body", why_not_exported="Made again.")])
    assert places.in_order("memory", Duty.EXPORT, {}) == {}
    with pytest.raises(LookupError):
        places.in_order("memory", Duty.FORGET, {})


def test_a_handler_for_no_place_is_an_error():
    with pytest.raises(LookupError, match="no such place"):
        places.in_order("memory", Duty.FORGET, {"notes": print})


@pytest.mark.parametrize(
    ("table", "exported"),
    [
        ("records", export_lines.RECORD.fields),
        ("sources", export_lines.SOURCE.fields),
        ("injections", export_lines.INJECTION.fields),
        ("items", [*export_lines.ITEM.fields, "namespace"]),  # The header's labels give the namespace.
        *export_lines.THREAD_COLUMNS.items(),
    ],
)
def test_each_column_of_text_is_in_its_table_s_lines(table, exported):
    [place] = [place for place in PLACES if place.table == table]
    assert set(place.text_columns) <= set(exported)
