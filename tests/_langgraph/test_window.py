import itertools
import random
import re

import pytest
from helpers import calls, config, texts
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from langmem_plus import BudgetError, InputError, MemoryState, Policy, model_messages
from langmem_plus.testing import ScriptedModel

SYSTEM = "You are a careful agent."


@tool
def fetch(what: str) -> str:
    """Fetch something by name, at some length."""
    return f"BEGIN {what} " + "data " * 2000 + "END"


def agent_for(memory, model, saver=None, tools=(), **options):
    return create_agent(
        model, tools, system_prompt=SYSTEM, middleware=[memory.middleware(**options)], checkpointer=saver
    )


def graph_for(memory, model, saver=None, tools=(), **options):
    reserve = count_tokens_approximately([SystemMessage(SYSTEM)], tools=list(tools))
    nodes = [
        ("recall", memory.recall_node()),
        ("trim", memory.trim_node(reserve=reserve, **options)),
        ("respond", lambda state: {"messages": model.invoke(model_messages(state, SYSTEM))}),
        ("consolidate", memory.consolidate_node()),
    ]
    return StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "recall").compile(saver)


both = pytest.mark.parametrize("face", [agent_for, graph_for])


def history(chance):
    ids = map(str, itertools.count())

    def words(most):
        text = " ".join(f"w{chance.randrange(500)}" for _ in range(chance.randint(1, most)))
        return text if chance.random() < 0.7 else [{"type": "text", "text": text}]

    messages = []
    for turn in range(chance.randint(1, 6)):
        messages += [AIMessage(words(60))] if turn else []
        messages += [SystemMessage(f"Rule {turn}.")] if chance.random() < 0.2 else []
        messages.append(HumanMessage(words(40)))
        for _ in range(chance.choice([0, 0, 1, 2, 25])):
            made = [{"name": "fetch", "args": {"what": "x"}, "id": next(ids)} for _ in range(chance.randint(1, 3))]
            messages.append(AIMessage("", tool_calls=made))
            messages += [ToolMessage(words(chance.choice([20, 900])), tool_call_id=call["id"]) for call in made]
    return messages


def assert_valid(request):
    waiting = set()
    for message in request:
        if message.type == "tool":
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            waiting = {call["id"] for call in getattr(message, "tool_calls", [])}
    assert not waiting
    assert next(message for message in request if message.type != "system").type == "human"


@both
@pytest.mark.parametrize("seed", range(12))
def test_every_request_is_valid_and_within_its_budget(memory, ada, face, seed):
    chance, model = random.Random(seed), ScriptedModel()
    ada.remember("My name is Ada.")
    for attempt in range(3):
        messages, budget = history(chance), chance.choice([30, 250, 500, 1500, 5000])
        try:
            face(memory, model, tools=[fetch], max_tokens=budget).invoke({"messages": messages}, config(attempt))
        except BudgetError as error:
            assert f"at least {error.needed}" in str(error)
            budget = error.needed
            face(memory, model, tools=[fetch], max_tokens=budget).invoke({"messages": messages}, config(attempt))
        request = model.requests[-1]
        assert_valid(request)
        assert count_tokens_approximately(request, tools=[fetch]) <= budget
        question, sent = ([m for m in some if m.type == "human"][-1] for some in (messages, request))
        assert sent.text.endswith(question.text)
        assert texts(m for m in request if m.type == "system") == [
            SYSTEM,
            *texts(m for m in messages if m.type == "system"),
        ]
        assert request[-1].id == messages[-1].id


def chat(app, turns, thread="t"):
    for turn in range(turns):
        result = app.invoke(
            {"messages": f"Topic{turn} is what I ask about. " + "Some filler here. " * 5}, config(thread)
        )
    return result


@both
def test_eviction_comes_in_steps_so_the_prefix_holds(make, face):
    model = ScriptedModel()
    chat(face(make(policy=Policy(max_hits=0)), model, InMemorySaver(), max_tokens=1000), 60)
    requests = [texts(request) for request in model.requests]
    changes = sum(now[: len(before)] != before for before, now in itertools.pairwise(requests))
    assert 0 < changes <= 6


@both
def test_a_model_summarises_all_that_is_evicted_and_its_earlier_summary(make, face):
    def cover(request):
        return " ".join(dict.fromkeys(re.findall(r"Topic\d+", request[-1].text)))

    summariser, model = ScriptedModel(cover), ScriptedModel()
    memory = make(model=summariser, policy=Policy(chunk_chars=500, max_hits=0))
    app = face(memory, model, InMemorySaver(), max_tokens=800)
    chat(app, 39)
    streamed = [
        message.text for message, _ in app.stream({"messages": "x " * 700}, config("t"), stream_mode="messages")
    ]
    assert set(re.findall(r"Topic\d+", model.last_prompt)) == {f"Topic{turn}" for turn in range(39)}
    assert list(filter(None, streamed)) == ["OK."]
    assert max(len(request[-1].text) for request in summariser.requests) < 1000


