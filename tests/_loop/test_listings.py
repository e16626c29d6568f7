import asyncio
import inspect
import json
from datetime import timedelta

import pytest
from helpers import config, extracting, say, texts, user
from langchain.agents import create_agent

from langmem_plus import InputError, Scope
from langmem_plus.testing import ScriptedModel


@pytest.mark.parametrize("name", ["facts", "episodes", "summaries", "actions", "sessions", "events", "injections"])
def test_pages_add_up_to_the_whole(memory, ada, clock, name):
    agent = create_agent(ScriptedModel(), [], middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    ada.remember("User likes fog.", ttl=timedelta(hours=1))
    for city, liked in zip(["Lisbon", "Porto", "Oslo", "Rome"], ["tea", "jazz", "chess", "rain"], strict=True):
        clock.advance(days=1)
        say(ada, f"I live in {city}. I like {liked}.", session=city)
        ada.record_action("move", session=city, success=True)
        agent.invoke({"messages": [user("Where do I live?")]}, config("t"))
    memory.flush()
    listing = getattr(ada, name)
    whole = listing()
    assert len(whole) > 2
    assert [item for start in range(0, len(whole) + 2, 2) for item in listing(limit=2, offset=start)] == whole
    assert asyncio.run(getattr(ada, f"a{name}")(offset=1)) == whole[1:]
    with pytest.raises(InputError, match="offset"):
        listing(offset=-1)


def test_sessions_have_times_and_sizes(ada, clock):
    start = clock()
    say(ada, "One.", session="long", metadata={"app": "web"})
    clock.advance(days=1)
    say(ada, "Two.", session="short")
    clock.advance(days=1)
    say(ada, "Three.", session="long")
    long, short = ada.sessions()
    assert (long.name, long.messages, long.first_at, long.last_at, short.messages) == ("long", 2, start, clock(), 1)
    assert [(session.name, session.messages) for session in ada.sessions(where={"app": "web"})] == [("long", 1)]


def test_only_a_thread_has_an_owner(memory, ada):
    say(ada, "Hello.", session="by hand")
    create_agent(ScriptedModel(), [], middleware=[memory.middleware()]).invoke({"messages": [user("Hi.")]}, config(7))
    assert memory.owner(7).labels == ("ada",)
    assert memory.owner("by hand") is memory.owner("unknown") is None


def test_stats_are_summed_over_a_tenant(make):
    memory = make(model=extracting())
    for labels in [("acme", "ada"), ("acme", "bob"), ("acme corp", "eve")]:
        say(memory.scope(*labels), "I have been thinking about moving house this year.")
    memory.flush()
    acme = memory.stats("acme")
    assert (acme.sessions, acme.kinds["episode"], acme.model_calls) == (2, 2, 2)
    assert (memory.stats().sessions, memory.stats("nobody").sessions) == (3, 0)
    assert memory.stats("acme", "ada") == memory.scope("acme", "ada").stats()


def test_a_readable_export_is_plain_and_says_each_message_once(memory, ada):
    middleware = memory.middleware(metadata={"app": "web"})
    agent = create_agent(ScriptedModel("Noted."), [], middleware=[middleware], checkpointer=memory.checkpointer)
    agent.invoke({"messages": [user("I live in Lisbon.")]}, config("t"))
    memory.flush()
    lines = ada.export("readable")
    assert [line["type"] for line in lines] == ["about", "fact", "summary", "message", "message", "recalled"]
    assert (lines[1]["because"][0]["said"], lines[1]["metadata"]) == (texts(ada.episodes())[0], {"app": "web"})
    assert "base64" not in json.dumps(lines)


def test_every_method_of_a_scope_has_an_async_twin():
    methods = {name: method for name, method in inspect.getmembers(Scope, inspect.isfunction) if name[0] != "_"}
    blocking = [name for name, method in methods.items() if not inspect.iscoroutinefunction(method)]
    assert [name for name in blocking if f"a{name}" not in methods] == []
