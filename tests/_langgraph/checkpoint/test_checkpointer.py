import asyncio
import datetime
import operator
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from helpers import config, eventually, files, python, texts
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from langmem_plus import InputError, Policy, StorageError


def echo(saver, node=None, state=MessagesState):
    node = node or (lambda state: {"messages": [AIMessage(f"re: {state['messages'][-1].text}")]})
    return StateGraph(state).add_node("reply", node).add_edge(START, "reply").compile(saver)


def thread(graph, name="t"):
    return texts(graph.get_state(config(name)).values.get("messages", []))


async def test_all_81_conformance_tests_pass(fresh):
    @checkpointer_test(name="langmem_plus")
    async def factory():
        with fresh() as memory:
            yield memory.checkpointer

    report = await validate(factory)
    assert [failure for result in report.results.values() for failure in result.failures] == []
    assert sum(result.tests_passed for result in report.results.values()) == 81


@pytest.mark.folder
@pytest.mark.parametrize("cache", [0, 2**20])
def test_each_message_is_stored_once(make, location, cache):
    with make(policy=Policy(checkpoint_cache_bytes=cache)) as memory:
        graph = echo(memory.checkpointer, lambda _: {"messages": [AIMessage("Fine.")]})
        for turn in range(20):
            graph.invoke({"messages": [HumanMessage(f"canary {turn}.", id=str(turn))]}, config("t"))
    assert (location / "threads.sqlite3").read_bytes().count(b"canary 3.") == 1


def test_readers_share_nothing_and_an_edit_in_place_is_saved(memory):
    def edit(state):
        state["messages"][0].additional_kwargs["flag"] = True if len(state["messages"]) > 2 else 1
        return {"messages": [AIMessage("ok")]}

    graph = echo(memory.checkpointer, edit)
    for _ in range(2):
        graph.invoke({"messages": "hi"}, config("t"), durability="sync")
    first, second = (graph.get_state(config("t")).values["messages"][0] for _ in range(2))
    first.additional_kwargs["flag"] = "changed"
    assert second.additional_kwargs["flag"] is True


def test_a_message_with_more_than_plain_data(memory):
    when = datetime.date(2025, 1, 2)
    graph = echo(
        memory.checkpointer, lambda _: {"messages": [AIMessage("ok", additional_kwargs={"when": when}, own=1)]}
    )
    for _ in range(3):
        graph.invoke({"messages": "hi"}, config("t"))
    reply = graph.get_state(config("t")).values["messages"][1]
    assert reply.additional_kwargs == {"when": when}
    assert reply.own == 1


def test_caches_are_right_when_another_memory_writes(make):
    one, two = echo(make().checkpointer), echo(make().checkpointer)
    one.invoke({"messages": "a"}, config("t"))
    two.invoke({"messages": "b"}, config("t"))
    assert thread(one) == ["a", "re: a", "b", "re: b"]
    two.checkpointer.delete_thread("t")
    two.invoke({"messages": "c"}, config("t"))
    assert thread(one) == ["c", "re: c"]


def test_one_object_serves_many_threads_and_loops(memory):
    graph = echo(memory.checkpointer)

    async def talk(name):
        await graph.ainvoke({"messages": name}, config(name))
        return thread(graph, name)  # A sync call from inside a running loop.

    with ThreadPoolExecutor(8) as pool:
        names = [f"t{n}" for n in range(24)]
        assert list(pool.map(lambda name: asyncio.run(talk(name)), names)) == [[name, f"re: {name}"] for name in names]


def test_a_paused_iterator_blocks_no_writer(memory):
    graph = echo(memory.checkpointer)
    graph.invoke({"messages": "a"}, config("t"))
    history = memory.checkpointer.list(config("t"))
    next(history)
    graph.invoke({"messages": "b"}, config("t"))
    assert len(list(history)) == 2


def test_four_processes_start_and_write_at_once(make, location):
    code = """
        import sys
        from langgraph.graph import START, MessagesState, StateGraph
        from langmem_plus import Memory
        memory, name = Memory(sys.argv[1], embeddings=None, chroma=None), sys.argv[2]
        graph = StateGraph(MessagesState).add_node("n", lambda _: {}).add_edge(START, "n").compile(memory.checkpointer)
        for turn in range(25):
            graph.invoke({"messages": str(turn)}, {"configurable": {"thread_id": name}})
            memory.store.put(("shared",), str(turn), {"by": name})
            memory.scope("ada").record(f"{name} {turn}", session=name)
    """
    with ThreadPoolExecutor(4) as pool:
        assert [done.stderr for done in pool.map(lambda name: python(code, location, name), "abcd")] == [""] * 4
    memory = make()
    assert [len(thread(echo(memory.checkpointer), name)) for name in "abcd"] == [25] * 4
    assert len(memory.scope("ada").episodes()) == 100


