import random
from typing import Annotated, TypedDict

import pytest
from helpers import config
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

CHANNELS = ["often", "seldom", "never written"]


def extend(state, writes):
    return [*state, *(item for write in writes for item in write)]


class State(TypedDict):
    often: Annotated[list, DeltaChannel(extend, snapshot_frequency=5)]
    seldom: Annotated[list, DeltaChannel(extend, snapshot_frequency=30)]


def build(saver):
    builder = StateGraph(State)
    for name in "ab":
        builder.add_node(name, lambda _, name=name: {"often": [AIMessage(name)], "seldom": [name]})
        builder.add_edge(START, name)
    return builder.compile(saver)


def play(graph, turns):
    """With a fork now and then."""
    chance, ends = random.Random(0), [config("t")]
    for turn in range(turns):
        start = chance.choice(ends[-3:]) if chance.random() < 0.2 else ends[-1]
        graph.invoke({"often": [HumanMessage(str(turn), id=str(turn))], "seldom": [turn]}, start)
        ends.append(graph.get_state(config("t")).config)


@pytest.mark.parametrize("imported", [False, True])
def test_history_is_what_langgraph_s_own_walk_finds(memory, imported):
    saver = memory.checkpointer
    source = InMemorySaver() if imported else saver
    play(build(source), turns=24)
    if imported:
        saver.import_threads(source)
    seeded = set()
    for saved in list(saver.list(config("t")))[::5]:
        found = saver.get_delta_channel_history(config=saved.config, channels=CHANNELS)
        assert found == BaseCheckpointSaver.get_delta_channel_history(saver, config=saved.config, channels=CHANNELS)
        seeded |= {channel for channel in CHANNELS if "seed" in found[channel]}
    assert seeded == {"often", "seldom"}


async def test_a_thread_that_does_not_exist_has_no_history(memory):
    found = await memory.checkpointer.aget_delta_channel_history(config=config("t"), channels=["often"])
    assert found == {"often": {"writes": []}}


def test_a_checkpoint_that_descends_from_itself_is_replayed_once(memory):
    saver, checkpoint = memory.checkpointer, empty_checkpoint()
    place = saver.put(config("t"), checkpoint, {}, {})
    saver.put(place, checkpoint, {}, {})
    saver.put_writes(place, [("often", [1])], "task")
    found = saver.get_delta_channel_history(config=place, channels=["often"])
    assert found == {"often": {"writes": [("task", "often", [1])]}}


def test_messages_that_are_read_share_no_set_of_fields(memory):
    graph = build(memory.checkpointer)
    play(graph, turns=3)
    edited, *others = [message for message in graph.get_state(config("t")).values["often"] if message.type == "ai"]
    edited.rating = 5
    edited.model_fields_set.discard("content")
    for message in [*others, *graph.get_state(config("t")).values["often"]]:
        assert "rating" not in message.model_fields_set
        assert "content" in message.model_fields_set
