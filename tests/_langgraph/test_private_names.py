"""Each private name is still in the installed packages. A failure here names what a new release took away."""

from importlib.metadata import version
from typing import Annotated, TypedDict

import pytest
from helpers import calls, config
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from packaging.version import Version
from pydantic import BaseModel, ConfigDict

from langmem_plus._core.blocks import ORIGIN
from langmem_plus._langgraph import private
from langmem_plus.testing import ScriptedModel


def since(package, release):
    return pytest.mark.skipif(Version(version(package)) < Version(release), reason=f"needs {package} {release}")


class State(MessagesState):
    note: str


def graph_of(node, saver=None, state=State):
    return StateGraph(state).add_node("node", node).add_edge(START, "node").compile(saver)


@pytest.fixture
def configs():
    return []


@pytest.fixture
def watch(configs):
    def node(state, config):
        configs.append(config)

    return node


@pytest.mark.parametrize("saver", [None, InMemorySaver()])
@pytest.mark.parametrize(
    "key", [private.RUNTIME_KEY, private.CHECKPOINTER_KEY, private.READER_KEY, private.CHECKPOINT_MAP_KEY]
)
def test_every_task_has_the_key(watch, configs, key, saver):
    graph_of(watch, saver).invoke({"note": ""}, config("t"))
    assert key in configs[0]["configurable"]


def test_the_runtime_is_the_run_s(watch, configs):
    graph_of(watch).invoke({"note": ""}, context={"user_id": "ada"})
    assert private.runtime_of(configs[0]).context == {"user_id": "ada"}


def test_the_checkpointer_and_its_checkpoint_are_found(watch, configs):
    graph = graph_of(watch, InMemorySaver())
    graph.invoke({"note": ""}, config("t"))
    [before_node] = [state for state in graph.get_state_history(config("t")) if state.next == ("node",)]
    assert private.checkpointer_of(configs[0]) is graph.checkpointer
    assert private.root_checkpoint_id(configs[0]) == before_node.config["configurable"]["checkpoint_id"]


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_the_durability_is_found(watch, configs, durability):
    graph_of(watch, InMemorySaver()).invoke({"note": ""}, config("t"), durability=durability)
    assert private.saves_only_at_exit(configs[0]) is (durability == "exit")


def test_the_reader_gives_the_state_and_its_reducers(watch, configs):
    graph_of(watch).invoke({"note": "kept"})
    assert private.read_channel(configs[0], "note") == "kept"
    assert private.has_reducer(configs[0], "messages")
    assert not private.has_reducer(configs[0], "note")


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_steps_of_a_run_share_an_identity_that_the_next_run_lacks(watch, configs, is_async):
    graph = StateGraph(State).add_sequence([("one", watch), ("two", watch)]).add_edge(START, "one").compile()
    for _ in range(2):
        await graph.ainvoke({"note": ""}) if is_async else graph.invoke({"note": ""})
    first, second, next_run, _ = map(private.run_identity, configs)
    assert first is second
    assert first is not next_run


def test_a_graph_within_a_graph_is_nested(watch, configs):
    inner = graph_of(watch, InMemorySaver())
    inner.invoke({"note": ""}, config("alone"))
    graph_of(inner).invoke({"note": ""}, config("shared"))
    graph_of(RunnableLambda(lambda state: inner.invoke(state, config("own")))).invoke({"note": ""}, config("outer"))
    assert [private.is_nested(seen) for seen in configs] == [False, True, True]


def test_a_subgraph_s_namespace_names_its_task(watch, configs):
    graph = graph_of(graph_of(watch), InMemorySaver())
    graph.invoke({"note": ""}, config("t"))
    [namespace] = {saved.config["configurable"]["checkpoint_ns"] for saved in graph.checkpointer.list(None)} - {""}
    assert namespace.startswith(f"node{private.TASK_SEPARATOR}")
    assert configs[0]["configurable"]["checkpoint_ns"].startswith(namespace + private.LEVEL_SEPARATOR)


