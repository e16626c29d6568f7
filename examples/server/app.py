"""An agent for `langgraph dev`. The server injects the checkpointer and the store that langgraph.json names."""

from langchain.agents import create_agent

from langmem_plus import Memory
from langmem_plus.testing import ScriptedModel

memory = Memory("./memory")
checkpointer, store = memory.checkpointer, memory.store

model = ScriptedModel(lambda request: "(scripted) I was given:\n" + "\n".join(each.text for each in request[:-1]))
agent = create_agent(model, middleware=[memory.middleware()])
