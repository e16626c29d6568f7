"""What shows in LangChain's callbacks and in OpenTelemetry."""

import pytest
from helpers import config, extracting, say
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from langmem_plus import Policy
from langmem_plus._core import spans
from langmem_plus.testing import ScriptedModel


def agent_of(memory, **options):
    return create_agent(ScriptedModel(), middleware=[memory.middleware(**options)], checkpointer=memory.checkpointer)


def descendants(run):
    return [each for child in run.child_runs for each in (child, *descendants(child))]


async def traced_turn(agent, text, is_async):
    collector = RunCollectorCallbackHandler()
    arguments = {"messages": text}, config("mon") | {"callbacks": [collector]}
    await agent.ainvoke(*arguments) if is_async else agent.invoke(*arguments)
    [root] = collector.traced_runs
    return descendants(root)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_recall_is_a_child_run(memory, is_async):
    memory.scope("ada").remember("I live in Leeds.")
    runs = await traced_turn(agent_of(memory), "Hello.", is_async)
    [recall] = [run for run in runs if run.run_type == "retriever"]
    assert (recall.name, recall.inputs) == ("memory_recall", {"query": "Hello."})
    assert recall.metadata["memory_scope"] == ["ada"]
    assert "Leeds" in recall.outputs["documents"][0].page_content


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_running_summary_is_traced_under_its_run(make, is_async):
    agent = agent_of(make(model=ScriptedModel("They said hello."), worker=False), max_turns=1)
    await traced_turn(agent, "Hello.", is_async)
    runs = await traced_turn(agent, "And again.", is_async)
    [summary] = [run for run in runs if run.metadata.get("memory_task") == "running summary"]
    assert summary.metadata["memory_session"] == "mon"


async def test_a_running_summary_is_not_among_the_streamed_events(make):
    agent = agent_of(make(model=GenericFakeChatModel(messages=iter(["A recap."])), worker=False), max_turns=1)
    await agent.ainvoke({"messages": "Hello."}, config("mon"))
    events = [event async for event in agent.astream_events({"messages": "And again."}, config("mon"))]
    outputs = [event["data"]["output"].text for event in events if event["event"] == "on_chat_model_end"]
    assert outputs == ["OK."]


def test_an_extraction_carries_its_scope_and_session(make):
    seen = []

    class Listener(BaseCallbackHandler):
        def on_chat_model_start(self, *_, metadata, **__):
            seen.append(metadata)

    model = extracting()
    model.callbacks = [Listener()]
    memory = make(model=model)
    say(memory.scope("acme", "ada"), "I keep bees on the roof of the office.", session="mon")
    memory.flush()
    expected = {"memory_task": "extraction", "memory_scope": ["acme", "ada"], "memory_session": "mon"}
    assert expected.items() <= seen[0].items()


@pytest.mark.parametrize("trace_text", [False, True])
def test_spans_hold_text_only_if_asked(make, monkeypatch, trace_text):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(spans, "_tracer", provider.get_tracer("test"))
    memory = make(policy=Policy(trace_text=trace_text), worker=False)
    agent = agent_of(memory)

    agent.invoke({"messages": "I live in Leeds."}, config("mon"))
    agent.invoke({"messages": "Hello."}, config("tue"))
    memory.scope("ada").recall("Leeds")

    finished = exporter.get_finished_spans()
    assert {span.name for span in finished} == {"langmem_plus.recall", "langmem_plus.extract", "langmem_plus.search"}
    assert all(span.attributes["langmem_plus.scope"] == ("ada",) for span in finished)
    assert ("Leeds" in "".join(span.to_json() for span in finished)) is trace_text
