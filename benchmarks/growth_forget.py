"""How the cost of `forget` grows, for its caller and for other users. Each figure is a ratio within one run."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

from langchain.agents import create_agent
from timing import filler, seconds

from langmem_plus import Memory, Policy
from langmem_plus.testing import HashEmbeddings, ScriptedModel

FEW, MANY = 20, 200
TURNS = 600
ROUNDS = 15
FORGETS = 5


def open_memory():
    """The purge is the worker's, and comes later, so it is kept out of these figures."""
    return Memory.temporary(embeddings=HashEmbeddings(), chroma=None, policy=Policy(purge_delay=86_400))


def speaker(memory):
    """A function that runs one turn."""
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    return lambda user, thread, text: agent.invoke(
        {"messages": text}, {"configurable": {"thread_id": thread, "user_id": user}}
    )


def unseen_fact():
    with ExitStack() as stack:
        scopes = {}
        for size in (FEW, MANY):
            memory = stack.enter_context(open_memory())
            say = speaker(memory)
            for number in range(size):
                say("ada", f"t{number}", f"What is the status of parcel {number}?")
            memory.flush()
            scopes[size] = memory.scope("ada")
        times = {size: [] for size in scopes}
        for number in range(ROUNDS):
            for size, scope in scopes.items():
                fact = scope.remember(f"I love zyxwort{number}.")
                times[size].append(1000 * seconds(scope.forget, fact.id))
    few, many = (statistics.median(times[size]) for size in (FEW, MANY))
    print(f"forget of an unseen fact: {few:.1f} ms at {FEW} threads, {many:.1f} ms at {MANY}, {many / few:.2f}x")


def another_users_turn():
    with open_memory() as memory, ThreadPoolExecutor(1) as pool:
        say, numbers = speaker(memory), count()
        for number in range(TURNS):
            say("ada", "long", f"I love zyxwort{number}x." if number < FORGETS else filler(number)[:80])
        memory.flush()

        def turn():
            return 1000 * seconds(say, "bob", f"b{next(numbers)}", "Is the ferry on time?")

        ada, quiet, during, slowest = memory.scope("ada"), [], [], []
        for fact in [fact for fact in ada.facts() if "zyxwort" in fact.text]:
            quiet += [turn() for _ in range(ROUNDS)]
            forgetting = pool.submit(ada.forget, fact.id)
            turns = [turn()]
            while not forgetting.done():
                turns.append(turn())
            forgetting.result()
            during += turns
            slowest.append(max(turns))
    usual = statistics.median(quiet)
    print(f"another user's turn: {usual:.1f} ms; during a forget in a {TURNS}-turn thread:")
    for name, figure in [("median", statistics.median(during)), ("mean", statistics.mean(during))]:
        print(f"  {name} {figure:.1f} ms, {figure / usual:.2f}x")
    print(f"  slowest of each forget {statistics.median(slowest):.1f} ms, {statistics.median(slowest) / usual:.2f}x")


if __name__ == "__main__":
    unseen_fact()
    another_users_turn()
