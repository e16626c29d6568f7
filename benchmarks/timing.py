"""What the timing benchmarks share."""

import statistics
import time
from functools import partial
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer

PROSE = " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore").decode()


class DeltaState(TypedDict):
    """As Deep Agents declares its messages."""

    messages: Annotated[list, DeltaChannel(_messages_delta_reducer, snapshot_frequency=50)]


def seconds(call, *args, **options):
    start = time.perf_counter()
    call(*args, **options)
    return time.perf_counter() - start


def race(contenders, rounds):
    """Each contender's median milliseconds. They take turns, so that a slow spell of the machine hits all alike."""
    times = {name: [] for name in contenders}
    for round in range(rounds):
        for name, call in contenders.items():
            times[name].append(seconds(call, round))
    return {name: 1000 * statistics.median(each) for name, each in times.items()}


def megabytes(*paths):
    files = [file for path in map(Path, paths) for file in ([path] if path.is_file() else path.rglob("*"))]
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def filler(number):
    """400 bytes of Python's manual. Postgres compresses large values, so repeated words would understate their size."""
    start = number * 400 % (len(PROSE) - 400)
    return f"message {number} {PROSE[start : start + 400]}"[:400]


def chat(saver, thread="t", state=MessagesState):
    """A function that runs one turn of two 400-byte messages on a one-node graph."""
    texts = map(filler, count())
    builder = StateGraph(state).add_node("reply", lambda _: {"messages": AIMessage(next(texts))})
    graph = builder.add_edge(START, "reply").compile(saver)
    return lambda _: graph.invoke({"messages": [HumanMessage(next(texts))]}, {"configurable": {"thread_id": thread}})


def tenth_turns(chats, threads):
    """Each contender's median milliseconds for a thread's tenth turn. A contender makes a chat from a thread's name."""
    tenths = {name: [] for name in chats}
    for thread in range(threads):
        for name, start_chat in chats.items():
            turn = start_chat(f"t{thread}")
            tenths[name].append([seconds(turn, number) for number in range(10)][-1])
    return {name: 1000 * statistics.median(each) for name, each in tenths.items()}


def compare_savers(fresh_savers, lengths):
    """Print the time of the tenth turn, over many threads, and then time and disk as one thread grows."""

    def show(times):
        return f"{times['ours']:.1f} ms against {times['theirs']:.1f} ms, {times['theirs'] / times['ours']:.2f}x faster"

    with fresh_savers() as (ours, theirs, _):
        tenths = tenth_turns({"ours": partial(chat, ours), "theirs": partial(chat, theirs)}, threads=100)
        print(f"turn 10: {show(tenths)}")
    with fresh_savers() as (ours, theirs, disk):
        turns, done = {"ours": chat(ours), "theirs": chat(theirs)}, 0
        for length in lengths:
            race(turns, length - 30 - done)
            times, done, (mine, other) = race(turns, 30), length, disk()
            print(f"turn {length}: {show(times)}; {mine:.2f} MB against {other:.0f} MB, {other / mine:.0f}x less")
