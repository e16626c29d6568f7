"""Replays tau-bench's runs in order, and reports whether the lessons of earlier runs reach the model in later ones.

The model's part is the recorded one, so this measures delivery, and not whether a task then succeeds.
"""

import re
from collections import Counter

import sets
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.tools import StructuredTool

from langmem_plus import Memory, Policy
from langmem_plus.testing import ScriptedModel

LESSON_LINE = re.compile(r"lesson from earlier work\] (.*)")


def kind_of(tool, output):
    """The benchmark's own reading of an error: its tool, and its words less those that have a digit."""
    if not output.startswith("Error"):
        return None
    return tool, " ".join(word for word in output.split() if not re.search(r"\d", word))


def results_of(run):
    return [(message["name"], message["content"] or "") for message in run if message["role"] == "tool"]


def overcome_in(run):
    """The errors after which the same tool succeeded."""
    results = results_of(run)
    succeeded_at = {tool: index for index, (tool, output) in enumerate(results) if not kind_of(tool, output)}
    return {kind_of(*result) for index, result in enumerate(results) if index < succeeded_at.get(result[0], 0)} - {None}


def replay(memory, run, thread):
    """Put a run through an agent with the default middleware, and return the requests that its model got."""
    messages = convert_to_messages([message | {"content": message["content"] or ""} for message in run])
    replies = [message for message in messages if message.type == "ai"]
    for number, reply in enumerate(replies):
        for call in reply.tool_calls:  # Some runs reuse an id.
            call["id"] = f"{call['id']}-{number}"
    outputs = (output for _, output in results_of(run))
    tools = [
        StructuredTool(name=name, description=name, args_schema={"type": "object"}, func=lambda **_: next(outputs))
        for name in dict(results_of(run))
    ]
    model = ScriptedModel([*replies, "Goodbye."])
    agent = create_agent(model, tools, middleware=[memory.middleware(scope="desk")], checkpointer=memory.checkpointer)
    for message in messages:
        if message.type == "human":
            agent.invoke({"messages": [message]}, {"configurable": {"thread_id": thread}})
    return model.requests


def lessons_in(messages):
    return [line for message in messages for line in LESSON_LINE.findall(message.text)]


def teaches(lesson, error):
    tool, words = error
    quoted = re.search(r'failed with "(.*?)"', lesson)
    return f"{tool}(" in lesson and quoted is not None and kind_of(tool, quoted[1]) == (tool, words)


def measure(requests, run, overcome):
    counts = Counter()
    used = dict(results_of(run))
    outputs = iter(results_of(run))
    for index, request in enumerate(requests):
        added = lessons_in(request[-1:])
        unrelated = sum(not any(f"{tool}(" in lesson for tool in used) for lesson in added)
        if not isinstance(request[-1], ToolMessage):
            counts.update(requests=1, unrelated=unrelated)
        elif (error := kind_of(*next(outputs))) in overcome:
            counts["errors"] += 1
            counts["after"] += any(teaches(lesson, error) for lesson in added)
            # What an earlier failure in this run brought does not count as a warning.
            warned = lessons_in(message for message in requests[index - 1] if message.type == "human")
            counts["before"] += any(teaches(lesson, error) for lesson in warned)
    return counts


def main():
    runs = sets.tau_bench(sets.arguments(__doc__).parse_args().data)
    counts, overcome = Counter(), set()
    with Memory.temporary(chroma=None, policy=Policy(lessons="auto"), strict=True) as memory:
        for number, run in enumerate(runs):
            counts += measure(replay(memory, run, f"run-{number}"), run, overcome)
            overcome |= overcome_in(run)
            memory.flush()
        print(f"{len(runs)} runs, {len(memory.scope('desk').lessons())} lessons")
    print(f"Errors that had been overcome in an earlier run: {counts['errors']}")
    print(f"  lesson given before the call: {counts['before'] / counts['errors']:.2f}")
    print(f"  lesson given right after it: {counts['after'] / counts['errors']:.2f}")
    print(f"Unrelated lessons per request, of {counts['requests']}: {counts['unrelated'] / counts['requests']:.2f}")


if __name__ == "__main__":
    main()
