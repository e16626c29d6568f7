"""What encryption costs: an agent's turn, with the middleware and the checkpointer, with a key and without."""

import argparse
from contextlib import ExitStack

from langchain.agents import create_agent
from timing import filler, race, seconds

from langmem_plus import Memory
from langmem_plus.testing import HashEmbeddings, ScriptedModel

TURNS_PER_THREAD = 20


def turns_with(memory, records):
    """A function that runs one turn. The model and the embedder take no time, so that storage counts for the most."""
    history = [{"role": "user", "content": filler(number), "id": number + 1} for number in range(records)]
    memory.scope("ada").record(history, session="past")
    memory.flush()
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)

    def turn(number):
        config = {"configurable": {"user_id": "ada", "thread_id": f"t{number // TURNS_PER_THREAD}"}}
        agent.invoke({"messages": filler(records + number)}, config)

    return turn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=2000, help="in the user's scope beforehand")
    parser.add_argument("--turns", type=int, default=200)
    options = parser.parse_args()
    # Without workers, since one memory's background work would fall into the other's turns.
    settings = {"embeddings": HashEmbeddings(384), "chroma": None, "worker": False, "strict": True}
    with ExitStack() as stack:
        memories = {
            "clear": stack.enter_context(Memory.temporary(**settings)),
            "encrypted": stack.enter_context(Memory.temporary(key="a passphrase", **settings)),
        }
        times = race({name: turns_with(memory, options.records) for name, memory in memories.items()}, options.turns)
        ratio = times["encrypted"] / times["clear"]
        print(f"a turn: {times['encrypted']:.1f} ms encrypted against {times['clear']:.1f} ms, {ratio:.2f}x")
        opening = seconds(lambda: Memory(memories["encrypted"].location, key="a passphrase", **settings).close())
        print(f"opening with a passphrase: {opening:.2f} s")


if __name__ == "__main__":
    main()
