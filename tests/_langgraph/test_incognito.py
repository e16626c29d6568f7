import asyncio
import json
from itertools import pairwise

import pytest
from helpers import calls, texts, user, values
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from langmem_plus import InputError, MemoryState, model_messages
from langmem_plus._db import places
from langmem_plus.testing import ScriptedModel

SECRET = "I live in Zanzibar."


def chosen(runtime):
    return runtime.context["mode"]


def agent_of(memory, model, tools=(), *, before=(), saves=True, **options):
    middleware = [*before, memory.middleware(mode=chosen, **options)]
    checkpointer = memory.checkpointer if saves else None
    return create_agent(model, list(tools), middleware=middleware, checkpointer=checkpointer, store=memory.store)


def ask(agent, said, mode, *, user_id="ada"):
    given = {"messages": [user(said)]} if isinstance(said, str) else said
    return agent.invoke(given, {"configurable": {"thread_id": "t"}}, context={"user_id": user_id, "mode": mode})


def kept(memory):
    """Every row of the memory database, as text."""
    memory.flush()
    with memory._location.records.read() as tx:
        return repr([tx.all(f"SELECT * FROM {place.table}") for place in places.of("memory")]).lower()


def test_read_recalls_and_keeps_no_words(memory, ada):
    ada.remember("User is vegetarian.")
    model = ScriptedModel("Zanzibar is lovely.")
    state = ask(agent_of(memory, model), f"{SECRET} What should I cook?", "read")
    assert "vegetarian" in model.last_prompt
    assert "zanzibar" not in kept(memory)
    assert "vegetarian" in ada.replay(state["messages"][-1]).text


def test_off_recalls_nothing_and_needs_no_user(memory, ada):
    ada.remember("User is vegetarian.")
    model = ScriptedModel([calls("search_memory", query="vegetarian"), "OK."] * 2)
    agent = agent_of(memory, model, memory.tools(), max_turns=5)
    ask(agent, SECRET, "off")
    assert "is vegetarian" not in model.last_prompt
    assert ada.injections() == []
    ask(agent, SECRET, "off", user_id=None)
    assert "zanzibar" not in kept(memory)


@pytest.mark.parametrize("mode", ["read", "off"])
def test_erasing_the_user_takes_an_incognito_thread(memory, ada, mode):
    ask(agent_of(memory, ScriptedModel()), SECRET, mode)
    assert memory.owner("t").labels == ("ada",)
    assert {"type": "chat history", "text": SECRET, "from": "user", "session": "t"} in ada.export("readable")
    ada.erase()
    assert memory.checkpointer.get({"configurable": {"thread_id": "t"}}) is None


@pytest.mark.parametrize("asked", ["User lives in Zanzibar.", "User owns half of Zanzibar."])
def test_tools_go_by_the_middleware_s_mode_after_an_approval_too(memory, asked):
    model = ScriptedModel([calls("remember", fact=asked), "OK."])
    agent = agent_of(memory, model, memory.tools(), before=[HumanInTheLoopMiddleware({"remember": True})])
    ask(agent, SECRET, "read")
    ask(agent, Command(resume={"decisions": [{"type": "approve"}]}), "read")
    assert "incognito" in model.last_prompt
    assert "zanzibar" not in kept(memory)


def test_tools_alone_take_a_mode(memory, ada):
    fact = ada.remember("User is vegetarian.")
    model = ScriptedModel([calls("remember", fact=SECRET), calls("forget_memory", id=fact.id), "OK."])
    ask(create_agent(model, memory.tools(mode=chosen)), SECRET, "read")
    assert texts(ada.facts()) == ["User is vegetarian."]
    assert "zanzibar" not in kept(memory)


@pytest.mark.parametrize("namespace", [("langmem_plus", "ada"), ("notes",)])
def test_the_store_skips_writes(memory, namespace):
    @tool
    def note():
        """Take a note."""
        get_store().put(namespace, "home", {"content": SECRET})

    agent = agent_of(memory, ScriptedModel([calls("note"), "OK.", calls("note"), "OK."]), [note])
    ask(agent, SECRET, "read")
    assert "zanzibar" not in kept(memory)
    ask(agent, SECRET, "on")
    assert memory.store.get(namespace, "home")


def test_a_subagent_is_incognito_with_its_caller(memory):
    helper = create_agent(ScriptedModel("Zanzibar it is."), [], middleware=[memory.middleware(scope="ada")])

    @tool
    def delegate():
        """Ask a helper."""
        return helper.invoke({"messages": [user(SECRET)]})["messages"][-1].text

    ask(agent_of(memory, ScriptedModel([calls("delegate"), "OK."]), [delegate]), SECRET, "read")
    assert "zanzibar" not in kept(memory)


