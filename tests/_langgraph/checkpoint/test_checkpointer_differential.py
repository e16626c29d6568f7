"""Random conversations on real graphs give the same results, states and histories as with InMemorySaver."""

import operator
import pickle
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint import base
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import Command, Send, interrupt

from langmem_plus import InputError

THREAD = {"configurable": {"thread_id": "t"}}


class ReplayingInOrder(InMemorySaver):
    """Older releases replay parallel writes in the order of their random task ids, not that in which they applied."""

    get_delta_channel_history = base.BaseCheckpointSaver.get_delta_channel_history

    def get_tuple(self, config):
        saved = super().get_tuple(config)
        if saved:
            where = saved.config["configurable"]
            stored = self.writes[where["thread_id"], where.get("checkpoint_ns", ""), where["checkpoint_id"]]
            paths = {task_id: path for task_id, _, _, path in stored.values()}
            saved.pending_writes.sort(key=lambda write: (paths[write[0]], write[0]))
        return saved


ORDERS_WRITES = hasattr(base, "writes_sort_key")
Reference = InMemorySaver if ORDERS_WRITES else ReplayingInOrder
EXIT = pytest.param("exit", marks=pytest.mark.skipif(not ORDERS_WRITES, reason="LangGraph's own order is random there"))


def extend(state, writes):
    return [*state, *(item for write in writes for item in write)]


class State(TypedDict):
    messages: Annotated[list, add_messages]
    log: Annotated[list, operator.add]
    delta: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]


class Inner(TypedDict):
    messages: Annotated[list, add_messages]


def reply(state, text):
    return AIMessage(text, id=f"{state['messages'][-1].id}/{text}")


def act(state):
    verb = state["messages"][-1].text
    update = {"messages": [reply(state, "done")], "delta": [reply(state, "delta")]}
    if verb == "edit":
        state["messages"][0].content += "!"
        state["messages"][0].additional_kwargs.setdefault("edits", []).append(len(state["messages"]))
    if verb == "remove" and len(state["messages"]) > 2:
        update["messages"].append(RemoveMessage(state["messages"][1].id))
    if verb == "ask":
        update["log"] = [interrupt("which?")]
    sends = [Send("part", {"messages": state["messages"], "n": n}) for n in range(3)]
    return Command(update=update, goto={"fan": sends, "sub": "sub"}.get(verb, END))


def build(saver):
    inner = StateGraph(Inner).add_node("ask", lambda state: {"messages": [reply(state, interrupt("inner?"))]})
    builder = StateGraph(State).add_node(act).add_node("sub", inner.add_edge(START, "ask").compile())
    builder.add_node("part", lambda part: {"log": [(part["n"] + len(part["messages"]))], "delta": [part["n"]]})
    return builder.add_edge(START, "act").compile(saver)


def view(snapshot):
    # The input's writes are saved in the background under every durability, so an edit in place races with them.
    results = [None if task.name == START else task.result for task in snapshot.tasks]
    tasks = [(task.name, [asked.value for asked in task.interrupts]) for task in snapshot.tasks], results
    return snapshot.values, snapshot.next, snapshot.metadata["step"], snapshot.metadata.get("source"), tasks


def play(graph, seed, durability, prune=False):
    chance, seen = random.Random(seed), []
    # An edit in place races with a save in the background, in any checkpointer.
    verbs = ["say", "remove", "ask", "fan", "sub", *(["edit"] if durability != "async" else [])]
    for step in range(10):
        roll, where = chance.random(), THREAD
        history = list(graph.get_state_history(THREAD))
        if history and history[0].next:
            given = Command(resume=f"answer {step}")
        else:
            given = {"messages": [HumanMessage(chance.choice(verbs), id=str(step))]}
            if history and roll < 0.3 and prune is False:
                where = chance.choice([state for state in history if not state.next]).config
                if roll < 0.15:
                    where = graph.update_state(where, {"log": ["fork"]}, as_node="part")
        seen.append(
            {key: value for key, value in graph.invoke(given, where, durability=durability).items() if key[0] != "_"}
        )
        if prune:
            graph.checkpointer.prune(["t"])
        seen.append(view(graph.get_state(THREAD)))
    return seen if prune is not False else (seen, [view(state) for state in graph.get_state_history(THREAD)])


class Pickling:
    def dumps_typed(self, value):
        return "pickle", pickle.dumps(value)

    def loads_typed(self, data):
        return pickle.loads(data[1])


SERDES = {
    "default": None,
    "custom": Pickling(),
    "encrypted": EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16),
    "strict": JsonPlusSerializer(allowed_msgpack_modules=None),
}


@pytest.mark.parametrize("durability", ["sync", "async", EXIT])
@pytest.mark.parametrize(("seed", "serde"), list(enumerate([*SERDES, "default", "default"])))
def test_it_matches_in_memory_saver(make, seed, serde, durability):
    ours, theirs = make(serde=SERDES[serde]).checkpointer, Reference(serde=SERDES[serde])
    assert play(build(ours), seed, durability) == play(build(theirs), seed, durability)


@pytest.mark.parametrize("durability", ["sync", EXIT])
@pytest.mark.parametrize("seed", range(3))
def test_pruning_after_every_turn_changes_no_state(memory, seed, durability):
    pruned = play(build(memory.checkpointer), seed, durability, prune=True)
    unpruned = build(Reference())
    assert pruned == play(unpruned, seed, durability, prune=None)
    assert len(list(memory.checkpointer.list(THREAD))) < len(list(unpruned.checkpointer.list(THREAD)))


def test_a_run_that_a_delta_channel_still_needs_is_not_deleted(memory):
    graph = build(memory.checkpointer)
    for run in "ab":
        graph.invoke({"messages": [HumanMessage("say", id=run)]}, THREAD | {"metadata": {"run_id": run}})
    with pytest.raises(InputError, match="DeltaChannel"):
        memory.checkpointer.delete_for_runs(["a"])
    memory.checkpointer.delete_for_runs(["b"])
    assert len(graph.get_state(THREAD).values["delta"]) == 1
