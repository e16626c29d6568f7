"""A memory that has been used, and all that can be read back from it."""

from helpers import config
from langchain.agents import create_agent

from langmem_plus.testing import ScriptedModel


def lived_in(memory):
    ada = memory.scope("ada")
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware(max_turns=1)], checkpointer=memory.checkpointer)
    for thread, text in [("a", "I live in Paris. I love jazz."), ("b", "I moved to Rome."), ("b", "Any jazz\0 on?")]:
        answer = agent.invoke({"messages": text}, config(thread))["messages"][-1]
    ada.review(ada.remember("Her bike is red.", pinned=True).id, True)
    memory.store.put(ada.namespace, "k", {"content": "Owns a canoe."})
    return answer


def everything(memory):
    ada = memory.scope("ada")
    facts = [[ada.why(version.id) for version in ada.history(fact.id)] for fact in ada.facts()]
    logs = ada.injections(), ada.events(), ada.stats().fact_accuracy
    return (
        facts,
        ada.episodes(),
        ada.summaries(),
        logs,
        memory.store.get(ada.namespace, "k"),
        list(memory.checkpointer.list(None)),
    )
