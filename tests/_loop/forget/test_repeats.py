"""What a model said or did with a fact goes with the fact, by whichever way it had come to see it."""

from dataclasses import replace

import pytest
from helpers import calls, config, files, say, texts
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from langmem_plus.testing import ScriptedModel


@tool
def send(text: str) -> str:
    """Send a note."""
    return f"Sent: {text}"


def chat(memory, replies, *asked, thread="t", middleware=None, tools=(send,), **options):
    middleware = [memory.middleware()] if middleware is None else middleware
    agent = create_agent(
        ScriptedModel(replies), list(tools), middleware=middleware, checkpointer=memory.checkpointer, **options
    )
    for text in asked:
        agent.invoke({"messages": text}, config(thread))


def thread_texts(memory, name="t"):
    return texts(memory.checkpointer.get(config(name))["channel_values"]["messages"])


def history(memory):
    return repr(list(memory.checkpointer.list(None)))


@pytest.mark.parametrize("bound", [True, False])
def test_an_answer_after_a_search_loses_the_fact(memory, ada, bound):
    job = ada.remember("I work at Initech.")
    middleware = [memory.middleware(scope="other")] if bound else []
    replies = [calls("search_memory", query="work"), "You work at Initech. Anything else?"]
    chat(memory, replies, "Where do I work?", middleware=middleware, tools=memory.tools())
    assert "Initech" in thread_texts(memory)[2]
    ada.forget(job.id)
    assert thread_texts(memory)[-1] == "[forgotten] Anything else?"
    assert "Initech" not in history(memory)


def test_a_part_of_a_long_value_goes_unless_the_user_has_said_it_too(memory, ada):
    fact = ada.remember("I love baroque harpsichord recitals in old churches.", pinned=True)
    answer = "Try the harpsichord recitals. Old churches are cold. Take a coat."
    chat(memory, answer, "Are old churches warm?")
    ada.forget(fact.id)
    left = "[forgotten] Old churches are cold. Take a coat."
    assert thread_texts(memory)[-1] == texts(ada.episodes())[-1] == left


def test_a_name_that_is_also_a_common_word_goes_only_as_a_name(memory, ada):
    chat(memory, ["OK.", "Good morning, Will. It will rain."], "My name is Will.", "Good morning.")
    ada.forget(ada.facts()[0].id)
    assert thread_texts(memory)[-1] == texts(ada.episodes())[-1] == "[forgotten] It will rain."


@pytest.mark.parametrize(
    ("said", "naming", "other"),
    [
        ("I work at Booking.", "Booking's office is near.", "Your flight is booked."),
        ("I live in Reading.", "It is wet in READING.", "I read it twice."),
        ("I work at Apple.", "Write to jobs@apple.example first.", "You can apply online."),
        ("I am allergic to Peanuts.", "Skip the peanut sauce.", "Have the soup."),
    ],
)
def test_a_name_is_not_found_in_a_word_that_only_has_its_stem(memory, ada, said, naming, other):
    chat(memory, ["OK.", f"{naming} {other}"], said, "Any news?")
    ada.forget(ada.facts()[0].id)
    assert thread_texts(memory)[-1] == texts(ada.episodes())[-1] == f"[forgotten] {other}"


def test_a_request_for_approval_loses_the_fact(memory, ada):
    job = ada.remember("I work at Initech.", pinned=True)
    middleware = [memory.middleware(), HumanInTheLoopMiddleware({"send": True})]
    chat(memory, [calls("send", text="Late for Initech")], "Say so.", middleware=middleware)
    assert "Args: {'text': 'Late for Initech'}" in history(memory).replace("\\'", "'")
    ada.forget(job.id)
    assert "Initech" not in history(memory)


def test_a_later_call_goes_with_the_result_that_echoes_it(memory, ada):
    job = ada.remember("I work at Initech.", pinned=True)
    chat(
        memory, [calls("send", text="Late for Initech"), "Done.", calls("send", text="Hi"), "OK."], "Say so.", "Again."
    )
    ada.forget(job.id)
    assert "Initech" not in history(memory) + repr(ada.actions())
    assert "Sent: Hi" in thread_texts(memory)


def test_a_later_structured_answer_loses_the_fact(memory, ada):
    class Card(BaseModel):
        employer: str
        greeting: str

    job = ada.remember("I work at Initech.", pinned=True)
    card = calls("Card", employer="Initech", greeting="Hello")
    chat(memory, [card], "Make my card.", response_format=ToolStrategy(Card.model_json_schema()))
    ada.forget(job.id)
    assert "Initech" not in history(memory)
    assert memory.checkpointer.get(config("t"))["channel_values"]["structured_response"]["greeting"] == "Hello"


def test_another_middleware_s_summary_loses_the_fact(memory, ada):
    summariser = ScriptedModel("Her home is Quuxton.\nA ferry was booked.")
    summarising = SummarizationMiddleware(summariser, trigger=("messages", 4), keep=("messages", 1))
    asked = ["I live in Quuxton.", "Book a ferry.", "Thanks."]
    chat(memory, "OK.", *asked, middleware=[summarising, memory.middleware()])
    assert "Her home is Quuxton." in thread_texts(memory)[0]
    ada.forget(ada.facts(attribute="location")[0].id)
    assert "Quuxton" not in history(memory)
    assert "A ferry was booked." in thread_texts(memory)[0]


def test_a_session_s_facts_leave_the_answers_of_other_threads(memory, ada):
    say(ada, "I work at Initech. I love jazz.", session="monday")
    say(ada, "I love jazz.", session="tuesday")
    chat(memory, "You work at Initech. You love jazz.", "Where do I work, and what do I love?")
    ada.forget_session("monday")
    assert thread_texts(memory)[-1] == texts(ada.episodes(session="t"))[-1] == "[forgotten] You love jazz."


