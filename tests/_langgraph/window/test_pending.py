import asyncio

import pytest
from helpers import config
from langchain.agents import create_agent
from langgraph.graph import START, StateGraph

from langmem_plus import MemoryState
from langmem_plus._core.process import Executor, memory_pool
from langmem_plus.testing import ScriptedModel

LONG_THREAD = [("user", "The pond is deep."), ("ai", "So it is."), ("user", "Is it cold?")]


def agent_for(memory):
    return create_agent(ScriptedModel(), middleware=[memory.middleware(max_turns=1)])


def graph_for(memory):
    return StateGraph(MemoryState).add_node("trim", memory.trim_node(max_turns=1)).add_edge(START, "trim").compile()


@pytest.mark.parametrize("face", [agent_for, graph_for])
def test_a_turn_is_served_while_another_waits_for_its_summary(make, monkeypatch, face):
    monkeypatch.setattr(memory_pool, "_pool", Executor("single", threads=1)._pool)
    asked, may_answer = asyncio.Event(), asyncio.Event()

    class Slow(ScriptedModel):
        async def _agenerate(self, messages, *args, **options):
            asked.set()
            await may_answer.wait()
            return self._generate(messages)

    summariser = Slow("A deep pond.")
    agent = face(make(model=summariser))

    async def both_turns():
        async with asyncio.timeout(60):  # Only so that a failure ends.
            waiting = asyncio.create_task(agent.ainvoke({"messages": LONG_THREAD}, config("long")))
            await asked.wait()
            await agent.ainvoke({"messages": "Hello."}, config("short", "bob"))
            assert not waiting.done()
            may_answer.set()
            await waiting

    asyncio.run(both_turns())
    assert "The pond is deep." in summariser.last_prompt
