"""The checks on a fact that an agent asks for."""

import pytest

from langmem_plus import Policy
from langmem_plus._core.rows import RecordRow
from langmem_plus._extraction.direct import supported
from langmem_plus._extraction.english.vetting import supports
from langmem_plus._extraction.guards import Refusal


def backed(text, said, known=()):
    message = RecordRow(id="message", scope=1, kind="episode", text=said, source="user", at=0)
    [claim], _ = supported(text, [message], known, Policy())
    return claim


@pytest.mark.parametrize(
    ("said", "asked", "reason"),
    [
        ("I don't own a boat.", "User owns a boat", "denies"),
        ("I have no driving licence.", "User has a driving licence", "denies"),
        ("I used to play the cello.", "User plays the cello", "denies"),
        ("I don't think I'm allergic to nuts.", "User is allergic to nuts", "denies|supposition"),
        ("I don't hate cilantro.", "User hates cilantro", "denies"),
        ("I don't hate raw red onions.", "User dislikes raw red onions", "denies"),
        ("I used to hate olives.", "User hates olives", "denies"),
        ("I used to never cook fish.", "User never cooks fish", "denies"),
        ("I no longer avoid gluten.", "User avoids gluten", "denies"),
        ("I'm not lactose intolerant.", "User is lactose intolerant", "denies"),
        ("I don't have a tree nut allergy.", "User has a tree nut allergy", "denies"),
        ("I never quit smoking.", "User quit smoking", "denies"),
        ("I don't take piano lessons.", "User takes piano lessons", "denies"),
        ("I don't run quite daily.", "User runs quite daily", "denies"),
        ("I don't buy bread that is gluten free.", "User buys gluten free bread", "denies"),
        ("I dont own a red sailing boat.", "User owns a red sailing boat", "denies"),
        ("I own a boat.", "User does not own a boat", "denies"),
        ("I hate cilantro.", "User does not hate cilantro", "denies"),
        ("I hate jazz.", "User likes jazz", "denies"),
        ("My sister lives in Oslo.", "User lives in Oslo", "someone else"),
        ("Find me a vegan restaurant.", "User is vegan", "supposition"),
        ("What if I owned a boat?", "User owns a boat", "supposition"),
        ("```\nI own a boat\n```", "User owns a boat", "has not said so"),
    ],
)
def test_a_fact_that_the_user_has_not_stated_is_refused(said, asked, reason):
    with pytest.raises(Refusal, match=reason):
        backed(asked, said)


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("I own a boat.", "User owns a boat"),
        ("I don't own a car.", "User does not own a car"),
        ("I don't hate cilantro.", "User does not hate cilantro"),
        ("I used to hate olives.", "User used to hate olives"),
        ("I take piano lessons.", "User takes piano lessons"),
        ("I don't drive and quit smoking.", "User quit smoking"),
        ("Don't forget the kids hate olives.", "The kids hate olives"),
        ("I dont own a car.", "User does not own a car"),
        ("No, the standup is on Mondays.", "The standup is on Mondays"),
        ("I can't live without coffee.", "User can't live without coffee"),
    ],
)
def test_a_stated_fact_keeps_the_agent_s_words(said, asked):
    assert backed(asked, said).text == asked


@pytest.mark.parametrize(("known", "replaces"), [("The standup is at 9.", "known"), ("Allergic to nuts.", None)])
def test_a_claim_replaces_only_a_fact_that_it_is_about(known, replaces):
    fact = RecordRow(id="known", scope=1, kind="fact", text=known, source="user", at=0)
    assert backed("The standup is at 10", "The standup is at 10 from today.", [fact]).replaces == replaces


@pytest.mark.parametrize(
    ("text", "statement", "expected"),
    [("I have two kids", "2 kids", True), ("I have two kids", "3 kids", False), ("I have two kids", "", False)],
)
def test_support_takes_every_figure(text, statement, expected):
    assert supports(text, statement) is expected