def test_a_graph_that_a_tool_runs_is_in_a_tool_call(watch, configs):
    @tool
    def delegate() -> str:
        """Ask another graph."""
        return graph_of(watch).invoke({"note": "done"})["note"]

    create_agent(ScriptedModel([calls("delegate"), "ok"]), [delegate]).invoke({"messages": "hi"})
    assert private.in_tool_call(configs[0])


def test_pending_writes_name_interrupts_resumes_and_the_caller():
    graph = graph_of(lambda _: {"note": interrupt("which?") + interrupt("and?")}, InMemorySaver())
    graph.invoke({"note": ""}, config("t"))
    graph.invoke(Command(resume="this", update={"note": "new"}), config("t"))
    writes = graph.checkpointer.get_tuple(config("t")).pending_writes
    assert {channel for _, channel, _ in writes} >= {private.INTERRUPT_CHANNEL, private.RESUME_CHANNEL}
    assert (private.CALLER_TASK_ID, "note", "new") in writes


def test_a_delta_channel_has_counters_and_snapshots():
    class Logged(TypedDict):
        log: Annotated[list, DeltaChannel(lambda log, writes: [*log, *writes], snapshot_frequency=3)]

    graph = graph_of(lambda _: {"log": "node"}, InMemorySaver(), Logged)
    for _ in range(2):
        graph.invoke({"log": "input"}, config("t"))
    history = list(graph.checkpointer.list(config("t")))
    stored = [saved.checkpoint["channel_values"].get("log") for saved in history]
    assert [value.value for value in stored if type(value) is private.DELTA_SNAPSHOT] == [["input", "node", "input"]]
    assert {channel for saved in history for channel in private.replayed_channels(saved.metadata, ["any"])} == {"log"}


@pytest.mark.parametrize("name", ["GET_CHECKPOINT_METADATA", "MODEL_SETTERS"])
def test_the_name_was_found(name):
    assert getattr(private, name) is not None


@since("langgraph-checkpoint", "4.4.2")
@pytest.mark.parametrize("name", ["TRANSCRIPT_WRITE", "TRANSCRIPT_REF", "VALIDATE_OP_NAMESPACE"])
def test_the_newer_name_was_found(name):
    assert getattr(private, name) is not None


@since("langchain", "1.3.15")
def test_the_trace_policy_was_found():
    assert private.trace_without_inputs() is not None


@since("langgraph-prebuilt", "1.2")
def test_a_tool_node_of_any_name_names_its_call(watch, configs):
    @tool
    def delegate() -> str:
        """Ask another graph."""
        return graph_of(watch).invoke({"note": "done"})["note"]

    graph_of(ToolNode([delegate])).invoke({"messages": [calls("delegate")]})
    assert private.in_tool_call(configs[0])


def test_the_special_writes_are_those_that_we_know():
    assert private.WRITES_IDX_MAP == private.KNOWN_SPECIAL_SLOTS


def test_an_interrupt_bubbles_up():
    assert issubclass(GraphInterrupt, private.GRAPH_BUBBLE_UP)


def test_the_slots_make_a_whole_model():
    class Point(BaseModel):
        model_config = ConfigDict(extra="allow")
        x: int

    point = object.__new__(Point)
    private.MODEL_SETTERS.fields(point, {"x": 1})
    private.MODEL_SETTERS.fields_set(point, {"x"})
    private.MODEL_SETTERS.extra(point, {})
    private.MODEL_SETTERS.private(point, None)
    assert point.model_copy(deep=True) == Point(x=1)


def test_langchain_marks_a_message_that_it_wrote():
    summarising = SummarizationMiddleware(ScriptedModel("A chat."), trigger=("messages", 2), keep=("messages", 1))
    agent = create_agent(ScriptedModel("ok"), middleware=[summarising])
    summary = agent.invoke({"messages": [HumanMessage(text) for text in "abc"]})["messages"][0]
    assert ORIGIN in summary.additional_kwargs
