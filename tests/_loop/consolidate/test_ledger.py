"""The ledger, called directly inside one transaction."""

import pytest

from langmem_plus import Policy
from langmem_plus._core.rows import Citation, Claim
from langmem_plus._core.times import DAY, SECOND
from langmem_plus._db import records, scopes
from langmem_plus._loop.consolidate.ledger import Change, Ledger

NOW = 20_000 * DAY


@pytest.fixture
def tx(make):
    with make(worker=False)._use_cases.direct_writes.db.write() as transaction:
        yield transaction


@pytest.fixture
def ledger(tx):
    return Ledger(tx, scopes.lock(tx, ("ada",)), Policy(), NOW)


def lives_in(ledger, city, *, at=NOW, source="user", **changes):
    claim = Claim(text=f"Lives in {city}.", quote=city, attribute="location", value=city, single=True, **changes)
    return ledger.merge(claim, Citation.direct(city, at, "test")._replace(source=source))


def states(tx, merged):
    return {version.value: version.state for version in records.versions(tx, merged.fact)}


@pytest.mark.parametrize(
    ("city", "options", "change", "expected"),
    [
        ("Paris", {"at": NOW + DAY}, Change.CONFIRMED, {"Paris": "live"}),
        ("Rome", {"at": NOW + DAY}, Change.REPLACED, {"Paris": "superseded", "Rome": "live"}),
        ("Rome", {"at": NOW - 9 * DAY}, Change.HISTORY, {"Paris": "live", "Rome": "superseded"}),
        ("Rome", {"at": NOW - SECOND}, Change.DISPUTED, {"Paris": "live", "Rome": "disputed"}),
        ("Rome", {"at": NOW + DAY, "source": "tool"}, Change.HISTORY, {"Paris": "live", "Rome": "superseded"}),
        ("Paris", {"at": NOW + DAY, "retracts": True}, Change.RETRACTED, {"Paris": "retracted"}),
        ("Paris", {"at": NOW - 9 * DAY, "retracts": True}, Change.NONE, {"Paris": "live"}),
    ],
)
def test_what_a_second_statement_does_to_the_first(tx, ledger, city, options, change, expected):
    first = lives_in(ledger, "Paris")
    assert first.change is Change.ADDED
    assert lives_in(ledger, city, **options).change is change
    assert states(tx, first) == expected


@pytest.mark.parametrize(("correction", "change"), [(False, Change.HISTORY), (True, Change.REPLACED)])
def test_only_a_correction_overrules_the_application(ledger, correction, change):
    lives_in(ledger, "Paris", source="application")
    assert lives_in(ledger, "Rome", at=NOW + DAY, correction=correction).change is change


def test_confirming_one_side_settles_a_conflict(tx, ledger):
    lives_in(ledger, "Paris")
    lives_in(ledger, "Rome", at=NOW - SECOND)
    confirmed = lives_in(ledger, "Paris", at=NOW + DAY)
    assert confirmed.change is Change.SETTLED
    assert states(tx, confirmed) == {"Paris": "live", "Rome": "superseded"}


def test_withdrawing_one_side_leaves_the_other(tx, ledger):
    paris = lives_in(ledger, "Paris")
    lives_in(ledger, "Rome", at=NOW - SECOND)
    ledger.withdraw(paris.fact, at=NOW, turn=ledger.present_turn(), reason="test")
    assert states(tx, paris) == {"Paris": "retracted", "Rome": "live"}


def test_a_late_statement_is_fitted_into_the_timeline(tx, ledger):
    lives_in(ledger, "Paris", at=NOW - 20 * DAY)
    lives_in(ledger, "Oslo")
    rome = lives_in(ledger, "Rome", at=NOW - 10 * DAY)
    ends = {version.value: version.valid_to for version in records.versions(tx, rome.fact)}
    assert ends == {"Paris": NOW - 10 * DAY, "Rome": NOW, "Oslo": None}


def test_an_ending_keeps_an_older_statement_from_becoming_current(ledger):
    lives_in(ledger, "Paris", retracts=True)
    assert lives_in(ledger, "Paris", at=NOW - 9 * DAY).fact.state == "superseded"


def test_a_tool_is_not_the_subject_of_what_it_reports(ledger):
    citation = Citation.direct("Gold", NOW, "test")._replace(source="tool", speaker="crm")
    assert ledger.merge(Claim(text="The plan is Gold.", quote="Gold"), citation).fact.entity == "user"


@pytest.mark.parametrize(
    ("first", "fuller"),
    [
        ("I'm allergic to peanuts.", "I'm allergic to peanuts, and carry an EpiPen."),
        ("I live in Paris.", "I live in Paris, near the Louvre."),
    ],
)
def test_a_fuller_sentence_for_the_same_value_is_the_next_version(ada, first, fuller):
    ada.remember(first)
    ada.remember(fuller)
    ada.remember(first)
    assert [fact.text for fact in ada.facts()] == [fuller]


@pytest.mark.parametrize(("second", "count"), [("5 Mb", 2), ("5 mb", 1)])
def test_a_unit_s_capitals_tell_values_apart(ada, second, count):
    ada.remember("The limit is 5 MB.")
    ada.remember(f"The limit is {second}.")
    assert len(ada.facts()) == count
