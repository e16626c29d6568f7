"""What reaches the model when a tool's call or result, or the script, makes a request large."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from langmem_plus.testing import ScriptedModel

SCRIPT = "print('hello world')\n" * 600
CHINESE = "下个季度的预算会议改到了三楼的大会议室，请大家提前准备好各自部门的材料和数据。" * 6
KOREAN = "다음 분기 예산 회의는 삼층 대회의실로 옮겨졌으니 각 부서 자료를 미리 준비해 주세요. " * 5


@tool
def write_file(content: str) -> str:
    """Write a file."""
    return f"{len(content)} characters written"


@tool
def browse() -> list:
    """The page's text and a small screenshot."""
    return [{"type": "text", "text": "word " * 6000}, {"type": "image", "base64": "A" * 4000, "mime_type": "image/png"}]


def calling(name, **arguments):
    return ScriptedModel([AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "c1"}]), "Done."])


def test_large_arguments_are_shortened_for_the_model_and_kept_in_the_thread(memory):
    model = calling("write_file", content=SCRIPT)
    agent = create_agent(model, [write_file], middleware=[memory.middleware(scope="ada", max_tokens=2000)])
    thread = agent.invoke({"messages": "Write the script."})["messages"]
    assert "shortened from 12600" in model.requests[-1][-2].tool_calls[0]["args"]["content"]
    assert thread[1].tool_calls[0]["args"] == {"content": SCRIPT}


def test_the_image_of_a_shortened_result_reaches_the_model(memory):
    model = calling("browse")
    agent = create_agent(model, [browse], middleware=[memory.middleware(scope="ada", max_tokens=4000)])
    agent.invoke({"messages": "Look."})
    assert [block["type"] for block in model.requests[-1][-1].content_blocks] == ["text", "image"]


@pytest.mark.parametrize(("text", "chars_per_real_token"), [(CHINESE, 1.50), (KOREAN, 1.58)], ids=["zh", "ko"])
def test_the_budget_holds_by_o200k_bases_count(memory, text, chars_per_real_token):
    model = ScriptedModel(text)
    middleware = memory.middleware(scope="ada", max_tokens=2000)
    agent = create_agent(model, middleware=[middleware], checkpointer=memory.checkpointer)
    for turn in range(12):
        agent.invoke({"messages": f"{turn} {text}"}, {"configurable": {"thread_id": "t"}})
    largest = max(sum(len(message.text) for message in request) for request in model.requests)
    assert largest / chars_per_real_token <= 2000
