"""A `create_agent` agent that remembers across threads.

Run it as it is, with a scripted model, or name a real one: python examples/agent.py openai:gpt-5-mini
"""

import sys

from langchain.agents import create_agent

from langmem_plus import Memory
from langmem_plus.testing import ScriptedModel


def echo(request):
    """Recalled text comes at the start of the user's message."""
    return f"(scripted) I was given:\n{request[-1].text}" if "<recalled_memory>" in request[-1].text else "OK."


real = sys.argv[1] if len(sys.argv) > 1 else None
model = real or ScriptedModel(echo)

with Memory.temporary(model=real) as memory:
    agent = create_agent(model, middleware=[memory.middleware()])

    for thread, text in [("monday", "I'm vegetarian."), ("tuesday", "Plan my dinner.")]:
        result = agent.invoke({"messages": text}, {"configurable": {"thread_id": thread, "user_id": "ada"}})
        print(f"{thread}> {text}\n{result['messages'][-1].text}\n")

    ada = memory.scope("ada")
    for fact in ada.facts():
        print(ada.why(fact.id))