@pytest.mark.parametrize("saves", [True, False])
@pytest.mark.parametrize("mode", ["read", "off"])
def test_a_thread_that_goes_on_in_the_open_leaves_its_incognito_turns_out(memory, ada, saves, mode):
    model = ScriptedModel(["One.", "Zanzibar, then.", "Three.", "Four."])
    agent = agent_of(memory, model, saves=saves, max_turns=2)
    history = []
    for said, turn_s_mode in [("I like tea.", "on"), (SECRET, mode), ("I like jazz.", "on"), ("Bye.", "on")]:
        state = ask(agent, {"messages": [*history, user(said)]}, turn_s_mode)
        history = [] if saves else [(message.type, message.text) for message in state["messages"]]
    assert texts(ada.episodes()) == ["I like tea.", "One.", "I like jazz.", "Three.", "Bye.", "Four."]
    assert "zanzibar" not in kept(memory)


def test_turns_that_named_no_user_stay_out_when_the_thread_goes_on_under_a_name(memory, ada):
    agent = agent_of(memory, ScriptedModel(["Zanzibar, then.", "Two.", "Three."]))
    ask(agent, {"messages": [user(SECRET), user("Zanzibar is hot.")]}, "off", user_id=None)
    ask(agent, "I love Zanzibar.", "off", user_id=None)
    ask(agent, "I like tea.", "on")
    assert texts(ada.episodes()) == ["I like tea.", "Three."]


def test_a_copy_of_the_thread_still_leaves_them_out(memory, ada):
    agent = agent_of(memory, ScriptedModel(["Zanzibar, then.", "Two."]))
    ask(agent, SECRET, "read")
    memory.checkpointer.copy_thread("t", "copy")
    in_the_open = {"user_id": "ada", "mode": "on"}
    agent.invoke({"messages": "I like tea."}, {"configurable": {"thread_id": "copy"}}, context=in_the_open)
    assert texts(ada.episodes()) == ["I like tea.", "Two."]


def test_a_later_call_to_remember_them_is_refused_and_logs_no_words(memory, ada):
    model = ScriptedModel(["OK.", calls("remember", fact="User lives in Zanzibar."), "OK."])
    agent = agent_of(memory, model, memory.tools())
    ask(agent, SECRET, "read")
    state = ask(agent, "Hello.", "on")
    assert "incognito" in state["messages"][-2].text
    assert "zanzibar" not in kept(memory)


def test_a_restored_thread_still_leaves_them_out(memory, ada, fresh):
    ask(agent_of(memory, ScriptedModel()), SECRET, "read")
    with fresh() as other:
        other.restore(json.loads(json.dumps(ada.export())))
        ask(agent_of(other, ScriptedModel()), "I like tea.", "on")
        assert values(other.scope("ada")) == ["tea"]


def test_requests_only_grow_and_a_long_chat_is_summarised_without_a_trace(make):
    summariser = ScriptedModel("They live in Zanzibar.")
    memory = make(model=summariser)
    memory.scope("ada").remember("User is vegetarian.")
    model = ScriptedModel()
    agent = agent_of(memory, model, max_tokens=1200, trim_state=True)
    for turn in range(24):
        state = ask(agent, f"{SECRET} What should I cook on day {turn}? " + "It is warm here. " * 12, "read")
    requests = [texts(request) for request in model.requests]
    breaks = [later[: len(earlier)] != earlier for earlier, later in pairwise(requests)]
    assert 0 < sum(breaks) <= len(summariser.requests) < 6
    assert "They live in Zanzibar." in model.last_prompt
    assert len(state["messages"]) == 48  # Memory has no copy, so none may leave the thread.
    assert "zanzibar" not in kept(memory)


def test_later_nodes_go_by_the_first_one_s_mode(memory, ada):
    model = ScriptedModel("Zanzibar, then.")
    builder = StateGraph(MemoryState).add_sequence(
        [
            ("recall", memory.recall_node(mode=chosen)),
            ("trim", memory.trim_node(max_turns=1)),
            ("model", lambda state: {"messages": model.invoke(model_messages(state))}),
            ("consolidate", memory.consolidate_node(wait=True)),
        ]
    )
    graph = builder.add_edge(START, "recall").compile(memory.checkpointer)
    for _ in range(3):
        ask(graph, SECRET, "read")
    assert "zanzibar" not in kept(memory)
    ask(graph, "I like tea.", "on")
    assert values(ada) == ["tea"]


def test_concurrent_runs_have_their_own_modes(memory):
    agent = agent_of(memory, ScriptedModel())

    async def chat(name, mode):
        config = {"configurable": {"thread_id": name}}
        await agent.ainvoke({"messages": [user(SECRET)]}, config, context={"user_id": name, "mode": mode})

    async def both():
        await asyncio.gather(chat("ada", "read"), chat("bob", "on"))

    asyncio.run(both())
    assert [values(memory.scope(name)) for name in ("ada", "bob")] == [[], ["Zanzibar"]]


def test_a_wrapped_model_takes_a_mode(memory):
    memory.wrap(ScriptedModel(), scope="ada", mode="read").invoke([user(SECRET)])
    assert "zanzibar" not in kept(memory)


def test_bad_choices_are_refused(memory):
    for face in (memory.middleware, memory.recall_node):
        with pytest.raises(InputError, match="pass mode="):
            face(capture=lambda runtime: False)
    with pytest.raises(InputError, match="'on', 'read', 'off'"):
        memory.tools(mode="incognito")
    with pytest.raises(InputError, match="not True"):
        ask(agent_of(memory, ScriptedModel()), SECRET, True)
