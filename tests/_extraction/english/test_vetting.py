"""The origin checks, called directly."""

import re

import pytest

from langmem_plus import Policy
from langmem_plus._core.rows import Claim, RecordRow
from langmem_plus._extraction.english.vetting import supports, vet
from langmem_plus._extraction.guards import Refusal

POLICY = Policy(trusted_tools=["crm"])


def message(text, source="user", **columns):
    return RecordRow(id="message", scope=1, kind="episode", text=text, source=source, at=0, **columns)


def fact(text, **columns):
    return RecordRow(id="known", scope=1, kind="fact", text=text, source="user", at=0, **columns)


def oslo(**changes):
    fields = {"text": "The user lives in Oslo.", "quote": "I live in Oslo", "attribute": "location", "value": "Oslo"}
    return Claim(**fields | changes)


def test_a_quote_is_restored_to_the_message_s_own_spelling():
    claim, _ = vet(oslo(quote='"i live in oslo."'), [message("Hi. I live  in Oslo.")], [], POLICY)
    assert claim.quote == "I live  in Oslo"


@pytest.mark.parametrize(("named", "cited"), [(1, 1), (None, 2), (3, 2)])
def test_the_trusted_message_that_was_named_is_cited_or_else_the_latest(named, cited):
    sources = ["user", "user", "assistant"]
    messages = [message("I live in Oslo.", source, seq=seq) for seq, source in enumerate(sources, 1)]
    _, found = vet(oslo(message=named), messages, [], POLICY)
    assert found.seq == cited


@pytest.mark.parametrize(
    ("heard", "changes", "reason"),
    [
        (message("I live in Oslo."), {"quote": " . "}, "no usable quote"),
        (message("I live in Osloville."), {}, "in no message"),
        (message("I live in Oslo.", "assistant"), {}, "untrusted source (assistant)"),
        (message("I live in Oslo.", "tool", speaker="web"), {}, "untrusted source (tool)"),
        (message("I live in Oslo.", "tool", speaker="crm"), {"attribute": None}, "raw tool output"),
        (message("```\nI live in Oslo\n```"), {}, "pasted or quoted"),
        (message("I live in Oslo."), {"text": "Lives in Oslo, password: hunter2"}, "holds a secret"),
        (message("I live in Oslo."), {"data": {"fields": {"street": "Storgata"}}}, "does not support a field"),
    ],
)
def test_a_claim_without_a_sound_origin_is_refused(heard, changes, reason):
    with pytest.raises(Refusal, match=re.escape(reason)):
        vet(oslo(**changes), [heard], [], POLICY)


def test_a_trusted_tool_can_state_a_field():
    result = message('{"city": "Oslo"}', "tool", speaker="crm")
    _, found = vet(oslo(quote='city": "Oslo'), [result], [], POLICY)
    assert found == result


@pytest.mark.parametrize(
    ("known", "replaces"),
    [
        (fact("Lives in Rome.", attribute="location", value="Rome", single=1), "known"),
        (fact("Allergic to nuts.", attribute="allergy", value="nuts"), None),
    ],
)
def test_a_claim_replaces_only_a_fact_that_it_is_about(known, replaces):
    claim, _ = vet(oslo(replaces="known"), [message("I live in Oslo.")], [known], POLICY)
    assert claim.replaces == replaces


def test_a_retraction_of_an_unrelated_fact_is_refused():
    known = fact("Allergic to nuts.", attribute="allergy", value="nuts")
    with pytest.raises(Refusal, match="not about the fact"):
        vet(oslo(replaces="known", retracts=True), [message("I live in Oslo.")], [known], POLICY)


@pytest.mark.parametrize(
    ("text", "statement", "expected"),
    [("I have two kids", "2 kids", True), ("I have two kids", "3 kids", False), ("I have two kids", "", False)],
)
def test_support_takes_every_figure(text, statement, expected):
    assert supports(text, statement) is expected
