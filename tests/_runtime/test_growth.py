"""What must not grow with the memory. benchmarks/growth_upkeep.py has the times."""

import random

import pytest
from helpers import say, values

from langmem_plus import Policy
from langmem_plus._db import pieces, records, settings
from langmem_plus._index import chroma_sync
from langmem_plus._loop.consolidate.ledger import Ledger


def outbox_size(memory):
    with memory._location.records.read() as tx:
        return pieces.outbox_size(tx)


def test_maintenance_with_nothing_to_do_writes_nothing(make, clock, monkeypatch):
    memory = make(worker=False)
    ada = memory.scope("ada")
    say(ada, "I live in Leeds. I prefer short answers.", "The kettle is copper.", session="old")
    ada.record_action("shell", session="old", success=True, result="done")
    memory.flush()
    clock.advance(days=200)
    assert memory.maintain().changes
    clock.advance(days=2)
    monkeypatch.setattr(memory._location.records, "write", None)
    assert memory.maintain().changes == {}


def test_a_long_log_is_cut_though_nothing_else_is_due(make):
    memory = make(policy=Policy(max_log_entries=2), worker=False)
    ada = memory.scope("ada")
    for cities in (["Bern", "Cork", "Lima", "Oslo"], ["Riga", "Rome"]):
        for city in cities:
            ada.remember(city, attribute="location")
        memory.maintain()
        assert len(ada.events()) == 2


def test_the_outbox_is_emptied_where_no_chroma_was_ever_built(make):
    memory = make(worker=False)
    say(memory.scope("ada"), "The kettle is copper.")
    memory.flush()
    assert outbox_size(memory) == 0


def test_the_outbox_of_an_absent_chroma_stays_until_a_rebuild_is_less_work(make, monkeypatch):
    monkeypatch.setattr(chroma_sync, "_SMALL_OUTBOX", 1)
    memory = make(worker=False)
    with memory._location.records.write() as tx:
        settings.put(tx, "chroma_build", "another process's")
    ada = memory.scope("ada")
    facts = [ada.remember(f"Note number {number}.") for number in range(4)]
    memory.flush()
    assert outbox_size(memory) == 4
    for fact in facts[1:]:
        ada.forget(fact.id)
    memory.flush()
    assert outbox_size(memory) == 0


@pytest.mark.parametrize(("longest", "is_due"), [(3600, False), (0, True)])
def test_the_worker_rests_after_a_purge_but_not_past_the_longest_delay(make, monkeypatch, longest, is_due):
    monkeypatch.setattr(chroma_sync.ChromaSync, "seconds_to_catch_up", lambda _: 60)
    memory = make(policy=Policy(purge_delay=0, max_purge_delay=longest), worker=False)
    ada, purger = memory.scope("ada"), memory._worker.purger
    ada.forget(ada.remember("The kettle is copper.").id)
    assert purger.is_due()
    purger.purge()
    ada.forget(ada.remember("The ladder is oak.").id)
    assert purger.is_due() is is_due


@pytest.mark.parametrize("seed", range(5))
def test_the_few_facts_that_are_compared_give_what_all_would(memory, monkeypatch, seed):
    def histories(scope):
        chance = random.Random(seed)
        for _ in range(30):
            attribute = chance.choice(["location", "likes", "dislikes"])
            value = chance.choice(["Bern", "Cork", "Lima", "Oslo", "Riga", "Rome"])
            scope.remember(value, attribute=attribute, at=f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}")
        ended = [(fact.value, fact.valid_from, fact.valid_to) for fact in scope.facts(state="superseded")]
        return values(scope), ended

    def all_of_attribute(ledger, statement, attribute):
        attributes = [attribute] if attribute == "location" else ["likes", "dislikes"]
        return records.facts_on(ledger.tx, ledger.scope.id, ["user"], attributes)

    narrowed = histories(memory.scope("ada"))
    monkeypatch.setattr(Ledger, "_of_attribute", all_of_attribute)
    assert narrowed == histories(memory.scope("bob"))