def test_secrets_in_configurable_stay_out_of_the_metadata(memory):
    options = {"thread_id": "t", "user_id": "ada", "max_tokens": 5, "api_key": "hunter2", "db": "postgres://a:b@c/d"}
    echo(memory.checkpointer).invoke({"messages": "hi"}, {"configurable": options})
    metadata = memory.checkpointer.get_tuple(config("t")).metadata
    assert set(metadata) & set(options) == {"user_id", "max_tokens"}


@pytest.mark.folder
def test_an_encrypted_serde_hides_text_and_metadata(make, location):
    with make(serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16)) as memory:
        echo(memory.checkpointer).invoke({"messages": "xylophone"}, config("t", "marimba"))
    stored = b"".join(files(location).values())
    assert b"xylophone" not in stored
    assert b"marimba" not in stored
    with pytest.raises(StorageError, match="serde="):
        make().checkpointer.get_tuple(config("t"))


def test_strict_msgpack_keeps_the_state_s_own_types(location):
    code = """
        import dataclasses, sys, typing
        from langgraph.graph import START, MessagesState, StateGraph
        from langmem_plus import Memory
        @dataclasses.dataclass
        class Point:
            x: int
        class State(MessagesState):
            point: Point
        builder = StateGraph(State).add_node("n", lambda _: {"point": Point(1)}).add_edge(START, "n")
        memory = Memory(sys.argv[1], embeddings=None, chroma=None)
        graph, config = builder.compile(memory.checkpointer), {"configurable": {"thread_id": "t"}}
        graph.invoke({"messages": "hi"}, config)
        print(graph.get_state(config).values["point"], memory.checkpointer.get(config)["channel_values"]["point"])
    """
    assert (
        python(code, location, env=os.environ | {"LANGGRAPH_STRICT_MSGPACK": "true"}).stdout == "Point(x=1) {'x': 1}\n"
    )


def test_a_value_that_cannot_be_stored_changes_nothing(memory):
    class State(MessagesState):
        handle: object

    graph = echo(memory.checkpointer, state=State)
    graph.invoke({"messages": "a"}, config("t"))
    with pytest.raises(InputError, match="can't be saved"):
        graph.invoke({"messages": "b", "handle": threading.Lock()}, config("t"), durability="exit")
    assert thread(graph) == ["a", "re: a"]


def test_transcript_channel_is_refused_clearly(memory):
    transcript = pytest.importorskip("langgraph.channels.transcript", reason="older releases lack the channel")

    class State(TypedDict):
        messages: Annotated[list, transcript.TranscriptChannel]

    with pytest.raises(InputError, match="add_messages"):
        echo(memory.checkpointer, state=State).invoke({"messages": [HumanMessage("hi")]}, config("t"))


def test_a_run_under_way_does_not_revive_its_deleted_thread(memory):
    def delete(state):
        memory.checkpointer.delete_thread("t")
        return {"messages": [AIMessage("late")]}

    builder = StateGraph(MessagesState).add_sequence([delete, ("more", lambda _: {}), ("sub", echo(None))])
    builder.add_edge(START, "delete").compile(memory.checkpointer).invoke(
        {"messages": "a"}, config("t"), durability="sync"
    )
    assert list(memory.checkpointer.list(None)) == []
    graph = echo(memory.checkpointer)
    graph.invoke({"messages": "b"}, config("t"))
    assert thread(graph) == ["b", "re: b"]


def test_pruning_drops_finished_subgraphs_and_the_thread_resumes(memory):
    graph = echo(memory.checkpointer, echo(None))
    for text in "abc":
        graph.invoke({"messages": text}, config("t"))
    with pytest.raises(InputError, match="list of ids"):
        memory.checkpointer.prune("t")
    memory.checkpointer.prune(["t"])
    assert len(list(memory.checkpointer.list(config("t")))) == 1
    assert len(graph.invoke({"messages": "d"}, config("t"))["messages"]) == 8


def ask(state):
    return {"messages": [AIMessage(interrupt("which?"))]}


def test_threads_are_imported_and_resume(memory, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "old.sqlite")) as old:
        echo(old).invoke({"messages": "a"}, config("done"))
        echo(old, ask).invoke({"messages": "b"}, config("paused"))
        assert [memory.checkpointer.import_threads(old) for _ in range(2)] == [2, 2]
        assert list(memory.checkpointer.list(config("done"))) == list(old.list(config("done")))
    assert texts(echo(memory.checkpointer, ask).invoke(Command(resume="this"), config("paused"))["messages"]) == [
        "b",
        "this",
    ]


