"""A thread's requests only grow at the end. Where they can't, the reasoning bound to the old ones is taken out."""

import itertools
from functools import partial

import pytest
from helpers import config
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from langmem_plus import MemoryState, Policy, model_messages
from langmem_plus._core.text import digest
from langmem_plus.testing import ScriptedModel

SYSTEM = "Be kind."
PLACES = {"violin": "attic", "passport": "drawer", "bicycle": "shed", "telescope": "cellar", "ladder": "garage"}
_numbers = itertools.count()


@tool
def look() -> str:
    """Look around."""
    return "Nothing here."


def contents(messages):
    return [(message.type, message.content) for message in messages]


def thoughts(message):
    return [block for block in message.content if isinstance(block, dict) and block["type"] == "thinking"]


def signature(messages):
    return digest(repr(contents(messages)))


def think(request):
    """Answers as a provider that binds each thought to all before it. It calls the tool when asked to look."""
    for index, message in enumerate(request):
        assert all(thought["signature"] == signature(request[:index]) for thought in thoughts(message)), "refused"
    assert all(one.type != other.type for one, other in itertools.pairwise(request)), "roles must alternate"
    thought = {"type": "thinking", "thinking": "Hm.", "signature": signature(request)}
    if request[-1].type == "human" and request[-1].text.endswith("Look."):
        return AIMessage([thought], tool_calls=[{"name": "look", "args": {}, "id": f"c{next(_numbers)}"}])
    return AIMessage([thought, {"type": "text", "text": "Noted."}])


def agent_for(memory, model, saver, tools=(look,), **budget):
    middleware = [memory.middleware(**budget)]
    return create_agent(model, tools, system_prompt=SYSTEM, middleware=middleware, checkpointer=saver)


def graph_for(memory, model, saver, tools=(look,), loop_to="recall", **budget):
    trim = [("trim", memory.trim_node(reserve=100, **budget))] if budget else []
    respond = ("respond", lambda state: {"messages": model.invoke(model_messages(state, SYSTEM))})
    graph = StateGraph(MemoryState).add_sequence([("recall", memory.recall_node()), *trim, respond])
    graph.add_node("tools", ToolNode(tools)).add_node("consolidate", memory.consolidate_node())
    graph.add_conditional_edges("respond", tools_condition, {"tools": "tools", "__end__": "consolidate"})
    return graph.add_edge(START, "recall").add_edge("tools", loop_to).compile(saver)


both = pytest.mark.parametrize("face", [agent_for, graph_for])


@pytest.fixture
def model():
    return ScriptedModel(think)


@pytest.fixture
def facts(ada):
    ada.remember("My name is Ada.")
    return {thing: ada.remember(f"The {thing} is in the {place}.") for thing, place in PLACES.items()}


def ask(agent, thing, then="", at=None):
    return agent.invoke({"messages": f"Where is the {thing}?{then}"}, at or config("t"))["messages"]


def breaks(requests):
    """How many requests don't begin with the whole of the one before."""
    pairs = itertools.pairwise(map(contents, requests))
    return sum(later[: len(earlier)] != earlier for earlier, later in pairs)


def thoughts_sent(model):
    return sum(len(thoughts(message)) for message in model.requests[-1])


@pytest.mark.parametrize("face", [agent_for, graph_for, partial(graph_for, loop_to="respond")])
@pytest.mark.parametrize("own_saver", [True, False])
def test_requests_grow_through_tool_loops_and_restarts(make, facts, model, face, own_saver):
    other_saver = InMemorySaver()
    for thing in ["violin", "passport", "violin", "bicycle"]:
        with make() as memory:
            thread = ask(face(memory, model, memory.checkpointer if own_saver else other_saver), thing, " Look.")
    assert breaks(model.requests) == 0
    assert thoughts_sent(model) == 7
    assert [model.last_prompt.count(word) for word in ("Ada", "attic", "drawer", "shed")] == [1, 1, 1, 1]
    assert not any("attic" in message.text for message in thread)


def test_requests_grow_when_the_client_keeps_the_history(memory, facts, model):
    agent, history = agent_for(memory, model, None), []
    for thing in PLACES:
        resent = [message.model_copy(update={"id": None}) for message in history]
        history = agent.invoke({"messages": [*resent, HumanMessage(f"Where is the {thing}?")]}, config("t"))["messages"]
    assert breaks(model.requests) == 0
    assert thoughts_sent(model) == 4


@both
def test_a_change_to_the_brief_comes_with_the_current_message(memory, ada, model, face):
    ada.remember("I live in Oslo.")
    agent = face(memory, model, InMemorySaver())
    ask(agent, "violin")
    ada.remember("I live in Lisbon.")
    ask(agent, "passport")
    (outdated,) = [line for line in model.requests[-1][-1].text.splitlines() if "no longer holds" in line]
    assert "Oslo" in outdated
    assert "Lisbon" in model.requests[-1][-1].text
    ask(agent, "bicycle")
    assert model.last_prompt.count("no longer holds") == 1
    assert breaks(model.requests) == 0


@both
def test_each_fork_carries_only_what_it_was_shown(memory, facts, model, face):
    agent = face(memory, model, memory.checkpointer)
    ask(agent, "violin")
    fork = agent.get_state(config("t")).config["configurable"] | {"user_id": "ada"}
    ask(agent, "passport")
    trunk = agent.get_state(config("t")).config["configurable"] | {"user_id": "ada"}
    ask(agent, "bicycle", at={"configurable": fork})
    assert "drawer" not in model.last_prompt
    ask(agent, "ladder", at={"configurable": trunk})
    assert "shed" not in model.last_prompt
    first, second, forked, third = model.requests
    assert breaks([first, forked]) == breaks([first, second, third]) == 0
    assert thoughts_sent(model) == 2


