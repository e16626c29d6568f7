from datetime import timedelta

import pytest
from helpers import calls, config, eventually, extracting, say, texts, values
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage

from langmem_plus import NotFoundError, Policy
from langmem_plus.testing import ScriptedModel

FESTIVAL = "The harbour festival needs more lanterns."


def after(memory, clock, **duration):
    memory.flush()
    clock.advance(**duration)
    return memory.maintain().changes


def test_a_record_with_a_ttl_is_invisible_on_expiry_and_then_deleted(memory, ada, clock):
    fact = ada.remember("Is on call.", ttl=timedelta(hours=1))
    say(ada, "I love jazz, and am on call.", ttl=timedelta(hours=1))
    memory.store.put(("docs",), "k", {}, ttl=1)
    ada.facts()
    clock.advance(hours=1)
    assert ada.episodes() == []
    assert ada.summaries() == []
    assert texts(ada.recall("on call")) == ["User loves jazz."]
    with pytest.raises(NotFoundError):
        ada.why(fact.id)
    assert memory.maintain().changes == {"records expired": 3, "store items expired": 1}
    assert ada.why(ada.facts()[0].id).evidence[0].quote.startswith("I love jazz")


def test_tool_output_goes_and_the_action_stays(memory, ada, clock):
    messages = [calls("book", "c", city="Oslo"), ToolMessage("Seat zyxwort.", tool_call_id="c", id="t")]
    ada.record(messages, session="s")
    assert after(memory, clock, days=6) == {}
    assert after(memory, clock, days=1) == {"tool outputs deleted": 1}
    ada.record(messages, session="s")
    [action] = ada.actions()
    assert action.text == "book: success"
    assert action.outcome == "success"
    assert action.data["arguments"] == {"city": "Oslo"}
    assert "zyxwort" not in repr(ada.recall("zyxwort"))


def test_old_messages_are_archived_and_still_found(memory, ada, clock):
    say(ada, FESTIVAL)
    assert after(memory, clock, days=31) == {"messages archived": 1}
    assert [hit.record.state for hit in ada.recall("lanterns", kinds=["episode"])] == ["archived"]
    assert "archived" in [hit.record.state for hit in ada.context("harbour festival lanterns").hits]
    assert [event.reason for event in ada.events()] == ["messages archived: 1"]


def test_a_message_is_not_retired_before_it_is_summarised(make, clock):
    memory = make(model=extracting(), policy=Policy.forgetful())
    say(memory.scope("ada"), FESTIVAL)
    clock.advance(days=31)
    assert memory.maintain().changes == {}


def test_old_summaries_fold_into_a_profile_note_that_can_forget_them(memory, ada, clock):
    for session, text in [("a", FESTIVAL), ("b", "The glacier hike is booked."), ("c", "The lease was signed.")]:
        say(ada, text, session=session)
    ada.pin(ada.summaries()[2].id)
    assert after(memory, clock, days=91)["summaries folded"] == 2
    live = {each.session: each.text for each in ada.summaries() if each.state == "live"}
    assert set(live) == {None, "c"}
    assert "lanterns" in live[None]
    ada.forget_session("a")
    [note] = [each.text for each in ada.summaries() if each.session is None]
    assert "lanterns" not in note
    assert "glacier" in note


def test_a_session_taken_out_of_the_profile_note_leaves_the_log_that_showed_the_note(memory, ada, clock):
    say(ada, FESTIVAL, session="a")
    say(ada, "The glacier hike is booked.", session="b")
    after(memory, clock, days=91)
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    agent.invoke({"messages": "What did we say about the harbour festival and the glacier hike?"}, config("t"))
    assert "lanterns" in ada.injections()[0].brief_text + ada.injections()[0].hits_text
    ada.forget_session("a")
    assert "lanterns" not in ada.injections()[0].brief_text + ada.injections()[0].hits_text


def test_facts_fade_go_dormant_and_are_revived(memory, ada, clock):
    say(ada, "I love jazz. My name is Ada. I'm allergic to nuts. I love opera.")
    ada.remember("Her bike is red.")
    ada.pin(next(fact.id for fact in ada.facts() if fact.value == "opera"))
    for _ in range(3):
        after(memory, clock, days=10)
    assert [fact.confidence for fact in ada.facts()] == [pytest.approx(0.72), 0.8, 0.8, 0.8, 1]
    assert after(memory, clock, days=400)["facts dormant"] == 1
    assert "loves jazz" not in ada.context("Suggest some music").text
    assert "old, confirm it if it matters] User loves jazz" in ada.context("Do I like jazz?").text
    assert values(ada, state="dormant") == ["jazz"]
    say(ada, "Any jazz on tonight?")
    assert "jazz" in values(ada)


def test_a_category_fades_at_its_own_rate_or_not_at_all(make, clock):
    memory = make(policy=Policy(decay_by_category={"health": 0.5, "preference": 0}))
    ada = memory.scope("ada")
    say(ada, "I love jazz. I'm allergic to nuts.")
    after(memory, clock, days=30)
    assert {fact.value: fact.confidence for fact in ada.facts()} == {"jazz": 0.8, "nuts": pytest.approx(0.4)}


def test_an_old_summary_that_is_pinned_gives_maintenance_nothing_to_write(make, clock, monkeypatch):
    memory = make(worker=False)
    ada = memory.scope("ada")
    say(ada, FESTIVAL)
    ada.pin(ada.summaries()[0].id)
    after(memory, clock, days=91)
    monkeypatch.setattr(memory._location.records, "write", None)
    assert memory.maintain().changes == {}


def test_a_dry_run_reports_the_same_and_changes_nothing(memory, ada, clock):
    say(ada, "I love jazz.", FESTIVAL)
    memory.flush()
    clock.advance(days=400)
    before = ada.facts(), ada.episodes(), ada.summaries(), ada.events()
    planned = memory.maintain(dry_run=True)
    assert (ada.facts(), ada.episodes(), ada.summaries(), ada.events()) == before
    assert planned.changes != {}
    assert planned.changes == memory.maintain().changes
    assert memory.maintain().changes == {}


def test_the_forgetful_policy_deletes_and_leaves_facts_their_quotes(make, clock):
    memory = make(policy=Policy.forgetful())
    ada = memory.scope("ada")
    say(ada, "I love jazz.", "My name is Ada.", FESTIVAL)
    assert after(memory, clock, days=400) == {"facts deleted": 1, "messages deleted": 3, "summaries deleted": 1}
    assert texts(ada.recall("jazz lanterns")) == ["User's name is Ada."]
    assert ada.why(ada.facts()[0].id).evidence[0].quote == "My name is Ada."


@pytest.mark.parametrize("limit", [{"max_checkpoints": 3}, {"checkpoint_lifetime": timedelta(hours=36)}])
def test_checkpoint_retention_and_the_bounded_log(make, clock, limit):
    memory = make(policy=Policy(max_log_entries=2, **limit))
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    for turn in range(5):
        agent.invoke({"messages": f"Turn {turn}."}, config("t"))
        clock.advance(days=1)
    assert after(memory, clock, days=0) == {"checkpoints deleted": 12}
    assert [each.query for each in memory.scope("ada").injections()] == ["Turn 3.", "Turn 4."]
    assert len(agent.invoke({"messages": "More."}, config("t"))["messages"]) == 12


def test_the_worker_applies_lifetimes(make, clock):
    ada = make(policy=Policy(maintain_every=0.05)).scope("ada")
    say(ada, FESTIVAL)
    clock.advance(days=31)
    eventually(lambda: ada.episodes()[0].state == "archived")
