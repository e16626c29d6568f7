"""Facts that begin and end by themselves."""

from datetime import timedelta

import pytest
from helpers import config, texts, values
from langchain.agents import create_agent

from langmem_plus._core.times import DAY, micros
from langmem_plus.testing import ScriptedModel


@pytest.fixture
def day(clock):
    start = micros(clock())
    return lambda number: start + number * DAY


@pytest.fixture
def lives(state):
    def merge(city, **fields):
        return state(f"Home is {city}.", attribute="location", value=city, single=True, category="identity", **fields)

    return merge


def test_a_change_takes_effect_on_its_date(ada, clock, lives, day):
    lisbon = lives("Lisbon")
    berlin = lives("Berlin", valid_from=day(10), replaces=lisbon.id, correction=True)
    assert values(ada) == ["Lisbon"]
    assert texts(ada.recall("home", kinds=["fact"])) == ["Home is Lisbon."]
    assert "not yet true" in ada.context("Is my home Berlin?").text
    later = clock() + timedelta(days=11)
    assert values(ada, as_of=later) == ["Berlin"]
    assert texts(ada.recall("home", kinds=["fact"], as_of=later)) == ["Home is Berlin."]

    clock.advance(days=12)
    assert texts(ada.recall("home", kinds=["fact"])) == ["Home is Berlin."]
    old, new = ada.history(lisbon.id)
    assert (new.id, micros(old.valid_to), micros(new.valid_from)) == (berlin.id, day(10), day(10))
    assert values(ada, as_of=clock() - timedelta(days=3)) == ["Lisbon"]


def test_a_running_thread_is_told(memory, clock, lives, day):
    lives("Lisbon")
    lives("Berlin", valid_from=day(10))
    model = ScriptedModel("OK.")
    agent = create_agent(model, middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    agent.invoke({"messages": "Hello"}, config("t"))
    assert "from the user] Home is Berlin." not in model.last_prompt
    clock.advance(days=10)
    agent.invoke({"messages": "Hello again"}, config("t"))
    assert "no longer holds] Home is Lisbon." in model.last_prompt
    assert "from the user] Home is Berlin." in model.last_prompt


def test_a_change_can_be_put_off_or_called_off(ada, clock, lives, day):
    lives("Lisbon")
    lives("Berlin", valid_from=day(10))
    moved = lives("Berlin", valid_from=day(20))
    clock.advance(days=15)
    assert values(ada) == ["Lisbon"]
    lives("Berlin", retracts=True, replaces=moved.id)
    clock.advance(days=15)
    assert values(ada) == ["Lisbon"]


@pytest.mark.parametrize("start", [0, 2])
def test_the_lasting_fact_returns_after_a_temporary_one(ada, clock, lives, day, fresh, start):
    lisbon = lives("Lisbon")
    lives("Tokyo", valid_from=day(start), valid_until=day(5))
    exported = ada.export()
    clock.advance(days=3)
    assert values(ada) == ["Tokyo"]
    assert values(ada, as_of=clock() + timedelta(days=3)) == ["Lisbon"]
    clock.advance(days=3)
    assert "Home is Lisbon." in texts(ada.context("Hello").brief)
    assert [version.value for version in ada.history(lisbon.id)] == ["Lisbon", "Tokyo", "Lisbon"]
    with fresh(clock=clock) as other:
        other.restore(exported)
        assert values(other.scope("ada")) == ["Lisbon"]
        assert values(other.scope("ada"), as_of=clock() - timedelta(days=3)) == ["Tokyo"]


def test_it_returns_when_the_temporary_one_ends_early(ada, lives, day):
    lives("Lisbon")
    lives("Tokyo", valid_until=day(5))
    lives("Tokyo", retracts=True)
    assert values(ada) == ["Lisbon"]


@pytest.mark.parametrize(
    ("meanwhile", "expected"), [({"city": "Rome"}, ["Rome"]), ({"city": "Lisbon", "retracts": True}, [])]
)
def test_it_does_not_return_if_it_has_ended_meanwhile(ada, clock, lives, day, meanwhile, expected):
    lives("Lisbon")
    lives("Tokyo", valid_until=day(5))
    lives(**meanwhile)
    clock.advance(days=6)
    assert values(ada) == expected


@pytest.mark.parametrize(("date", "before", "after"), [("valid_from", ["Lisbon"], []), ("valid_until", [], ["Lisbon"])])
def test_a_retraction_follows_its_dates(ada, clock, lives, day, date, before, after):
    lives("Lisbon")
    lives("Lisbon", retracts=True, **{date: day(5)})
    assert values(ada) == before
    clock.advance(days=6)
    assert values(ada) == after


def test_a_past_plan_is_found_but_not_as_upcoming(ada, clock, state, day):
    state("Runs the marathon in May.", category="plan", valid_from=day(4), due=day(5))
    assert len(ada.facts()) == 1
    clock.advance(days=6)
    assert ada.facts() == []
    assert "has passed] Runs the marathon" in ada.context("When is my marathon?").text


def test_the_store_and_other_scopes_see_an_end_at_once(memory, ada, clock, state, day):
    first = state("The office is shut.", valid_until=day(1), pinned=True)
    state("The lift is broken.", valid_until=day(3), pinned=True)
    clock.advance(days=2)
    assert memory.store.get(ada.namespace, first.id) is None
    assert texts(memory.scope("bob").context("Hello", shared=[ada]).brief) == ["The lift is broken."]
    clock.advance(days=2)
    assert memory.scope("bob").context("Hello", shared=[ada]).brief == []
