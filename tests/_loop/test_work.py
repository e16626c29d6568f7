"""Decisions and open work."""

import pytest
from helpers import assistant, extracting, say, texts, user, values

from langmem_plus import Policy

PROPOSAL = "I suggest we use Postgres for the database, because it has row locks."


@pytest.fixture
def apollo(memory):
    return memory.scope("ada", "apollo")


def agree(scope, answer=PROPOSAL):
    messages = [user("Where should the orders go?"), assistant(answer), user("OK, let's go with that.")]
    scope.record(messages, session="design")


def test_an_agreed_proposal_is_a_decision_with_its_reason(apollo):
    agree(apollo)
    [decision] = apollo.facts(category="decision")
    assert decision.text == "Decided: Postgres for the database, because it has row locks."
    assert {evidence.source for evidence in apollo.why(decision.id).evidence} == {"user", "assistant"}


def test_with_two_proposals_it_is_not_plain_what_was_agreed(apollo):
    agree(apollo, f"{PROPOSAL} Or I recommend Redis for speed.")
    assert apollo.facts() == []


@pytest.mark.parametrize(
    "reversal",
    [
        "Let's use SQLite for the database, since we ship one file.",
        "Change of plan, let's switch from Postgres to SQLite.",
        "We decided to use SQLite instead of Postgres.",
        "We decided to replace Postgres with SQLite.",
        "We agreed to drop Postgres and go with SQLite.",
    ],
)
def test_a_decision_is_superseded(apollo, reversal):
    agree(apollo)
    say(apollo, reversal)
    [decision] = apollo.facts(category="decision")
    assert [version.value for version in apollo.history(decision.id)] == ["Postgres", "SQLite"]


@pytest.mark.parametrize(
    "text",
    [
        "Should we use Redis for the cache?",
        "Let's go with the blue one.",
        "If it fails, we will use Redis for the cache.",
        "Summarise this: We decided to use Redis for the cache.",
    ],
)
def test_what_is_no_decision(apollo, text):
    say(apollo, text)
    assert apollo.facts() == []


@pytest.mark.parametrize("said", ["We decided not to use Postgres.", "We decided to stop using Postgres."])
def test_a_choice_that_is_given_up_ends(apollo, said):
    agree(apollo)
    say(apollo, said)
    [decision] = apollo.facts(category="decision")
    assert said.split("decided ")[1].removeprefix("to ") in decision.text


@pytest.mark.parametrize("said", ["We decided to replace the cron job with Postgres.", "We decided to shard Postgres."])
def test_a_decision_that_builds_on_another_leaves_it(apollo, said):
    agree(apollo)
    say(apollo, said)
    assert len(apollo.facts(category="decision")) == 2


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("I've finished writing the parser.", {"test the parser", "fix the lexer"}),
        ("The parser is done, but not tested.", {"write the parser", "test the parser", "fix the lexer"}),
        ("I've finished reading the lexer.", {"write the parser", "test the parser", "fix the lexer"}),
        ("The lexer is done, but I haven't touched the parser.", {"write the parser", "test the parser"}),
    ],
)
def test_only_the_item_that_is_meant_is_done(apollo, said, left):
    say(apollo, *(f"We still need to {item}." for item in ("write the parser", "test the parser", "fix the lexer")))
    say(apollo, said, session="later")
    assert set(values(apollo)) == left


def test_all_open_work_is_given_while_it_fits(apollo):
    items = [f"port module{number}" for number in range(14)]
    say(apollo, *(f"We still need to {item}." for item in items))
    given = apollo.context("What is still open?").text
    assert [item for item in items if f"Still to do: {item}." not in given] == []


def test_work_that_is_overdue_stays_open(make, clock):
    said = "We must send the tax report by tomorrow."
    fact = {"quote": said, "text": "The tax report must be sent.", "category": "open", "entity": "project"}
    memory = make(model=extracting(fact | {"due": "2025-01-02"}))
    apollo = memory.scope("ada", "apollo")
    say(apollo, said)
    memory.flush()
    clock.advance(days=5)
    assert "- [2025-01-01, from the user, about project] The tax report" in apollo.context("What is still open?").text
    assert "overdue" in [event.action for event in apollo.events()]


def live_through(memory, clock, scope, months, *, in_use):
    for _ in range(months):
        clock.advance(days=30)
        if in_use:
            say(scope, "Fix the failing test.")
        memory.flush()
        memory.maintain()


@pytest.mark.parametrize(("in_use", "left"), [(True, ["Postgres"]), (False, [])])
def test_a_decision_fades_only_once_the_project_is_out_of_use(memory, clock, apollo, in_use, left):
    agree(apollo)
    say(apollo, "I love jazz.")
    live_through(memory, clock, apollo, 14, in_use=in_use)
    assert values(apollo) == left


def test_each_category_can_have_its_own_decay(make, clock):
    policy = Policy(decay_by_category={"preference": 0, "identity": 0.9})
    memory = make(policy=policy)
    ada = memory.scope("ada")
    say(ada, "I love jazz. I live in Leeds.")
    live_through(memory, clock, ada, 12, in_use=False)
    assert values(ada) == ["jazz"]
    assert {policy} == {policy.model_copy()}


def test_where_we_left_off_is_what_is_still_open(apollo, clock):
    say(apollo, "We still need to write the billing migration. We still need to document the webhook.")
    clock.advance(days=2)
    say(apollo, "The billing migration is done.")
    clock.advance(days=2)
    say(apollo, "What is 15% of 80?")

    hits = apollo.context("Where did we leave off?", session="new").hits

    assert texts(hit for hit in hits if hit.record.kind == "fact") == ["Still to do: document the webhook."]


def test_a_model_s_decision_keeps_its_category_under_a_common_attribute(make):
    decision = {"quote": "host it in Bonn", "entity": "Apollo", "attribute": "location", "category": "decision"}
    memory = make(model=extracting(decision | {"value": "Bonn", "text": "Apollo will be hosted in Bonn."}))
    apollo = memory.scope("ada", "apollo")
    say(apollo, "Fine, host it in Bonn. That settles Apollo.")
    memory.flush()
    assert values(apollo, category="decision") == ["Bonn"]
