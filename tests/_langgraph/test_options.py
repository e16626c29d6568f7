"""The options that the faces share: how far each reaches, and what a wrong one says."""

import pytest
from helpers import calls, config, texts
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.config import get_config

from langmem_plus import InputError, Memory, model_messages
from langmem_plus.testing import ScriptedModel


def test_the_tools_filter_and_labels_are_theirs_alone(memory, ada):
    ada.remember("My name is Ada.")
    ada.remember("The violin is in the attic.", metadata={"room": "attic"})
    model = ScriptedModel([calls("search_memory", query="violin"), "Found."])
    tools = memory.tools(where={"room": "attic"}, metadata={"by": "tool"})
    create_agent(model, tools, middleware=[memory.middleware()]).invoke({"messages": "Hello."}, config("mon"))
    assert model.requests[1][0].text == model.requests[0][0].text
    assert "attic" in model.requests[1][-1].text
    assert [message.metadata for message in ada.episodes()] == [{}, {}]


@pytest.mark.parametrize(("mode", "found"), [("read", "1"), ("off", "0")])
def test_a_retriever_finds_nothing_in_a_run_that_has_memory_off(memory, ada, mode, found):
    @tool
    def search() -> str:
        """Search."""
        return str(len(memory.retriever().invoke("violin")))

    ada.remember("The violin is in the attic.")
    agent = create_agent(ScriptedModel([calls("search"), "Done."]), [search], middleware=[memory.middleware(mode=mode)])
    assert agent.invoke({"messages": "Hello."}, config("mon"))["messages"][2].text == found


async def test_outside_a_graph_a_function_reads_the_config(memory, ada):
    def configured(key):
        return lambda _: get_config()["configurable"][key]

    ada.remember("The violin is in the attic.", metadata={"room": "attic"})
    ada.remember("The violin case is in the shed.")
    run = {"configurable": {"user_id": "ada", "mode": "read", "where": {"room": "attic"}}}
    await memory.wrap(ScriptedModel(), mode=configured("mode")).ainvoke("Hello.", run)
    assert ada.episodes() == []
    assert len(memory.retriever(where=configured("where")).invoke("violin", run)) == 1
    with pytest.raises(TypeError, match="get_config"):
        memory.wrap(ScriptedModel(), mode=lambda runtime: runtime.context["mode"]).invoke("Hello.", run)


def test_a_tool_s_wrong_mode_is_raised_and_not_told_to_the_model(memory):
    model = ScriptedModel([calls("search_memory", query="violin"), "Done."])
    agent = create_agent(model, memory.tools(mode=lambda _: "private"))
    with pytest.raises(InputError, match="mode must be one of"):
        agent.invoke({"messages": "Hello."}, config("mon"))


async def look_up_mode(runtime):
    return "on"


@pytest.mark.parametrize(
    ("face", "options", "message"),
    [
        ("tools", {"permanent": lambda _: False}, "permanent must be True or False"),
        ("consolidate_node", {"wait": "no"}, "wait must be True or False"),
        ("middleware", {"trim_state": "no"}, "trim_state must be True or False"),
        ("middleware", {"token_counter": ScriptedModel()}, "get_num_tokens_from_messages"),
        ("recall_node", {"mode": look_up_mode}, "no async function"),
    ],
)
def test_a_wrong_option_is_refused_at_once(memory, face, options, message):
    with pytest.raises(InputError, match=message):
        getattr(memory, face)(**options)


@pytest.mark.parametrize("face", ["recall_node", "consolidate_node", "tools"])
def test_a_misspelt_option_is_refused(memory, face):
    with pytest.raises(TypeError, match="'mood'"):
        getattr(memory, face)(mood="off")


def test_model_messages_names_what_is_wrong_with_a_state(caplog):
    with pytest.raises(InputError, match="the graph's state"):
        model_messages([HumanMessage("Hello.")])
    with pytest.raises(InputError, match="summary_key="):
        model_messages({"messages": ["Hello."], "summary": {"text": "Mine."}})
    model_messages({"history": ["Hello."]})
    assert "messages_key=" in caplog.text


def test_model_messages_takes_a_system_message():
    assert texts(model_messages({"messages": ["Hello."]}, SystemMessage("Be kind."))) == ["Be kind.", "Hello."]


def test_a_model_that_could_never_answer_is_refused(tmp_path):
    with pytest.raises(InputError, match="not its class"):
        Memory(tmp_path, model=ScriptedModel)
    for replies in ([], {"facts": []}):
        with pytest.raises(InputError, match="one reply or more"):
            ScriptedModel(replies)


@pytest.mark.parametrize(
    "around", [lambda agent: agent, lambda agent: agent | str, lambda agent: agent.with_fallbacks([ScriptedModel()])]
)
def test_wrap_refuses_an_agent_which_would_keep_the_recalled_text(memory, around):
    with pytest.raises(InputError, match="around a graph"):
        memory.wrap(around(create_agent(ScriptedModel())))


def test_a_flag_given_as_text_that_means_what_python_takes_it_for_is_accepted(memory):
    assert [tool.name for tool in memory.tools(permanent="")] == [tool.name for tool in memory.tools(permanent="1")]
