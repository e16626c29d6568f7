"""The places in a thread that a forgotten exchange reaches."""

import pytest
from helpers import calls, config, user
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from langmem_plus import MemoryState, Policy
from langmem_plus.testing import ScriptedModel

TOLD = {"messages": "I live in Quuxton."}


@tool
def research(task: str) -> str:
    """Ask a subagent."""
    subagent = create_agent(ScriptedModel("Quuxton has three cafes."))
    return subagent.invoke({"messages": f"Research this: {task}"})["messages"][-1].text


def agent_for(memory, replies, *middleware, **options):
    options = {"tools": [research], "checkpointer": memory.checkpointer} | options
    return create_agent(ScriptedModel(replies), middleware=[memory.middleware(), *middleware], **options)


def stored(memory):
    return repr(list(memory.checkpointer.list(None)))


def check_that_forgetting_removes(memory, needle="Quuxton"):
    assert needle in stored(memory)
    ada = memory.scope("ada")
    ada.forget(ada.facts()[0].id)
    assert needle not in stored(memory)


def test_an_image(memory):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,PASSPORT"}}
    blocks = [{"type": "text", "text": TOLD["messages"]}, image]
    agent_for(memory, "OK.").invoke({"messages": [user(blocks)]}, config("t"))
    check_that_forgetting_removes(memory, "PASSPORT")


def test_a_subagent_s_messages_but_not_those_of_its_other_calls(memory):
    agent = agent_for(
        memory, [calls("research", task="cafes in Quuxton"), "Three.", calls("research", task="tides"), "OK."]
    )
    agent.invoke(TOLD, config("t"))
    agent.invoke({"messages": "And the tides?"}, config("t"))
    check_that_forgetting_removes(memory, "cafes in Quuxton")
    assert "Research this: tides" in stored(memory)


def test_an_interrupt_s_description(memory):
    agent = agent_for(memory, [calls("research", task="Quuxton"), "OK."], HumanInTheLoopMiddleware({"research": True}))
    agent.invoke(TOLD, config("t"))
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config("t"))
    check_that_forgetting_removes(memory)


def test_a_later_approval_stays_readable_but_for_the_fact(memory, ada):
    agent = agent_for(memory, ["OK.", calls("research", task="Quuxton")], HumanInTheLoopMiddleware({"research": True}))
    agent.invoke(TOLD, config("t"))
    agent.invoke({"messages": "Look up that town."}, config("t"))
    ada.forget(ada.facts()[0].id)
    [request] = agent.get_state(config("t")).interrupts[0].value["action_requests"]
    assert request["args"] == {"task": "[forgotten]"}
    assert request["description"].endswith("Tool: research\n[forgotten]")


def test_a_structured_response(memory):
    schema = {
        "title": "Answer",
        "type": "object",
        "properties": {"city": {"type": "string"}, "sure": {"type": "boolean"}},
    }
    agent = agent_for(memory, calls("Answer", city="Quuxton"), response_format=ToolStrategy(schema))
    last = agent.invoke(TOLD, config("t"))["messages"][-1]
    assert memory.scope("ada").replay(last).query == TOLD["messages"]
    check_that_forgetting_removes(memory)


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_the_search_of_the_run_that_forgets(memory, ada, durability):
    fact = ada.remember("Lives in Quuxton.")
    replies = [calls("search_memory", query="lives"), calls("forget_memory", id=fact.id), "Done."]
    agent = agent_for(memory, replies, tools=memory.tools(permanent=True))
    state = agent.invoke({"messages": "Forget where I live."}, config("t"), durability=durability)
    assert "Quuxton" in state["messages"][2].text
    assert "Quuxton" not in stored(memory)


def test_a_model_s_running_summary(make):
    memory = make(model=ScriptedModel("Ada has mould in her Quuxton flat. Trains run late."), worker=False)
    nodes = [("trim", memory.trim_node(max_turns=1)), ("respond", lambda _: {"messages": ("ai", "OK.")})]
    graph = StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "trim").compile(memory.checkpointer)
    for text in ("My flat over in Quuxton is damp.", "Trains?", "Ferries?"):
        graph.invoke({"messages": text}, config("t"))
    memory.scope("ada").forget(memory.scope("ada").episodes()[0].id)
    assert graph.get_state(config("t")).values["summary"] == "Trains run late."


def test_a_source_whose_episodes_have_expired(make, clock):
    memory = make(policy=Policy.forgetful())
    agent_for(memory, [calls("research", task="x"), "OK."]).invoke({"messages": "Cafes?"}, config("t"))
    memory.flush()
    clock.advance(days=40)
    memory.maintain()
    memory.scope("ada").forget_source("research")
    assert "Quuxton" not in repr(memory.checkpointer.get(config("t")))


def test_a_thread_kept_elsewhere_does_not_come_back_as_a_running_summary(memory, ada):
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware(max_turns=2)], checkpointer=InMemorySaver())
    agent.invoke(TOLD, config("t"))
    ada.erase()
    for text in ("Are the trains late today?", "And the ferries?", "And the buses?", "And the trams?"):
        agent.invoke({"messages": text}, config("t"))
    exported = repr(list(ada.export()))
    assert "user: Are the trains" in exported
    assert "Quuxton" not in exported
