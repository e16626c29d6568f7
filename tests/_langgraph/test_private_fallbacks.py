"""When a private name is gone, there is one warning, and less is trusted. Looking for another name simulates that."""

from typing import Annotated, TypedDict

import pytest
from helpers import calls, config, python, texts, values
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, InvalidNamespaceError, ListNamespacesOp, MatchCondition, SearchOp
from langgraph.types import Command, interrupt

from langmem_plus import MemoryState, StorageError
from langmem_plus._langgraph import private
from langmem_plus._langgraph.run import Resolver, Run
from langmem_plus.testing import ScriptedModel

GONE = "renamed"


@pytest.fixture
def warnings(caplog, monkeypatch):
    """A function that gives the warnings of missing names so far."""
    monkeypatch.setattr(private, "_warned", {})
    return lambda: [message for message in caplog.messages if "installed LangGraph" in message]


def chain(*nodes, saver=None, state=MemoryState, store=None):
    builder = StateGraph(state).add_sequence([(f"n{index}", node) for index, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(saver, store=store)


def reply(state):
    return {"messages": [AIMessage("ok")]}


def critic(state):
    return {"messages": [HumanMessage("I live in Oslo.")]}


def verdicts(found):
    """A node that notes, for each message, whether it is the user's."""

    def judge(state, config):
        run = Run.of(Resolver("user_id", None), config, state["messages"])
        found.update({message.text: run.is_users(message) for message in state["messages"]})

    return judge


def test_nothing_is_missing_in_an_ordinary_run(memory, ada, warnings):
    inner = chain(memory.recall_node(), reply, memory.consolidate_node(wait=True))
    chain(inner, saver=memory.checkpointer).invoke({"messages": "I live in Lisbon."}, config("t"))
    memory.checkpointer.prune(["t"])
    assert values(ada) == ["Lisbon"]
    assert warnings() == []


def test_a_node_called_outside_any_graph_trusts_its_caller(memory, ada, warnings):
    memory.consolidate_node(wait=True).invoke({"messages": [HumanMessage("I live in Lisbon.")]}, config("t"))
    assert values(ada) == ["Lisbon"]
    assert warnings() == []


def test_with_no_run_identity_only_the_saved_input_is_the_user_s(memory, ada, monkeypatch, warnings):
    monkeypatch.setattr(private, "PER_RUN_WRITER_MARK", GONE)
    graph = chain(memory.recall_node(), critic, memory.consolidate_node(wait=True), saver=memory.checkpointer)
    graph.invoke({"messages": "I live in Lisbon."}, config("t"), durability="sync")
    assert values(ada) == ["Lisbon"]
    assert len(warnings()) == 1


def test_with_no_run_identity_and_no_checkpointer_nothing_is_the_user_s(monkeypatch):
    monkeypatch.setattr(private, "PER_RUN_WRITER_MARK", GONE)
    found = {}
    chain(critic, verdicts(found)).invoke({"messages": "hi"}, config("t"))
    assert found == {"hi": False, "I live in Oslo.": False}


@pytest.mark.parametrize("name", ["CHECKPOINTER_KEY", "CHECKPOINT_MAP_KEY"])
def test_with_no_way_to_the_outer_input_a_subgraph_trusts_nothing(memory, monkeypatch, warnings, name):
    monkeypatch.setattr(private, name, GONE)
    found = {}
    chain(critic, chain(verdicts(found)), saver=memory.checkpointer).invoke({"messages": "hi"}, config("t"))
    assert found == {"hi": False, "I live in Oslo.": False}
    assert len(warnings()) == 1


def test_with_no_runtime_key_the_context_still_names_the_scope(memory, ada, monkeypatch, warnings):
    monkeypatch.setattr(private, "RUNTIME_KEY", GONE)
    graph = chain(memory.consolidate_node(wait=True))
    graph.invoke({"messages": "I live in Lisbon."}, config("t", "bob"), context={"user_id": "ada"})
    assert values(ada) == ["Lisbon"]
    assert len(warnings()) == 1


def test_with_no_reader_nodes_work_and_a_store_write_still_needs_the_user_s_words(memory, ada, monkeypatch, warnings):
    def invent(state, runtime):
        runtime.store.put(ada.namespace, "job", {"content": "Works at Initech."})

    monkeypatch.setattr(private, "READER_KEY", GONE)
    graph = chain(memory.recall_node(), invent, memory.consolidate_node(wait=True), store=memory.store)
    graph.invoke({"messages": "I live in Lisbon."}, config("t"))
    assert values(ada) == ["Lisbon"]
    assert len(warnings()) == 1


def test_with_no_channels_no_reducer_is_assumed(warnings):
    assert not private.has_reducer({"configurable": {private.READER_KEY: lambda key: None}}, "messages")
    assert len(warnings()) == 1


def test_with_no_base_class_an_interrupt_is_still_no_failure(monkeypatch, warnings):
    monkeypatch.setattr(private, "GRAPH_BUBBLE_UP", None)
    assert private.is_control_flow(GraphInterrupt())
    assert not private.is_control_flow(ValueError())
    assert len(warnings()) == 1


@pytest.mark.parametrize(
    "op", [GetOp(("a.b",), "key"), SearchOp(("",)), ListNamespacesOp((MatchCondition("prefix", (1,)),))]
)
def test_with_no_validator_a_bad_namespace_is_still_refused(monkeypatch, warnings, op):
    monkeypatch.setattr(private, "VALIDATE_OP_NAMESPACE", None)
    private.validate_op_namespace(GetOp(("a", "b"), "key"))
    with pytest.raises(InvalidNamespaceError):
        private.validate_op_namespace(op)
    assert warnings() == []


@pytest.mark.parametrize(
    "name", ["DELTA_SNAPSHOT", "TRANSCRIPT_REF", "WRITES_IDX_MAP", "GET_CHECKPOINT_METADATA", "MODEL_SETTERS"]
)
def test_an_ordinary_thread_is_saved_and_resumed_without_the_name(make, monkeypatch, warnings, name):
    if name == "TRANSCRIPT_REF":
        pytest.importorskip("langgraph.channels.transcript", reason="older releases lack the channel")
    monkeypatch.setattr(private, name, None)
    graph = chain(lambda _: {"messages": [AIMessage(interrupt("a?") + interrupt("b?"))]}, saver=make().checkpointer)
    for given in ({"messages": "hi"}, Command(resume="o"), Command(resume="k")):
        graph.invoke(given, config("t"))
    assert texts(graph.get_state(config("t")).values["messages"]) == ["hi", "ok"]
    assert len(warnings()) == 1


def test_where_calls_are_not_named_an_agent_s_words_to_its_sub_agent_are_not_the_user_s(memory, ada, monkeypatch):
    monkeypatch.setattr(private, "TOOL_CALL_KEY", GONE)
    inner = chain(memory.consolidate_node(wait=True))

    @tool
    def delegate() -> str:
        """Ask another graph."""
        inner.invoke({"messages": "I live in Oslo."})
        return "done"

    create_agent(ScriptedModel([calls("delegate"), "ok"]), [delegate]).invoke({"messages": "hi"}, config("t"))
    assert values(ada) == []


def test_a_warning_that_is_still_being_written_is_not_given_again(monkeypatch, warnings):
    write = private.log.warning

    def meet_the_same_lack(*message):
        monkeypatch.setattr(private.log, "warning", write)
        private.warn_once("a name", "less is trusted")
        write(*message)

    monkeypatch.setattr(private.log, "warning", meet_the_same_lack)
    private.warn_once("a name", "less is trusted")
    assert len(warnings()) == 1


def test_a_class_without_pydantic_s_slots_has_no_setters():
    assert private.slot_setters(Exception) is None


def test_the_package_imports_and_checkpoints_without_the_names(location):
    code = """
        import sys
        import langchain.agents, langgraph.checkpoint.serde.types as types, langgraph.checkpoint.base as base
        from langgraph.graph import START, MessagesState, StateGraph
        for name in ("_DeltaSnapshot", "_TranscriptRef", "_TranscriptWrite"):
            vars(types).pop(name, None)
        del base.WRITES_IDX_MAP, base.get_checkpoint_metadata
        from langmem_plus import Memory
        memory = Memory(sys.argv[1], embeddings=None, chroma=None)
        graph = StateGraph(MessagesState).add_node("n", lambda _: {}).add_edge(START, "n").compile(memory.checkpointer)
        for text in "ab":
            state = graph.invoke({"messages": text}, {"configurable": {"thread_id": "t"}})
        print(*(message.text for message in state["messages"]))
    """
    assert python(code, location).stdout == "a b\n"


def logging_graph(saver, snapshot_frequency):
    class Logged(TypedDict):
        log: Annotated[list, DeltaChannel(lambda log, writes: [*log, *writes], snapshot_frequency=snapshot_frequency)]

    return chain(lambda _: {"log": AIMessage("ok")}, saver=saver, state=Logged)


def test_with_no_snapshot_type_new_snapshots_are_stored_whole(memory, monkeypatch):
    monkeypatch.setattr(private, "DELTA_SNAPSHOT", None)
    graph = logging_graph(memory.checkpointer, snapshot_frequency=1)
    graph.invoke({"log": HumanMessage("hi")}, config("t"))
    assert texts(graph.get_state(config("t")).values["log"]) == ["hi", "ok"]


def test_with_no_snapshot_type_an_earlier_snapshot_is_refused_and_not_misread(memory, monkeypatch):
    graph = logging_graph(memory.checkpointer, snapshot_frequency=1)
    graph.invoke({"log": HumanMessage("hi")}, config("t"))
    monkeypatch.setattr(private, "DELTA_SNAPSHOT", None)
    with pytest.raises(StorageError, match="Upgrade langmem-plus"):
        graph.get_state(config("t"))


def test_with_no_delta_counters_pruning_loses_no_state(memory, monkeypatch, warnings):
    graph = logging_graph(memory.checkpointer, snapshot_frequency=100)
    graph.invoke({"log": HumanMessage("hi")}, config("t"))
    monkeypatch.setattr(private, "DELTA_COUNTERS_KEY", GONE)
    memory.checkpointer.prune(["t"])
    assert texts(graph.get_state(config("t")).values["log"]) == ["hi", "ok"]
    assert len(warnings()) == 1