def test_the_receipt_counts_the_scopes_whose_answers_are_out_of_reach(memory):
    firm = memory.scope("firm")
    office = firm.remember("The office is in Quuxton.", pinned=True)
    chat(memory, "In Quuxton.", "Where is the office?", middleware=[memory.middleware(shared=["firm"])])
    assert any("shared=, of which there are 1" in line for line in firm.forget(office.id).unreached)


def test_a_dry_run_of_a_session_changes_nothing_and_gives_the_counts_that_follow(memory, ada):
    chat(memory, "OK.", "I live in Quuxton.")
    memory.checkpointer.copy_thread("t", "copy")
    memory.flush()
    before = history(memory), ada.facts(), ada.episodes(), ada.injections()
    preview = ada.forget_session("t", dry_run=True)
    memory.flush()
    assert (history(memory), ada.facts(), ada.episodes(), ada.injections()) == before
    assert {"User lives in Quuxton.", "I live in Quuxton."} <= set(texts(preview.records))
    assert preview.removed["threads"] == 2
    assert replace(preview, dry_run=False, records=[], passages=[]) == ada.forget_session("t")


def test_a_dry_run_leaves_the_thread_in_a_checkpointer_of_your_own(memory, ada):
    saver = InMemorySaver()
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=saver)
    agent.invoke({"messages": "Hello."}, config("t"))
    assert ada.forget_session("t", checkpointer=saver, dry_run=True).removed["threads in your checkpointer"] == 1
    assert saver.get(config("t"))


@pytest.mark.folder
@pytest.mark.parametrize("exchange", [True, False])
def test_a_deep_agent_s_file_loses_the_line(memory, ada, location, exchange):
    from deepagents import create_deep_agent

    note = calls("write_file", file_path="/notes.md", content="Home is Quuxton\nBuy more milk")
    model = ScriptedModel(["Quuxton it is.", note, "Done.", "OK."])
    agent = create_deep_agent(model, middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    for text in ("I live in Quuxton.", "Take notes."):
        agent.invoke({"messages": text}, config("t"))
    ada.forget(ada.facts(attribute="location")[0].id, exchange=exchange)
    memory.flush()
    assert not [path.name for path, content in files(location).items() if b"Quuxton" in content]
    assert "Buy more milk" in repr(agent.invoke({"messages": "Thanks."}, config("t"))["files"])


@pytest.mark.parametrize("message", ["I live in Quuxton.", HumanMessage("I live in Quuxton.", id="1")])
def test_the_calls_of_an_exchange_go_from_a_delta_channel(memory, ada, message):
    from deepagents import create_deep_agent

    model = ScriptedModel([calls("send", text="Ref ZX81"), "Done."])
    agent = create_deep_agent(model, [send], middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    agent.invoke({"messages": [message]}, config("t"))
    ada.forget(ada.facts(attribute="location")[0].id)
    assert "ZX81" not in history(memory)
    assert "Quuxton" not in history(memory)


@pytest.mark.parametrize(
    "answer",
    [
        AIMessage("Hi.", additional_kwargs={"reasoning_content": "Locker:\t770077"}),
        AIMessage("Hm.", invalid_tool_calls=[{"name": "send", "args": '{"text": "770077', "id": "1", "error": "Cut."}]),
        calls("send", text="locker\t770077"),
        calls("send", text=770077),
        calls("send", text={"770077": "open"}),
    ],
)
def test_a_repeat_goes_from_any_part_of_an_answer(memory, ada, answer):
    locker = ada.remember("My locker is 770077.", attribute="locker", value="770077", pinned=True)
    chat(memory, [answer, "OK."], "Open it.")
    ada.forget(locker.id)
    assert "770077" not in history(memory) + repr([action.data for action in ada.actions()])


def test_a_subagent_that_was_handed_the_fact_loses_it(memory, ada):
    from deepagents import create_deep_agent

    home = ada.remember("I live in Quuxton.", pinned=True)
    task = calls("task", description="Weather in Quuxton", subagent_type="general-purpose")
    model = ScriptedModel([task, "Quuxton is wet. Take a coat.", "Done."])
    agent = create_deep_agent(model, middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    agent.invoke({"messages": "How is the weather?"}, config("t"))
    ada.forget(home.id)
    assert "Quuxton" not in history(memory)
    assert "[forgotten] Take a coat." in history(memory)


def test_a_label_goes_from_the_session_s_other_messages_and_stays_in_other_sessions(memory, ada):
    labels = {"title": "Moving to Quuxton", "plan": "pro"}
    say(ada, "I live in Quuxton.", "I love jazz.", session="move", metadata=labels)
    say(ada, "The ferry is late.", session="other", metadata=labels)
    ada.forget(ada.facts(attribute="location")[0].id)
    left = [*ada.episodes("move"), *ada.facts(), *(each for each in ada.summaries() if each.session == "move")]
    assert [record.metadata for record in left] == [{"title": "[forgotten]", "plan": "pro"}] * 3
    assert ada.episodes("other")[0].metadata == labels


def test_a_personal_fact_that_goes_with_a_project_s_session_leaves_that_project_s_answers(memory):
    middleware = [memory.middleware(scope="project", personal="user_id")]
    chat(memory, "OK.", "I live in Quuxton.", thread="told", middleware=middleware)
    memory.flush()
    chat(memory, "In Quuxton.", "Where do I live?", middleware=middleware)
    project = memory.scope("project")
    project.forget_session("told")
    assert thread_texts(memory) == ["Where do I live?", "[forgotten]"]
    assert texts(project.episodes()) == ["Where do I live?"]
