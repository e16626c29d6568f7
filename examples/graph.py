"""A hand-built `StateGraph` with the memory loop as nodes. The model is scripted; put your own in its place."""

from langgraph.graph import START, StateGraph

from langmem_plus import Memory, MemoryState, model_messages
from langmem_plus.testing import ScriptedModel

model = ScriptedModel("OK.")


def respond(state: MemoryState):
    return {"messages": model.invoke(model_messages(state, "You are a helpful cook."))}


with Memory.temporary() as memory:
    builder = StateGraph(MemoryState)
    builder.add_sequence([("recall", memory.recall_node()), respond, ("consolidate", memory.consolidate_node())])
    builder.add_edge(START, "recall")
    graph = builder.compile()

    for thread, text in [("monday", "I'm vegetarian."), ("tuesday", "Plan my dinner.")]:
        graph.invoke({"messages": text}, {"configurable": {"thread_id": thread, "user_id": "ada"}})

    print("Tuesday's request:", model.last_prompt, sep="\n")