async def test_threads_are_imported_from_an_async_saver(memory):
    async with AsyncSqliteSaver.from_conn_string(":memory:") as old:
        for name in ("wanted", "other"):
            await echo(old).ainvoke({"messages": name}, config(name))
        assert await memory.checkpointer.aimport_threads(old, ["wanted"]) == 1
    assert [thread(echo(memory.checkpointer), name) for name in ("wanted", "other")] == [["wanted", "re: wanted"], []]


def test_forks_are_imported_from_a_saver_with_plain_counters(memory):
    class Counting(SqliteSaver):
        get_next_version = BaseCheckpointSaver.get_next_version

    class State(TypedDict):
        log: Annotated[list, operator.add]

    with Counting.from_conn_string(":memory:") as old:
        graph = echo(old, lambda _: {}, State)
        graph.invoke({"log": [0]}, config("t"))
        start = graph.get_state(config("t")).config
        graph.update_state(start, {"log": [1]})
        graph.update_state(start, {"log": [2]})
        memory.checkpointer.import_threads(old)
        ours = echo(memory.checkpointer, lambda _: {}, State)
        assert [s.values for s in ours.get_state_history(config("t"))] == [
            s.values for s in graph.get_state_history(config("t"))
        ]
    assert ours.invoke({"log": [3]}, config("t")) == {"log": [0, 2, 3]}


def test_in_memory_threads_are_imported(memory):
    old = InMemorySaver()
    echo(old).invoke({"messages": "a"}, config("t"))
    memory.checkpointer.import_threads(old)
    assert len(echo(memory.checkpointer).invoke({"messages": "b"}, config("t"))["messages"]) == 4


@pytest.mark.parametrize("meanwhile", ["adds one", "adds three", "prunes", "deletes"])
def test_a_write_is_whole_when_another_memory_changed_the_thread_since_the_last_read(make, meanwhile):
    mine, other = make().checkpointer, make().checkpointer
    echo(mine).invoke({"messages": "one"}, config("t"))
    place = mine.get_tuple(config("t")).config
    added = [HumanMessage(f"other {n}", id=f"o{n}") for n in range(3)]
    {
        "adds one": lambda: other.put_writes(place, [("messages", added[:1])], "other"),
        "adds three": lambda: other.put_writes(place, [("messages", added)], "other"),
        "prunes": lambda: other.prune(["t"]),
        "deletes": lambda: other.delete_thread("t"),
    }[meanwhile]()
    mine.put_writes(place, [("messages", [HumanMessage("a", id="a"), HumanMessage("b", id="b")])], "mine")
    for reader in (mine, make().checkpointer):
        saved = reader.get_tuple(config("t"))
        pending = {task: texts(value) for task, _, value in saved.pending_writes} if saved else None
        theirs = {"adds one": {"other": texts(added[:1])}, "adds three": {"other": texts(added)}}.get(meanwhile, {})
        assert pending == (None if meanwhile == "deletes" else {"mine": ["a", "b"], **theirs})


def test_a_run_whose_parent_is_pruned_meanwhile_saves_a_whole_state(memory):
    class State(TypedDict):
        document: str
        done: bool

    meanwhile = []
    graph = echo(memory.checkpointer, lambda _: {"done": bool(meanwhile and not meanwhile.pop()())}, State)
    graph.invoke({"document": "first"}, config("t"))
    [fork] = [state for state in graph.get_state_history(config("t")) if state.next == ("reply",)]
    graph.invoke({"document": "second"}, config("t"))
    meanwhile.append(lambda: memory.checkpointer.prune(["t"]))
    graph.invoke(None, fork.config, durability="exit")
    assert graph.get_state(config("t")).values == {"document": "first", "done": True}


def test_an_import_does_not_merge_into_another_thread_of_the_same_name(memory):
    old = InMemorySaver()
    echo(old).invoke({"messages": "old"}, config("t"))
    echo(memory.checkpointer).invoke({"messages": "new"}, config("t"))
    with pytest.raises(InputError, match="already here"):
        memory.checkpointer.import_threads(old)
    assert thread(echo(memory.checkpointer)) == ["new", "re: new"]


def test_retention_runs_with_the_checkpointer_alone(make):
    graph = echo(make(policy=Policy(max_checkpoints=2, maintain_every=0.1)).checkpointer)
    graph.invoke({"messages": "one"}, config("t"))
    eventually(lambda: len(list(graph.get_state_history(config("t")))) == 2)


def test_a_short_password_stays_out_of_the_metadata_and_a_short_key_stays_in(memory):
    options = {"password_db": "abc", "project_key": "ENG", "vendor_key": "abcdefghij"}
    echo(memory.checkpointer).invoke({"messages": "hi"}, {"configurable": {"thread_id": "t", **options}})
    assert set(memory.checkpointer.get_tuple(config("t")).metadata) & set(options) == {"project_key"}
