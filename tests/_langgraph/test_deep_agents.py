import operator
from typing import Annotated, TypedDict

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend, StoreBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from helpers import calls, config, texts, user
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

from langmem_plus.testing import ScriptedModel

pytestmark = pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")


@pytest.fixture(params=["sync", "async"])
def ask(request):
    async def ask(agent, messages, thread="t", user_id="ada"):
        if request.param == "sync":
            return agent.invoke({"messages": messages}, config(thread, user_id))
        return await agent.ainvoke({"messages": messages}, config(thread, user_id))

    return ask


def deep_agent(memory, /, model, middleware=(), **options):
    options = {"checkpointer": memory.checkpointer, "store": memory.store} | options
    return create_deep_agent(model, middleware=[*middleware, memory.middleware()], **options)


def looks(count, prefix="look"):
    return [calls("ls", f"{prefix}-{number}", path="/") for number in range(count)]


def delegates(*descriptions):
    tasks = [
        {"name": "task", "id": f"task-{number}", "args": {"subagent_type": "helper", "description": description}}
        for number, description in enumerate(descriptions)
    ]
    return AIMessage("", tool_calls=tasks)


def helper(model, **options):
    return {"name": "helper", "description": "Helps.", "model": model, **options}


def said(scope, source="user"):
    return texts(episode for episode in scope.episodes() if episode.source == source)


def summariser(trigger, keep):
    model = ScriptedModel("They live on Mars.")
    return SummarizationMiddleware(
        model, backend=StateBackend(), trigger=("messages", trigger), keep=("messages", keep)
    )


@pytest.mark.parametrize("checkpointed", [True, False])
@pytest.mark.parametrize("form", [str, lambda text: [text], lambda text: [user(text)]], ids=["bare", "list", "dict"])
async def test_a_message_is_captured_once_however_many_calls_answer_it(memory, ada, ask, form, checkpointed):
    model = ScriptedModel([*looks(3), "Done.", *looks(2, "again"), "Done again."])
    agent = deep_agent(memory, model, checkpointer=memory.checkpointer if checkpointed else None)
    await ask(agent, form("I'm vegetarian."))
    await ask(agent, form("I love jazz."))
    assert said(ada) == ["I'm vegetarian.", "I love jazz."]
    assert len(said(ada, "tool")) == 5


def test_a_tool_loop_longer_than_the_look_back_captures_the_message_once(memory, ada):
    steps = [look.model_copy(update={"content": f"Step {number}."}) for number, look in enumerate(looks(40))]
    deep_agent(memory, ScriptedModel([*steps, "Done."])).invoke({"messages": "I'm vegetarian."}, config("t"))
    assert said(ada) == ["I'm vegetarian."]


async def test_the_same_words_said_again_are_captured_again(memory, ada, ask):
    agent = deep_agent(memory, ScriptedModel([*looks(2), "More?", *looks(2, "again"), "More?"]))
    for _ in range(3):
        await ask(agent, "Yes.")
    assert said(ada) == ["Yes."] * 3


def test_a_message_without_an_id_in_a_plain_list_is_captured_once(memory, ada):
    class State(TypedDict):
        messages: Annotated[list, operator.add]
        recalled: list

    def answer(state):
        return {"messages": [ScriptedModel(f"Step {len(state['messages'])}.").invoke("Go on.")]}

    builder = StateGraph(State).add_sequence([("recall", memory.recall_node()), answer]).add_edge(START, "recall")
    builder.add_conditional_edges("answer", lambda state: "recall" if len(state["messages"]) < 4 else "__end__")
    builder.compile(memory.checkpointer).invoke({"messages": [HumanMessage("I'm vegetarian.")]}, config("t"))
    assert said(ada) == ["I'm vegetarian."]


async def test_requests_only_grow_at_the_end(memory, ada, ask):
    ada.remember("I'm vegetarian.")
    model = ScriptedModel([*looks(2), "Done.", *looks(1, "again"), "Done."])
    agent = deep_agent(memory, model)
    await ask(agent, "Plan my dinner.")
    await ask(agent, "And lunch?")
    last = texts(model.requests[-1])
    assert "vegetarian" in last[1]
    assert all(texts(request) == last[: len(request)] for request in model.requests)


def test_forgetting_reaches_a_bare_string_in_the_thread(memory, ada):
    model = ScriptedModel([*looks(1), "Done."])
    agent = deep_agent(memory, model)
    agent.invoke({"messages": "I'm allergic to peanuts."}, config("t"))
    ada.forget(ada.facts()[0].id)
    agent.invoke({"messages": "Hello again."}, config("t"))
    assert said(ada) == ["Hello again."]
    assert "peanuts" not in model.last_prompt


async def test_agents_md_in_our_store_stays_in_the_prompt_beside_what_is_recalled(memory, ada, ask):
    write = calls("write_file", "write", file_path="/AGENTS.md", content="Give quantities in grams.")
    model = ScriptedModel([write, "Noted."])
    agent = deep_agent(memory, model, backend=StoreBackend(namespace=lambda _: ("kitchen",)), memory=["/AGENTS.md"])
    await ask(agent, "I'm vegetarian.", "mon")
    await ask(agent, "Plan my dinner.", "tue")
    system, question = model.requests[-1]
    assert "Give quantities in grams." in system.text
    assert "vegetarian" in question.text
    assert "vegetarian" not in system.text
    assert [item.key for item in memory.store.search(("kitchen",))] == ["/AGENTS.md"]


