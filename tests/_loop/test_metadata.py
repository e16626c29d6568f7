import json
import random

import pytest
from helpers import calls, config, extracting, say, texts, user, values
from langchain.agents import create_agent
from langchain_core.tools import tool

from langmem_plus import InputError, Policy
from langmem_plus._core import metadata
from langmem_plus._core.filters import Filter
from langmem_plus._index.metadata import MetadataIndex
from langmem_plus.testing import ScriptedModel

A, B = {"ticket": "A"}, {"ticket": "B"}


def agent_of(memory, model, tools=(), **options):
    middleware = memory.middleware(where=lambda runtime: runtime.context, **options)
    return create_agent(model, list(tools), middleware=[middleware], checkpointer=memory.checkpointer)


def ask(agent, text, where, thread="t"):
    return agent.invoke({"messages": [user(text)]}, config(thread), context=where)


def test_facts_and_summaries_inherit_it(ada):
    [message] = say(ada, "I live in Lisbon.", metadata=A)
    assert [message.metadata, ada.facts()[0].metadata, ada.summaries()[0].metadata] == [A, A, A]
    assert ada.facts(where=B) == ada.summaries(where=B) == ada.episodes(where=B) == ada.recall("Lisbon", where=B) == []
    assert {hit.record.kind for hit in ada.recall("Lisbon", where=A)} == {"episode", "fact", "summary"}


def test_a_message_adds_its_own(ada):
    [message] = ada.record([user("Hi.", metadata={"page": 2})], session="s", metadata=A)
    assert message.metadata == {"ticket": "A", "page": 2}


def test_a_fact_said_twice_is_found_under_both_until_one_is_forgotten(ada):
    say(ada, "I live in Lisbon.", session="first", metadata=A)
    assert ada.recall("Lisbon", kinds="fact", where=B) == []
    say(ada, "I live in Lisbon.", session="second", metadata=B)
    for where in (A, B):
        assert [hit.record.metadata for hit in ada.recall("Lisbon", kinds="fact", where=where)] == [B]
    ada.forget_session("second")
    assert [values(ada, where=A), values(ada, where=B)] == [["Lisbon"], []]
    assert '\\"B\\"' not in json.dumps(ada.export())


def test_a_summary_matches_only_if_all_its_messages_do(ada):
    say(ada, "I live in Lisbon.", session="s", metadata={"app": "chat", "private": False})
    say(ada, "I have asthma.", session="s", metadata={"app": "chat", "private": True})
    assert [summary.metadata for summary in ada.summaries(where={"app": "chat"})] == [{"app": "chat"}]
    assert ada.summaries(where={"private": False}) == []
    assert "asthma" not in str(texts(ada.recall("asthma", where={"private": False})))
    assert "asthma" not in ada.context("What did I say about asthma?", where={"private": False}).text


def test_it_survives_a_correction_a_rollback_and_a_restore(ada, fresh):
    corrected = ada.update(ada.remember("User lives in Lisbon.", metadata=A).id, "User lives in Porto.")
    assert corrected.metadata == ada.rollback(corrected.id).metadata == A
    assert ada.facts(where={"ticket": None}) == []
    with fresh() as other:
        other.restore(ada.export())
        assert values(other.scope("ada"), where=A) == ["Lisbon"]


def test_it_is_redacted_and_checked(ada):
    assert "hunter2" not in str(ada.remember("User likes tea.", metadata={"password": "hunter2"}).metadata)
    for bad in (["a"], {"at": object()}, {1: 2}, {"long": "word " * 1000}):
        with pytest.raises(InputError, match="metadata"):
            say(ada, "Hello.", metadata=bad)
    with pytest.raises(InputError, match="operator"):
        ada.recall("tea", where={"ticket": {"$like": "A"}})
    assert ada.episodes() == []


@pytest.mark.parametrize("chroma", [None, "embedded"])
def test_the_filter_comes_before_ranking(make, chroma):
    memory = make(chroma=chroma, policy=Policy(exact_search_limit=10))
    ada = memory.scope("ada")
    say(ada, *(f"The violin lesson number {n} went well" for n in range(1100)), metadata={"rank": 1})
    say(ada, "Somewhere a violin case was lost among many other things", metadata={"rank": 2})
    memory.flush()
    [hit] = ada.recall("violin lesson", kinds="episode", where={"rank": {"$gt": 1}})
    assert "case" in hit.passage
    hits = ada.recall("violin case lost", kinds="episode", where={"rank": 1})
    assert [hit.record.metadata for hit in hits] == [{"rank": 1}] * 8


