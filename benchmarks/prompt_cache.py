"""The share of a thread's prompts that a provider's cache could serve, with memory and without it.

The real clients talk to the tests' loopback mocks. A cache is taken to serve the leading blocks that a prompt has in
common with the one before it. No provider is called, and nothing is timed.
"""

import sys
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from langmem_plus import Memory, MemoryState, model_messages
from langmem_plus._core.text import tokens

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from providers.mocks import Anthropic, Bedrock, Gemini, Ollama, OpenAIChat, Reply, Responses

PROVIDERS = (OpenAIChat, Responses, Anthropic, Bedrock, Gemini, Ollama)
THINGS = (
    *("violin", "passport", "telescope", "kayak", "ladder", "camera", "toolbox", "sextant", "tent", "skateboard"),
    *("projector", "easel", "chainsaw", "snorkel", "typewriter", "accordion", "lantern", "hammock", "microscope"),
    *("trumpet", "wheelbarrow", "crib", "thermos", "globe", "harmonica", "saddle", "compass", "drone", "surfboard"),
    "chessboard",
)
PLACES = {thing: f"locker {100 + number}" for number, thing in enumerate(THINGS)}  # One for each turn.
SYSTEM = "You help a household find its things. Answer plainly, and say so when you don't know."
ANSWER = "I looked it up, and here is what I would do next to get hold of it without any trouble. " * 4
TIGHT_BUDGET = 2000


class Result(NamedTuple):
    cached_share: float
    last_prompt: int  # tokens
    all_prompts: int
    uncached: int
    hits: int  # The turns whose prompt held the fact asked for.


def without_memory(memory, model):
    return create_agent(model, system_prompt=SYSTEM, checkpointer=InMemorySaver())


def with_middleware(memory, model, max_tokens=None):
    middleware = [memory.middleware(max_tokens)]
    return create_agent(model, system_prompt=SYSTEM, middleware=middleware, checkpointer=InMemorySaver())


def with_nodes(memory, model):
    nodes = [
        ("recall", memory.recall_node()),
        ("respond", lambda state: {"messages": model.invoke(model_messages(state, SYSTEM))}),
        ("consolidate", memory.consolidate_node()),
    ]
    return StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "recall").compile(InMemorySaver())


def with_a_tight_budget(memory, model):
    return with_middleware(memory, model, TIGHT_BUDGET)


def prompts_of(provider, make_agent):
    with provider() as mock, Memory.temporary(chroma=None) as memory:
        user = memory.scope("user")
        user.remember("My name is Ada.")
        for thing, place in PLACES.items():
            user.remember(f"The {thing} is kept in {place}.")
        memory.flush()
        mock.answer = lambda body: Reply(ANSWER, reasoning="Let me think where that would be.")
        agent = make_agent(memory, mock.client())
        for thing in THINGS:
            config = {"configurable": {"thread_id": "thread", "user_id": "user"}}
            agent.invoke({"messages": f"Where is the {thing}?"}, config)
        return mock.prompts


def size(pieces):
    return sum(tokens(piece.content) for piece in pieces)


def common_start(earlier, later):
    return [piece for piece, _ in takewhile(lambda pair: pair[0] == pair[1], zip(earlier, later, strict=False))]


def measure(provider, make_agent):
    prompts = prompts_of(provider, make_agent)
    total = sum(map(size, prompts))
    cached = sum(size(common_start(earlier, later)) for earlier, later in pairwise(prompts))
    hits = sum(place in str(prompt) for place, prompt in zip(PLACES.values(), prompts, strict=True))
    return Result(cached / total, size(prompts[-1]), total, total - cached, hits)


def main():
    for provider in PROVIDERS:
        print(provider.__name__)
        peer = measure(provider, without_memory)
        report(without_memory, peer, peer)
        for make_agent in (with_middleware, with_nodes, with_a_tight_budget):
            report(make_agent, measure(provider, make_agent), peer)


def report(make_agent, result, peer):
    points = 100 * (result.cached_share - peer.cached_share)
    print(
        f"  {make_agent.__name__:20} cacheable {result.cached_share:.1%} ({points:+.1f} points);"
        f" hits {result.hits}/{len(THINGS)}; last prompt {result.last_prompt} tokens"
        f" ({result.last_prompt - peer.last_prompt:+}); all prompts {result.all_prompts}, uncached {result.uncached}"
    )


if __name__ == "__main__":
    main()