@both
@pytest.mark.parametrize("reply", [RuntimeError("rate limit"), ""])
def test_a_failed_or_empty_summary_loses_nothing(make, face, reply):
    memory, model = make(model=ScriptedModel([reply])), ScriptedModel()
    chat(face(memory, model, InMemorySaver(), max_tokens=800), 25)
    assert re.search(r"<conversation_summary>.*Topic0", model.last_prompt, re.DOTALL)
    assert "rate limit" not in model.last_prompt
    assert len(memory.scope("ada").episodes()) == 50


def test_who_shrinks_the_state(memory, ada):
    sizes = [
        len(chat(face(memory, ScriptedModel(), InMemorySaver(), max_turns=5, **options), 20, thread)["messages"])
        for thread, face, options in [
            ("a", agent_for, {}),
            ("b", agent_for, {"trim_state": True}),
            ("c", graph_for, {}),
        ]
    ]
    assert sizes == [40, 10, 10]
    assert len(ada.episodes()) == 120


def test_the_node_evicts_nothing_that_it_could_not_capture(make):
    memory = make(strict=False)
    app = graph_for(memory, ScriptedModel(), InMemorySaver(), max_turns=1)
    memory.close()
    assert len(chat(app, 3)["messages"]) == 6


def test_the_node_replaces_a_list_that_has_no_reducer(memory):
    class State(BaseModel):
        messages: list
        summary: str = ""

    app = (
        StateGraph(State)
        .add_node("trim", memory.trim_node(max_turns=1, capture=False))
        .add_edge(START, "trim")
        .compile()
    )
    result = app.invoke({"messages": [HumanMessage("About violins."), AIMessage("Yes."), HumanMessage("Next.")]})
    assert texts(result["messages"]) == ["Next."]
    assert "violins" in result["summary"]


def test_an_oversized_tool_result_is_shortened_for_the_model_only(memory, ada):
    model = ScriptedModel([calls("fetch", what="x"), "Done."])
    result = agent_for(memory, model, tools=[fetch], max_tokens=400).invoke({"messages": "Go."}, config("t"))
    assert re.fullmatch(r"BEGIN x .*shortened from 10011 characters.*END", model.requests[-1][-1].text, re.DOTALL)
    assert len(result["messages"][2].text) == 10011
    assert len(ada.episodes()[1].text) == 10011


def test_a_file_is_not_counted_as_text(memory):
    model = ScriptedModel()
    pdf = {"type": "file", "base64": "QUJD" * 75_000, "mime_type": "application/pdf"}
    agent_for(memory, model, max_tokens=10_000).invoke({"messages": [HumanMessage([pdf])]}, config("t"))
    with pytest.raises(BudgetError):
        agent_for(memory, model, max_tokens=1000).invoke({"messages": [HumanMessage([pdf])]}, config("t"))
    assert len(model.requests) == 1


def test_a_share_of_the_context_window_and_a_counter_of_one_s_own(memory):
    model = ScriptedModel(profile={"max_input_tokens": 16})
    chat(agent_for(memory, model, InMemorySaver(), max_tokens=0.5, token_counter=len), 12)
    assert max(map(len, model.requests)) == 8
    with pytest.raises(InputError, match="max_input_tokens"):
        chat(agent_for(memory, ScriptedModel(), max_tokens=0.5), 1)


@both
def test_a_long_message_does_not_cost_the_summary(memory, face):
    model = ScriptedModel()
    graph = face(memory, model, InMemorySaver(), max_tokens=1000)
    for text in ("The booking reference is ZX9981 for the hotel.", "la " * 700, "la " * 600, "la " * 1290):
        graph.invoke({"messages": text}, config("t"))
    assert "ZX9981" not in model.last_prompt
    graph.invoke({"messages": "Thanks."}, config("t"))
    assert "ZX9981" in "".join(each.text for each in model.requests[-1] if "<conversation_summary>" in each.text)


def test_two_histories_that_begin_alike_have_their_own_summaries(memory):
    model = ScriptedModel()
    agent = agent_for(memory, model, max_turns=1, capture=False)
    for wish in ("Cancel my order 111 today.", "Book a flight 222 to Rome."):
        said = [("user", "Hi"), ("ai", "Hello"), ("user", wish), ("ai", "Shall I?"), ("user", "Yes")]
        agent.invoke({"messages": said}, {"configurable": {"user_id": "ada"}})
        assert wish in model.last_prompt
