"""What SQLite accepts, Postgres accepts: long names, and any character."""

import random
import uuid
from typing import TypedDict

import pytest
from helpers import assistant, config, python, texts, user, values
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph

from langmem_plus import Memory
from langmem_plus.testing import HashEmbeddings, ScriptedModel


def noise(chars, seed=0):
    """Four bytes a character, which Postgres can't compress."""
    return "".join(map(chr, random.Random(seed).choices(range(0x20000, 0x2A6D0), k=chars)))


STEMS = {"long": noise(511), "marks": "a\0b\\x41\\\ufdd00'%s?"}


@pytest.fixture(params=STEMS)
def twins(request):
    """Two names that differ only at the end."""
    return [STEMS[request.param] + last for last in "12"]


def test_store_keys_and_namespaces(memory, twins):
    label = noise(6000)
    keys = [noise(6000, 1) + name for name in twins]
    for key in [*keys, keys[0]]:
        memory.store.put((label, "a"), key, {"key": key})
    memory.store.put((label + "x", "a"), keys[0], {})
    assert [memory.store.get((label, "a"), key).value["key"] for key in keys] == keys
    assert [item.key for item in memory.store.search((label,))] == keys
    assert memory.store.list_namespaces(prefix=(label,)) == [(label, "a")]
    memory.store.delete((label, "a"), keys[0])
    assert [item.key for item in memory.store.search((label, "a"))] == keys[1:]


def test_labels_sessions_ids_and_attributes(memory, twins):
    first, second = twins
    for name in twins:
        scope = memory.scope(first, second, name)
        for _ in range(2):
            scope.record([user("I live in Oslo.", id=first), assistant("Nice.", id=second)], session=name)
        assert texts(scope.episodes(session=name)) == ["I live in Oslo.", "Nice."]
    assert len(memory.scopes(first, second)) == 2

    attributes = [first[:199] + last for last in "12"]
    for attribute, value in zip([*attributes, attributes[0]], ["red", "green", "blue"], strict=True):
        scope.remember(f"It is {value}.", attribute=attribute, value=value, multiple=False)
    assert values(scope) == ["Oslo", "blue", "green"]
    assert values(scope, attribute=attributes[0]) == ["blue"]
    scope.erase()
    assert len(memory.scopes(first)) == 1


def test_imported_attributes(ada, tmp_path):
    long = noise(1000)
    rows = [f"{long}1,red", f"{long}2,green", f"{long}1,red"]
    (tmp_path / "facts.csv").write_text("\n".join(["attribute,value", *rows]), "utf-8")
    ada.import_facts(tmp_path / "facts.csv")
    assert {fact.attribute: fact.value for fact in ada.facts()} == {f"{long}1": "red", f"{long}2": "green"}
    assert len(ada.facts()) == 2


def test_an_agent_s_thread(memory, twins):
    first, second = twins
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    agent.invoke({"messages": [HumanMessage("I live in Oslo.", id=first)]}, config(first, second))
    agent.invoke({"messages": [HumanMessage("Where?", id=second)]}, config(first, second))
    scope = memory.scope(second)
    assert len(scope.episodes()) == 4
    scope.forget(scope.episodes()[0].id)
    assert "Oslo" not in repr(agent.get_state(config(first)).values)
    scope.erase()
    assert agent.get_state(config(first)).values == {}


def echo(memory, answer_id):
    graph = StateGraph(MessagesState).add_node("echo", lambda _: {"messages": [AIMessage("Hi.", id=answer_id)]})
    return graph.add_edge(START, "echo").compile(checkpointer=memory.checkpointer)


def test_the_checkpointer_s_names(memory):
    thread, run, answer = (noise(3000, seed) for seed in range(3))
    graph = echo(memory, answer)
    graph.invoke({"messages": "Hello."}, config(thread) | {"metadata": {"run_id": run}})
    memory.checkpointer.copy_thread(thread, thread + "2")
    memory.checkpointer.delete_thread(thread)
    assert graph.get_state(config(thread)).values == {}
    assert graph.get_state(config(thread + "2")).values["messages"][-1].id == answer


def test_channel_names(memory):
    state = {noise(3000) + last: last for last in "12"}
    graph = StateGraph(TypedDict("State", dict.fromkeys(state, str))).add_node(noise(3000, 1), lambda _: {})
    graph = graph.add_edge(START, noise(3000, 1)).compile(memory.checkpointer)
    graph.invoke(state, config("t"))
    memory.checkpointer.prune(["t"])
    assert graph.get_state(config("t")).values == state


@pytest.mark.folder
def test_a_folder_with_such_names_moves(memory, twins, postgres, clock):
    first, second = twins
    memory.scope(first, second).record([user("I live in\0 Oslo.", id=first)], session=second)
    memory.store.put((noise(3000),), first * 3, {"text": second})
    echo(memory, first * 3).invoke({"messages": "Hello."}, config(second * 3))
    memory.flush()
    url = f"{postgres.url}?schema=s{uuid.uuid4().hex}"
    python("from langmem_plus._cli import main; main()", "move", url, "--memory", memory.location)
    with Memory(url, embeddings=HashEmbeddings(), chroma=None, clock=clock) as moved:
        assert texts(moved.scope(first, second).episodes()) == ["I live in\0 Oslo."]
        assert moved.store.get((noise(3000),), first * 3).value == {"text": second}
        assert len(echo(moved, "a").get_state(config(second * 3)).values["messages"]) == 2
