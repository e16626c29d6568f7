"""Trimming: every prefix of tau-bench's runs at several budgets, and the time of a turn in a very long thread."""

from collections import Counter
from itertools import count

import sets
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.graph import START, StateGraph
from timing import filler, race

from langmem_plus import BudgetError, Memory, MemoryState
from langmem_plus.testing import HashEmbeddings, ScriptedModel

BUDGETS = (2000, 3000, 5000)  # The system prompt alone takes about 1,550.


def is_or_ends_in(message, asked):
    """Our summary joins the start of a user's message, which keeps its id."""
    is_joined = asked.id is not None and message.id == asked.id and message.text.endswith(asked.text)
    return message.content == asked.content or is_joined


def is_valid(request):
    waiting = []
    for message in request:
        if message.type == "tool" and message.tool_call_id in waiting:
            waiting.remove(message.tool_call_id)
        elif message.type == "tool" or waiting:
            return False
        else:
            waiting = [call["id"] for call in getattr(message, "tool_calls", [])]
    return not waiting and len(request) > 1 and request[1].type == "human"


def through(middleware, system):
    model = ScriptedModel()
    agent = create_agent(model, system_prompt=system, middleware=[middleware])

    def request(messages, thread):
        model.requests.clear()
        agent.invoke({"messages": messages[1:]}, {"configurable": {"thread_id": thread, "user_id": thread}})
        return model.requests[-1]

    return request


def replay(data):
    runs = [convert_to_messages([m | {"content": m["content"] or ""} for m in run]) for run in sets.tau_bench(data)]
    for budget in BUDGETS:
        with Memory.temporary(embeddings=None, chroma=None) as memory:
            system = runs[0][0]
            room = budget - count_tokens_approximately([system])
            summarising = SummarizationMiddleware(
                ScriptedModel("A summary."), trigger=("tokens", room), keep=("tokens", room // 2)
            )
            contenders = {
                "langmem_plus": through(memory.middleware(max_tokens=budget, capture=False), system),
                "SummarizationMiddleware": through(summarising, system),
                "trim_messages": lambda messages, _, budget=budget: trim_messages(
                    messages, max_tokens=budget, token_counter="approximate", include_system=True, start_on="human"
                ),
            }
            for name, request_for in contenders.items():
                tally = Counter()
                for number, run in enumerate(runs):
                    for end in (index + 1 for index, message in enumerate(run) if message.type in ("human", "tool")):
                        tally["requests"] += 1
                        try:
                            request = request_for(run[:end], str(number))
                        except BudgetError:
                            tally["refused"] += 1
                            continue
                        asked = [message for message in run[:end] if message.type == "human"][-1]
                        tally["valid"] += is_valid(request)
                        tally["within budget"] += count_tokens_approximately(request) <= budget
                        tally["has the user's message"] += any(is_or_ends_in(message, asked) for message in request)
                total = tally.pop("requests")
                print(
                    f"{budget} {name}: {total} requests;", ", ".join(f"{k} {v / total:.1%}" for k, v in tally.items())
                )


def long_thread():
    def thread(memory):
        nodes = [
            ("recall", memory.recall_node()),
            ("trim", memory.trim_node(max_tokens=4000)),
            ("reply", lambda _: {"messages": AIMessage(filler(next(numbers)))}),
            ("consolidate", memory.consolidate_node()),
        ]
        graph = StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "recall").compile(memory.checkpointer)
        config = {"configurable": {"thread_id": "t", "user_id": "ada"}}
        return lambda _: graph.invoke({"messages": [HumanMessage(filler(next(numbers)))]}, config)

    numbers = count()
    with (
        Memory.temporary(embeddings=HashEmbeddings(384)) as short,
        Memory.temporary(embeddings=HashEmbeddings(384)) as long,
    ):
        turns = {100: thread(short), 5000: thread(long)}
        for length, turn in turns.items():
            race({length: turn}, length - 25)
        short.flush()
        long.flush()
        times = race(turns, 50)
    print(f"turn 5,000: {times[5000]:.1f} ms; turn 100: {times[100]:.1f} ms; {times[5000] / times[100]:.2f}x")


if __name__ == "__main__":
    replay(sets.arguments(__doc__).parse_args().data)
    long_thread()
