"""What a turn costs the records database."""

import threading

import pytest
from helpers import calls, config, texts
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langmem_plus._loop.recall.selection import Selection
from langmem_plus.testing import ScriptedModel

with_and_without_a_budget = pytest.mark.parametrize("options", [{}, {"max_tokens": 8000}])


@tool
def fetch(what: str) -> str:
    """Fetch something."""
    return "Fetched."


class Transactions:
    """The transactions that this thread opens on a memory's records. The worker's are on other threads."""

    def __init__(self, memory, monkeypatch):
        self.opened = []
        self.in_search = 0
        self._thread = threading.current_thread()
        database = memory._use_cases.turns.db
        for kind in ("read", "write"):
            monkeypatch.setattr(database, kind, self._counted(kind, getattr(database, kind)))
        monkeypatch.setattr(Selection, "look_up", self._counted_apart(Selection.look_up))

    def _counted(self, kind, begin):
        def counted(**options):
            if threading.current_thread() is self._thread:
                self.opened.append(kind)
            return begin(**options)

        return counted

    def _counted_apart(self, search):
        def counted(*args, **options):
            before = len(self.opened)
            found = search(*args, **options)
            self.in_search += len(self.opened) - before
            del self.opened[before:]
            return found

        return counted


def warm_agent(memory, replies, **options):
    memory.scope("ada").remember("My name is Ada.")
    memory.scope("ada").remember("The violin is in the attic.")
    model = ScriptedModel(["Hello.", *replies])
    agent = create_agent(model, [fetch], middleware=[memory.middleware(**options)], checkpointer=InMemorySaver())
    agent.invoke({"messages": "Where is the violin?"}, config("t"))
    return agent


@with_and_without_a_budget
def test_a_warm_turn_opens_three_transactions_besides_the_search(memory, monkeypatch, options):
    agent = warm_agent(memory, ["Upstairs."], **options)
    transactions = Transactions(memory, monkeypatch)
    agent.invoke({"messages": "Is the violin still in the attic?"}, config("t"))
    assert transactions.opened == ["write"] * 3


def test_a_warm_turn_opens_five_transactions_in_all(memory, monkeypatch):
    agent = warm_agent(memory, ["Upstairs."])
    transactions = Transactions(memory, monkeypatch)
    agent.invoke({"messages": "Is the violin still in the attic?"}, config("t"))
    assert len(transactions.opened) + transactions.in_search == 5


@with_and_without_a_budget
def test_a_further_model_call_in_a_tool_loop_opens_two(memory, monkeypatch, options):
    agent = warm_agent(memory, [calls("fetch", what="violin"), "Here it is."], **options)
    transactions = Transactions(memory, monkeypatch)
    agent.invoke({"messages": "Can you fetch the violin?"}, config("t"))
    assert transactions.opened == ["write"] * (3 + 2)


def test_a_tool_loop_is_captured_and_logs_one_injection(memory, ada):
    agent = warm_agent(memory, [calls("fetch", what="violin"), "Here it is."])
    agent.invoke({"messages": "Can you fetch the violin?"}, config("t"))
    assert texts(ada.episodes("t"))[2:] == ["Can you fetch the violin?", "Fetched.", "Here it is."]
    assert [injection.query for injection in ada.injections()] == ["Where is the violin?", "Can you fetch the violin?"]
