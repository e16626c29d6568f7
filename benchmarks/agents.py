"""A memory that holds a recorded chat, and an agent that is asked about it."""

from contextlib import contextmanager
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from langmem_plus import Memory
from langmem_plus.testing import Clock

SCOPE = "user"


@contextmanager
def remembered(corpus, days_later=1):
    """A default memory of the corpus, maintained and standing so many days after its last session."""
    clock = Clock(corpus.ended)
    with Memory.temporary(chroma=None, clock=clock, strict=True) as memory:
        corpus.record(memory.scope(SCOPE))
        memory.flush()
        clock.advance(days=days_later)
        memory.maintain()
        memory.flush()
        yield memory


def agent_with(memory, model, **options):
    """An agent with the default middleware. It captures nothing, so that no question can help a later one."""
    return create_agent(model, middleware=[memory.middleware(scope=SCOPE, capture=False)], **options)


def ask(agent, text):
    """Put the text to the agent in a new thread. Returns the user's message and the answer."""
    message = HumanMessage(text, id=str(uuid4()))
    state = agent.invoke({"messages": [message]}, {"configurable": {"thread_id": str(uuid4())}})
    return message, state["messages"][-1]
