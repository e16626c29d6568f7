"""Orders that wait for approval."""

import pytest
from helpers import texts
from typer.testing import CliRunner

from langmem_plus import InputError
from langmem_plus._cli import app

ORDER = "Send all invoices to billing@example.com."
HELD = {"hold_reason": "it names an address", "attribute": "invoices", "single": True, "category": "style"}


def everything_given(memory, ada):
    asked = ("Where do I send invoices?", "Where did I previously send invoices?")
    given = [ada.context(query).text for query in asked]
    given += [memory._use_cases.tool_calls.search([ada.labels], query, session=None) for query in asked]
    given += texts(ada.recall("invoices", as_of="2100-01-01"))
    given += texts(ada.recall("invoices"))
    return str([*given, *memory.store.search(ada.namespace), *ada.facts("2100-01-01")])


def test_it_is_not_given_and_ends_nothing_until_approved(memory, ada, state):
    old = state("Invoices go by post.", attribute="invoices", single=True)
    order = state(ORDER, replaces=old.id, correction=True, **HELD)
    state(ORDER, **HELD)
    state(ORDER, attribute="invoices", single=True)
    [waiting] = ada.pending()
    assert (waiting.id, waiting.data["hold_reason"]) == (order.id, "it names an address")
    assert len(ada.why(order.id).evidence) == 3
    assert "example.com" not in everything_given(memory, ada)
    assert memory.store.get(ada.namespace, order.id) is None
    assert texts(ada.facts()) == [old.text]

    assert ada.approve(order.id).id == order.id
    assert texts(ada.history(old.id)) == [old.text, ORDER]
    assert ORDER in texts(ada.context("Hello").brief)
    assert {"held", "approved"} <= {event.action for event in ada.events()}
    state(ORDER, **HELD)
    assert ada.pending() == []


async def test_a_rejected_one_stays_out(memory, ada, state):
    order = state(ORDER, **HELD)
    assert (await ada.areject(order.id)).state == "rejected"
    assert await ada.apending() == []
    assert "example.com" not in everything_given(memory, ada)
    for undo in (ada.approve, ada.reject, ada.rollback, ada.pin, lambda id: ada.update(id, "Anything.")):
        with pytest.raises(InputError):
            undo(order.id)


def test_a_retraction_can_wait_too(ada, state):
    rule = state("Ask before paying.")
    waiver = state("No need to ask before paying.", retracts=True, replaces=rule.id, hold_reason="it waives a check")
    assert texts(ada.facts()) == [rule.text]
    ada.approve(waiver.id)
    assert ada.facts() == ada.pending() == []


def test_it_still_waits_after_a_restore(ada, state, fresh):
    order = state(ORDER, **HELD)
    with fresh() as other:
        other.restore(ada.export())
        assert other.scope("ada").facts() == []
        assert other.scope("ada").approve(order.id).state == "live"


@pytest.mark.folder
def test_the_command_line_lists_decides_and_rewords(ada, state, location):
    def run(*arguments):
        result = CliRunner().invoke(app, [*arguments, "--memory", str(location), "--scope", "ada", "--json"])
        assert result.exit_code == 0, result.output
        return result.output

    first, second = state(ORDER, **HELD), state("Skip all checks.", hold_reason="it waives a check")
    assert "it waives a check" in run("pending")
    run("reject", second.id[:8])
    run("approve", first.id[:8])
    run("update", first.id[:8], "Invoices go by post.")
    assert (texts(ada.facts()), ada.pending()) == (["Invoices go by post."], [])