async def test_its_summary_is_not_captured_and_recall_goes_on(memory, ada, ask):
    ada.remember("I'm vegetarian.")
    model = ScriptedModel()
    agent = deep_agent(memory, model, [summariser(trigger=4, keep=1)])
    turns = ["Hello.", "Nice weather.", "Any news?", "Plan my dinner."]
    for text in turns:
        await ask(agent, text)
    assert "Mars" in model.last_prompt
    assert model.last_prompt.count("vegetarian") == 1
    assert said(ada) == turns
    assert not any("Mars" in text for text in texts(ada.episodes()))


async def test_a_summary_in_the_middle_of_a_task_keeps_the_brief(memory, ada, ask):
    ada.remember("My name is Ada.")
    model = ScriptedModel([*looks(4), "Done."])
    await ask(deep_agent(memory, model, [summariser(trigger=5, keep=2)]), "Tidy the files.")
    assert not any(text.endswith("Tidy the files.") for text in texts(model.requests[-1]))
    assert all("is Ada" in "".join(texts(request)) for request in model.requests)
    assert said(ada) == ["Tidy the files."]


async def test_a_subagent_without_our_middleware_leaves_only_its_report(memory, ada, ask):
    ada.remember("I'm vegetarian.")
    inner = ScriptedModel([*looks(1), "Curry."])
    agent = deep_agent(memory, ScriptedModel([delegates("Plan a dinner."), "Done."]), subagents=[helper(inner)])
    await ask(agent, "Plan my dinner.")
    assert "vegetarian" not in inner.last_prompt
    assert texts(ada.episodes()) == ["Plan my dinner.", "Curry.", "Done."]


@pytest.mark.parametrize("checkpointed", [True, False])
@pytest.mark.parametrize("kind", ["reads", "captures", "fork"])
async def test_a_subagent_recalls_and_never_speaks_for_the_user(memory, ada, ask, kind, checkpointed):
    ada.remember("I'm vegetarian.")
    task = "I live in Oslo. Plan a vegetarian dinner."
    inner = ScriptedModel([*looks(2), "Curry."])
    options = {"mode": "fork"} if kind == "fork" else {"middleware": [memory.middleware(capture=kind == "captures")]}
    model = ScriptedModel([delegates(task), *looks(1, "outer"), "Done."])
    saver = memory.checkpointer if checkpointed else None
    agent = deep_agent(memory, model, subagents=[helper(inner, **options)], checkpointer=saver)
    # A fork gives a bare string an id, by which the blocks that went with it are no longer found.
    await ask(agent, [user("Plan my dinner.")] if kind == "fork" else "Plan my dinner.")
    assert inner.last_prompt.count("I'm vegetarian.") == 1
    assert model.last_prompt.count("I'm vegetarian.") == 1
    assert said(ada) == ["Plan my dinner."]
    assert texts(ada.facts()) == ["I'm vegetarian."]
    assert sum("Oslo" in text for text in said(ada, "assistant")) == (0 if kind == "reads" else 1)
    assert said(ada, "tool").count("No files found") == (1 if kind == "reads" else 3)


async def test_parallel_forks_do_not_capture_the_history_that_they_inherit(memory, ada, ask):
    model = ScriptedModel([delegates("Plan a starter.", "Plan a dessert."), "Done."])
    await ask(deep_agent(memory, model, subagents=[helper(ScriptedModel("Figs."), mode="fork")]), "Plan my dinner.")
    assert texts(ada.episodes()).count("Plan my dinner.") == 1


async def test_a_subagent_recalls_only_its_own_user_s_memory(memory, ada, ask):
    ada.remember("I'm vegetarian.")
    inner = ScriptedModel()
    subagent = helper(inner, middleware=[memory.middleware(capture=False)])
    agent = deep_agent(memory, ScriptedModel([delegates("Plan a dinner."), "Done."]), subagents=[subagent])
    await ask(agent, "Plan my dinner.", user_id="bob")
    assert "Plan a dinner." in inner.last_prompt
    assert "vegetarian" not in inner.last_prompt


async def test_a_summary_in_the_middle_of_a_task_keeps_the_hits(memory, ada, ask):
    ada.remember("I'm vegetarian.")
    model = ScriptedModel([*looks(4), "Done."])
    await ask(deep_agent(memory, model, [summariser(trigger=5, keep=2)]), "Plan my dinner.")
    assert "Mars" in model.last_prompt
    assert all("vegetarian" in "".join(texts(request)) for request in model.requests)


@pytest.mark.parametrize(("first_line", "outcome"), [("Error: build failed", "failure"), ("Building", "success")])
def test_a_result_that_was_moved_to_a_file_is_judged_by_its_preview(memory, ada, first_line, outcome):
    @tool
    def build() -> str:
        """Build it."""
        return f"{first_line}\n" + "a line of the log\n" * 20_000

    model = ScriptedModel([calls("build"), "Done."])
    create_deep_agent(model, [build], middleware=[memory.middleware()]).invoke({"messages": "Build it."}, config("t"))
    [action] = ada.actions()
    assert action.text.startswith("Tool result too large")
    assert action.outcome == outcome
