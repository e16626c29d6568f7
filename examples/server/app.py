"""An agent for `langgraph dev`. The server injects the checkpointer and the store that langgraph.json names."""

from langchain.agents import create_agent

from langmem_plus import Memory
from langmem_plus.testing import ScriptedModel

memory = Memory("./memory")
checkpointer, store = memory.checkpointer, memory.store

model = ScriptedModel(lambda request: "(scripted) I was given:\n" + request[-1].text)
agent = create_agent(model, middleware=[memory.middleware()])
