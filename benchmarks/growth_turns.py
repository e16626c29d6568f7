"""What memory costs an agent as its load grows: many turns at once, and a thread that is never trimmed."""

import argparse
import asyncio
import time
from itertools import count

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from timing import filler, race

from langmem_plus import Memory
from langmem_plus.testing import ScriptedModel

MODEL_SECONDS = 2
QUESTION_BYTES = 80  # Embedding takes time by the word. Answers have 400 bytes.
CALLERS = 200
TURNS = 1000
TIMED_TURNS = 20


class SlowModel(ScriptedModel):
    """Waits as a provider's client does, without holding a thread."""

    async def _agenerate(self, messages, *args, **options):
        await asyncio.sleep(MODEL_SECONDS)
        return self._generate(messages)


def agents(memory, model):
    """The same agent on stock parts, which keep nothing on disk, and on ours."""
    return {
        "stock": create_agent(model, checkpointer=InMemorySaver()),
        "ours": create_agent(model, middleware=[memory.middleware()], checkpointer=memory.checkpointer),
    }


def questions():
    return (filler(number)[:QUESTION_BYTES] for number in count())


def config(user):
    return {"configurable": {"thread_id": f"thread-{user}", "user_id": f"user-{user}"}}


def show(name, ours, stock, unit):
    print(f"{name}: {ours:.1f} {unit} against {stock:.1f} {unit}, {ours / stock:.2f}x the time", flush=True)


async def all_at_once(agent, asked):
    """Seconds until every user has an answer."""
    start = time.perf_counter()
    await asyncio.gather(*(agent.ainvoke({"messages": next(asked)}, config(user)) for user in range(CALLERS)))
    return time.perf_counter() - start


def many_at_once():
    """Each user's first turn, when there is nothing to search, and then two more."""
    with Memory.temporary() as memory:
        memory.scope("warm").remember("The embedder is loaded before the clock starts.")
        memory.flush()
        contenders = agents(memory, SlowModel("Noted."))
        asked = questions()
        for turn in (1, 2, 3):
            took = {name: asyncio.run(all_at_once(agent, asked)) for name, agent in contenders.items()}
            show(f"{CALLERS} at once, turn {turn}", took["ours"], took["stock"], "s")


def history(turns):
    return [(HumanMessage, AIMessage)[number % 2](filler(number)) for number in range(2 * turns)]


def long_thread(played):
    """The last turns are really played, so that the thread carries recalled blocks. The rest are its first input."""
    with Memory.temporary() as memory:
        asked, answers = questions(), map(filler, count(2 * TURNS))
        contenders = agents(memory, ScriptedModel(lambda _: next(answers)))
        contenders["ours"].invoke({"messages": history(TURNS - played)[:-1]}, config("long"))
        memory.flush()
        for _ in range(played - TIMED_TURNS):
            contenders["ours"].invoke({"messages": next(asked)}, config("long"))
        contenders["stock"].invoke({"messages": history(TURNS - TIMED_TURNS)[:-1]}, config("long"))

        # With no checkpointer either, the caller keeps the thread and hands it over each time.
        bare, thread = create_agent(ScriptedModel(lambda _: next(answers))), history(TURNS - TIMED_TURNS)

        def bare_turn(_):
            thread[:] = bare.invoke({"messages": [*thread, HumanMessage(next(asked))]})["messages"]

        def turn_of(agent):
            return lambda _: agent.invoke({"messages": next(asked)}, config("long"))

        times = race({"bare": bare_turn} | {name: turn_of(agent) for name, agent in contenders.items()}, TIMED_TURNS)
        show(f"turn {TURNS:,}, beside a bare agent", times["ours"], times["bare"], "ms")
        show(f"turn {TURNS:,}, beside one with InMemorySaver", times["ours"], times["stock"], "ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["many", "long"])
    parser.add_argument("--played", type=int, default=100, help=f"how many of the {TURNS} turns to play one by one")
    options = parser.parse_args()
    if not TIMED_TURNS <= options.played < TURNS:
        parser.error(f"--played must be from {TIMED_TURNS} to {TURNS - 1}")
    if options.part != "long":
        many_at_once()
    if options.part != "many":
        long_thread(options.played)


if __name__ == "__main__":
    main()