@both
def test_a_fact_that_a_fork_brings_back_is_not_said_to_have_ended(memory, ada, model, face):
    ada.record("I live in Lisbon.", session="earlier")
    agent = face(memory, model, memory.checkpointer)
    ask(agent, "Hello.")
    fork = agent.get_state(config("t")).config["configurable"] | {"user_id": "ada"}
    ask(agent, "Actually, I moved to Porto.")
    memory.flush()
    ask(agent, "Where do I live?", at={"configurable": fork})
    assert "lives in Lisbon" in model.last_prompt
    assert "no longer holds" not in model.last_prompt


@both
def test_forgotten_text_is_not_put_back_and_the_prefix_changes_once(memory, ada, facts, model, face):
    agent = face(memory, model, InMemorySaver())
    ask(agent, "violin")
    ask(agent, "passport")
    assert "attic" in model.last_prompt
    ada.forget(facts["violin"].id)
    for thing in ["bicycle", "ladder", "telescope"]:
        ask(agent, thing)
        assert "attic" not in model.last_prompt
        assert "Ada" in model.last_prompt
    assert breaks(model.requests) == 1
    assert thoughts_sent(model) == 2


@both
def test_what_is_forgotten_inside_a_tool_loop_is_gone_from_the_next_request(memory, ada, facts, model, face):
    @tool("look")
    def forget() -> str:
        """Forget."""
        ada.forget(facts["violin"].id)
        return "Done."

    ask(face(memory, model, InMemorySaver(), [forget]), "violin", " Look.")
    assert ["attic" in request[1].text for request in model.requests] == [True, False]


@both
@pytest.mark.parametrize(
    ("policy", "budget"),
    [({"max_carried_tokens": 500}, {}), ({}, {"max_tokens": 1200}), ({}, {"max_turns": 10})],
    ids=["carried", "tokens", "turns"],
)
def test_a_bound_changes_the_prefix_rarely(make, model, face, policy, budget):
    memory = make(policy=Policy(**policy))
    agent = face(memory, model, InMemorySaver(), **budget)
    for number in range(20):
        memory.scope("ada").remember(f"The crate{number} is on shelf{number}.")
        ask(agent, f"crate{number}")
        assert f"shelf{number}" in model.requests[-1][-1].text
    assert 1 <= breaks(model.requests) <= 5


def test_the_trim_node_keeps_what_shared_scopes_give(memory, facts, model):
    memory.scope("team").remember("The office shuts at six.", pinned=True)
    nodes = [
        ("recall", memory.recall_node(shared=["team"])),
        ("trim", memory.trim_node(max_turns=2)),
        ("respond", lambda state: {"messages": model.invoke(model_messages(state))}),
    ]
    graph = StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "recall").compile(InMemorySaver())
    for thing in PLACES:
        ask(graph, thing)
        assert model.last_prompt.count("shuts at six") == 1
    assert breaks(model.requests) > 0


@both
def test_a_thread_goes_on_when_its_log_is_lost(memory, fresh, facts, model, face):
    saver = InMemorySaver()
    ask(face(memory, model, saver), "violin")
    with fresh(strict=True) as other:
        for thing in ["passport", "bicycle", "ladder"]:
            ask(face(other, model, saver), thing)
    assert breaks(model.requests) == 1
    assert thoughts_sent(model) == 2


@both
def test_a_thread_whose_reasoning_is_bound_to_an_unknown_request_works_again(memory, facts, model, face):
    """The first release left such threads: it took each turn's hits out again."""
    agent = face(memory, model, InMemorySaver())
    stale = AIMessage([{"type": "thinking", "thinking": "Hm.", "signature": "old"}, {"type": "text", "text": "Up."}])
    agent.invoke({"messages": ["Where is the violin?", stale, "Where is the ladder?"]}, config("t"))
    thread = ask(agent, "passport")
    assert breaks(model.requests) == 0
    assert thoughts_sent(model) == 1
    assert thoughts(thread[1])


@both
def test_replay_shows_the_blocks_that_each_answer_saw(memory, ada, facts, model, face):
    agent = face(memory, model, InMemorySaver())
    for thing in PLACES:
        thread = ask(agent, thing, " Look.")
    answers = [message for message in thread if message.type == "ai"]
    for answer, request in zip(answers, model.requests, strict=True):
        asked = [message.text for message in request if message.type == "human"]
        given = "".join(text.rpartition("Where is")[0] for text in asked)
        assert ada.replay(answer).text == given.strip()


@pytest.mark.parametrize("modes", ["read read read", "on read on read", "off off off", "on off off on on read off"])
def test_signed_reasoning_stays_valid_whatever_the_modes(memory, ada, modes):
    ada.remember("User is vegetarian.")
    model = ScriptedModel(think)
    agent = agent_for(memory, model, memory.checkpointer, mode=lambda runtime: runtime.context["mode"])
    for mode in modes.split():
        agent.invoke({"messages": [HumanMessage("What should I cook? Look.")]}, config("t"), context={"mode": mode})
        assert any(map(thoughts, model.requests[-1]))