def test_the_index_agrees_with_the_filter():
    chance, index, columns = random.Random(1), MetadataIndex(), {}
    scalars = ["a", "1", 1, 1.0, 2, True, None, ["a"], {"x": 1}]

    def labels(choices):
        return {key: chance.choice(choices) for key in chance.sample("pq", chance.randint(0, 2))}

    for _ in range(150):
        column = metadata.combined(metadata.stored(labels(scalars), Policy()) for _ in range(chance.randint(1, 3)))
        columns[column] = index.number(column)
        where = Filter(
            labels([*scalars, {"$ne": "a"}, {"$gte": 1}, {"$gt": "1", "$lte": "a"}, {"$lt": 2, "$gt": ""}, {}]), 5
        )
        verdicts = index.verdicts(where)
        for column, number in columns.items():
            assert verdicts.some[number] == metadata.passes(where, "fact", column)
            assert verdicts.every[number] == metadata.passes(where, "summary", column)


def test_nothing_that_fails_the_filter_reaches_the_model(memory, ada):
    ada.remember("User is vegetarian.", pinned=True, metadata=A)
    ada.remember("User is allergic to walnuts.", pinned=True, metadata=B)
    ada.remember("Mira plays the oboe.", entity="Mira", metadata=B)
    ada.remember("The roof still needs mending.", category="open", metadata=B)
    say(ada, "Mira and I went sailing.", metadata=B)
    question = "What is left to do, and what did I tell you about Mira?"
    model = ScriptedModel([calls("search_memory", query="Mira walnuts"), "OK."])
    agent = agent_of(memory, model, memory.tools())
    words = ("walnuts", "oboe", "roof", "sailing")
    ask(agent, question, A)
    assert "vegetarian" in model.last_prompt
    assert [word for word in words if word in model.last_prompt] == []
    ask(agent, question, B, thread="other")
    assert [word for word in words if word not in model.last_prompt] == []


def test_messages_that_wait_for_extraction_are_filtered_too(make):
    memory = make(model=extracting(), worker=False)
    say(memory.scope("ada"), "Actually, call me Zed from now on.", session="s", metadata=B)
    assert "Zed" in memory.scope("ada").context("Hello", where=B).text
    assert "Zed" not in memory.scope("ada").context("Hello", where=A).text


@pytest.mark.parametrize("recall", ["message", "session"])
def test_carried_blocks_stay_only_while_they_pass(memory, ada, recall):
    ada.remember("User is vegetarian.", pinned=True, metadata=A)
    ada.remember("User is allergic to walnuts.", pinned=True, metadata=B)
    model = ScriptedModel()
    agent = agent_of(memory, model, recall=recall)
    ask(agent, "What should I cook?", A)
    ask(agent, "And tomorrow?", {})
    assert model.requests[1][0].text == model.requests[0][0].text
    assert "walnuts" in model.last_prompt
    ask(agent, "And after that?", B)
    assert "walnuts" in model.last_prompt
    assert "vegetarian" not in model.last_prompt


def test_a_run_labels_what_it_captures_and_its_lessons_are_filtered(make):
    @tool
    def shell(command: str):
        """Run a command."""
        return "Error: pytest: command not found" if command == "pytest" else "3 passed"

    memory = make(policy=Policy(lessons="auto"))
    ada = memory.scope("ada")
    failing = calls("shell", command="pytest")
    model = ScriptedModel([failing, calls("shell", command="uv run pytest"), "Done.", failing, "No.", failing, "No."])
    agent = agent_of(memory, model, [shell], metadata=lambda runtime: runtime.context)
    ask(agent, "Run the tests.", A)
    memory.flush()
    assert [record.metadata for record in (*ada.lessons(where=A), *ada.actions(where=A))] == [A] * 3
    ask(agent, "Run the tests.", B, thread="b")
    assert "uv run" not in model.last_prompt
    ask(agent, "Run the tests.", A, thread="a")
    assert "uv run" in model.last_prompt


def test_the_retriever_filters(memory, ada):
    ada.remember("User likes tea.", metadata=A)
    ada.remember("User likes green tea cake.", metadata=B)
    retriever = memory.retriever("ada", where=A)
    assert [document.metadata["metadata"] for document in retriever.invoke("tea")] == [A]
    assert [document.metadata["metadata"] for document in retriever.invoke("tea", where=B)] == [B]
