"""Forgetting a fact that no model was given reads only a few threads. The purge searches the others."""

import pytest
from helpers import config
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph

from langmem_plus import MemoryState
from langmem_plus._db import thread_rows
from langmem_plus._loop.forget import requests

FACT = "I love zyxwort."


class State(MemoryState):
    note: str


@pytest.fixture
def memory(make, monkeypatch):
    monkeypatch.setattr(requests, "_SEARCHED_AT_ONCE", 2)
    return make(worker=False)


def run(memory, *threads):
    """A graph whose own code copies the fact into its state."""
    nodes = [("copy", lambda _: {"note": FACT, "messages": [AIMessage("OK.")]}), ("save", memory.consolidate_node())]
    graph = StateGraph(State).add_sequence(nodes).add_edge(START, "copy").compile(memory.checkpointer)
    for thread in threads:
        graph.invoke({"messages": "Hello."}, config(thread))
    memory.flush()


def holders(memory):
    found = memory.checkpointer.list(None)
    return {each.config["configurable"]["thread_id"] for each in found if "zyxwort" in repr(each)}


def test_the_threads_last_used_lose_it_at_once_and_the_others_with_the_purge(memory, ada, make, monkeypatch):
    run(memory, "a", "b", "c", "d", "a")
    searched, holding = [], thread_rows.holding
    monkeypatch.setattr(thread_rows, "holding", lambda *args: searched.extend(args[1]) or holding(*args))
    receipt = ada.forget(ada.remember(FACT).id)
    assert sorted(searched) == ["a", "d"]
    assert holders(memory) == {"b", "c"}
    assert "older thread" in receipt.unreached[0]
    make().flush()
    assert holders(memory) == set()


def test_a_scope_with_few_threads_is_searched_whole(memory, ada):
    run(memory, "a", "b")
    assert "older thread" not in repr(ada.forget(ada.remember(FACT).id).unreached)
    assert holders(memory) == set()


def test_so_is_one_in_which_a_model_was_given_the_fact(memory, ada):
    run(memory, "a", "b", "c", "d")
    fact = ada.remember(FACT, pinned=True)
    graph = StateGraph(State).add_node("recall", memory.recall_node()).add_edge(START, "recall")
    graph.compile(memory.checkpointer).invoke({"messages": "What do I love?"}, config("e"))
    ada.forget(fact.id)
    assert holders(memory) == set()


def test_the_purge_spares_what_is_told_anew_in_a_current_or_a_new_thread(memory, ada):
    run(memory, "a", "b", "c")
    ada.forget(ada.remember(FACT).id)
    run(memory, "c", "new")
    assert holders(memory) == {"c", "new"}
