"""Replacing, retracting and rewording facts, and whom they are about."""

import pytest
from helpers import config, say, texts, values
from langchain.agents import create_agent

from langmem_plus.testing import ScriptedModel


@pytest.mark.parametrize("text", ["Paris, Texas", "paris", "Paris", "I live in Paris.", "I don't live in Paris."])
def test_update_makes_exactly_that_text_the_next_version(ada, text):
    old = ada.remember("Paris", attribute="location", pinned=True)
    new = ada.update(old.id, text)
    assert texts(ada.history(old.id)) == ["Paris", text]
    assert ada.facts() == [new]
    assert new.pinned
    assert ada.rollback(new.id).text == "Paris"


def test_a_replacement_in_new_words_is_no_confirmation(ada, state):
    old = state("The marathon is in May.", attribute="race", value="marathon")
    state("The marathon is in June.", attribute="race", value="marathon", correction=True, replaces=old.id)
    state("The marathon is in July.", attribute="race", value="marathon", correction=True)
    assert texts(ada.facts()) == ["The marathon is in July."]


def test_a_named_fact_ends_whatever_it_is_filed_under(ada, state):
    plan = state("The marathon is in May.", entity="marathon", attribute="date")
    state("The marathon is off.", attribute="plan", retracts=True, correction=True, replaces=plan.id)
    assert ada.facts() == []


def test_it_ends_though_the_new_value_is_known(ada, state):
    pears, _ = (state(f"No {food}.", attribute="allergy", value=food) for food in ("pears", "peas"))
    state("No peas.", attribute="allergy", value="peas", correction=True, replaces=pears.id)
    assert values(ada) == ["peas"]


def test_a_project_is_not_the_user(memory):
    scope = memory.scope("ada", "apollo")
    say(scope, "I live in Lisbon.")
    scope.remember("Apollo is hosted in Frankfurt.", entity="Apollo", attribute="location", value="Frankfurt")
    assert values(scope, entity="user") == ["Lisbon"]
    assert values(scope, entity="Apollo") == ["Frankfurt"]


def test_a_label_that_is_the_user_s_name_is_the_user(memory):
    scope = memory.scope("acme", "ada")
    say(scope, "My name is Ada.", "I live in Lisbon.")
    scope.remember("Porto", entity="Ada", attribute="location")
    assert values(scope, entity="Ada", attribute="location") == ["Porto"]


@pytest.mark.parametrize("seconds", [1, 86_400])
def test_a_later_write_wins_though_the_clock_stepped_back(ada, clock, seconds):
    say(ada, "I live in Lisbon.")
    clock.advance(seconds=-seconds)
    say(ada, "I live in Porto.")
    assert values(ada) == ["Porto"]
    clock.advance(seconds=-seconds)
    ada.remember("Rome", attribute="location")
    clock.advance(seconds=-seconds)
    ada.remember("Oslo", attribute="location")
    assert values(ada) == ["Oslo"]


@pytest.fixture
def send(memory, ada):
    """Sends a message from a checkpoint, and returns the checkpoint after it."""
    agent = create_agent(ScriptedModel("OK."), middleware=[memory.middleware()], checkpointer=memory.checkpointer)

    def invoke(text, after=None):
        agent.invoke({"messages": text}, {"configurable": config("t")["configurable"] | (after or {})})
        ada.facts()
        return agent.get_state(config("t")).config["configurable"]

    return invoke


@pytest.mark.parametrize("mistake", ["I'm allergic to pears.", "I moved to Rome.", "I don't live in Lisbon any more."])
def test_a_discarded_branch_is_undone(ada, send, mistake):
    before = send("I live in Lisbon.")
    send(mistake)
    assert values(ada) != ["Lisbon"]
    send("I'm allergic to peas.", before)
    assert values(ada) == ["Lisbon", "peas"]
    assert mistake not in texts(ada.episodes())


def test_a_branch_can_be_taken_up_again(ada, send):
    before = send("Hello.")
    first = send("I'm allergic to pears.")
    send("I'm allergic to peas.", before)
    send("Thanks.", first)
    assert values(ada) == ["pears"]


def test_what_the_application_records_in_a_thread_is_no_branch(ada, send):
    send("Hello.")
    say(ada, "I'm vegan.", session="t")
    send("Thanks.")
    assert values(ada) == ["vegan"]
