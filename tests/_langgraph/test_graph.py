from typing import Annotated

import pytest
from helpers import config, extracting, say, texts, values
from langchain_core.messages import AnyMessage
from langchain_tests.integration_tests import RetrieversIntegrationTests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from pydantic import BaseModel

from langmem_plus import InputError, MemoryState, model_messages
from langmem_plus.testing import ScriptedModel


def graph(memory, model, state=MemoryState, saver=None, keys=None, **ending):
    keys = keys or {}
    messages_key = keys.get("messages_key", "messages")
    nodes = [
        ("recall", memory.recall_node(**keys)),
        ("respond", lambda state: {messages_key: [model.invoke(model_messages(state, "Be kind.", **keys))]}),
        ("consolidate", memory.consolidate_node(messages_key=messages_key, **ending)),
    ]
    return StateGraph(state).add_sequence(nodes).add_edge(START, "recall").compile(saver)


@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None])
async def test_the_nodes_remember_across_threads(memory, ada, saver):
    model = ScriptedModel()
    app = graph(memory, model, saver=saver())
    app.invoke({"messages": "I'm vegetarian."}, config("mon"))
    result = await app.ainvoke({"messages": "Plan my dinner."}, config("tue"))
    assert "vegetarian" in model.last_prompt
    assert texts(result["messages"]) == ["Plan my dinner.", "OK."]
    assert texts(ada.episodes("tue")) == ["Plan my dinner.", "OK."]


def test_pydantic_state_with_keys_of_its_own(memory, ada):
    class State(BaseModel):
        chat: Annotated[list[AnyMessage], add_messages] = []
        notes: str = ""

    ada.remember("I live in Lisbon.")
    model = ScriptedModel()
    graph(memory, model, State, keys={"messages_key": "chat", "recalled_key": "notes"}).invoke(
        {"chat": "Hi."}, config("t")
    )
    assert "Lisbon" in model.last_prompt


def test_an_undeclared_key_is_an_error(memory):
    with pytest.raises(InputError, match="no key 'recalled'"):
        graph(memory, ScriptedModel(), MessagesState).invoke({"messages": "Hi."}, config("t"))
    assert memory.scopes() == []


def test_thirty_turns_are_one_paid_call(make):
    extractor = extracting()
    memory = make(model=extractor)
    app = graph(memory, ScriptedModel(), saver=InMemorySaver())
    for turn in range(30):
        app.invoke({"messages": f"Tell me about item {turn}."}, config("t"))
    assert extractor.requests == []
    memory.flush()
    assert len(extractor.requests) == 1


def test_the_node_can_end_the_session_and_wait(make):
    memory = make(model=extracting({"quote": "I live in Oslo", "attribute": "city", "value": "Oslo"}))
    app = graph(
        memory, ScriptedModel(), saver=InMemorySaver(), wait=True, session_over=lambda s: len(s["messages"]) > 2
    )
    app.invoke({"messages": "I live in Oslo."}, config("t"))
    assert values(memory.scope("ada")) == []
    app.invoke({"messages": "Bye."}, config("t"))
    assert values(memory.scope("ada")) == ["Oslo"]


class TestRetriever(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def _memory(self, memory):
        say(memory.scope("ada"), "Apples are red.", "Pears are green.", "Plums are purple.", "Limes are sour.")
        self.memory = memory

    @property
    def retriever_constructor(self):
        return type(self.memory.retriever("ada"))

    @property
    def retriever_constructor_params(self):
        return {"scope": self.memory.scope("ada")}

    @property
    def retriever_query_example(self):
        return "fruit"


def test_documents_carry_provenance(memory):
    [episode] = say(memory.scope("acme", "ada"), "The harbour is closed.", session="mon")
    [document] = memory.retriever(("acme", "ada"), k=1, kinds=["episode"]).invoke("harbour")
    assert document.page_content == episode.text
    assert document.id == episode.id
    assert document.metadata["session"] == "mon"
    assert document.metadata["message_ids"] == list(episode.message_ids)
    assert memory.retriever("ada").invoke("harbour") == []
