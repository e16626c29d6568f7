"""A Deep Agent whose subagent knows what the user said in another thread. Needs `pip install deepagents`.

The models are scripted; put your own in their place.
"""

from deepagents import create_deep_agent
from deepagents.backends import StoreBackend
from langchain_core.messages import AIMessage

from langmem_plus import Memory
from langmem_plus.testing import ScriptedModel

task = {"name": "task", "id": "call-1", "args": {"subagent_type": "planner", "description": "Plan a dinner."}}
model = ScriptedModel(["Noted.", AIMessage("", tool_calls=[task]), "How about a lentil curry?"])
planner_model = ScriptedModel("Lentil curry.")

with Memory.temporary() as memory:
    files = StoreBackend(store=memory.store, namespace=lambda runtime: ("kitchen",))
    files.write("/AGENTS.md", "Give quantities in grams.")

    planner = {
        "name": "planner",
        "description": "Plans meals.",
        "model": planner_model,
        "middleware": [memory.middleware(capture=False)],  # It recalls, and only its report is kept.
    }
    agent = create_deep_agent(
        model,
        middleware=[memory.middleware()],
        subagents=[planner],
        memory=["/AGENTS.md"],
        backend=files,
        checkpointer=memory.checkpointer,
        store=memory.store,
    )

    for thread, text in [("monday", "I'm vegetarian."), ("tuesday", "Plan my dinner.")]:
        result = agent.invoke({"messages": text}, {"configurable": {"thread_id": thread, "user_id": "ada"}})
        print(f"{thread}> {text}\n{result['messages'][-1].text}\n")

    print("AGENTS.md is in the prompt:", "Give quantities in grams." in model.last_prompt)
    print("The planner was given:", planner_model.requests[-1][-1].text, sep="\n")
