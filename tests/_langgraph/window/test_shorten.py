"""Shortening tool results and arguments."""

import copy
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langmem_plus._langgraph.window.shorten import longest_part, shortened

SCRIPT = "print('hello world')\n" * 600
ARGUMENTS = {"path": "src/hello.py", "content": SCRIPT}
IMAGE = {"type": "image", "base64": "A" * 4000, "mime_type": "image/png"}
PDF = {"type": "file", "base64": "A" * 4000, "mime_type": "application/pdf"}


def exchange(arguments=ARGUMENTS, content="", extras=None, result="written"):
    call = {"name": "write", "args": arguments, "id": "c1"}
    asking = AIMessage(content, tool_calls=[call], additional_kwargs=extras or {})
    return [HumanMessage("Write it."), asking, ToolMessage(result, tool_call_id="c1")]


def forms(arguments):
    """The ways in which providers repeat a call."""
    written = json.dumps(arguments, ensure_ascii=False)
    function = {"name": "write", "arguments": written}
    return {
        "anthropic": {"content": [{"type": "tool_use", "id": "c1", "input": arguments}]},
        "anthropic streamed": {"content": [{"type": "tool_use", "id": "c1", "input": {}, "partial_json": written}]},
        "bedrock streamed": {"content": [{"type": "tool_use", "id": "c1", "input": written}]},
        "standard": {"content": [{"type": "tool_call", "id": "c1", "args": arguments}]},
        "responses": {"content": [{"type": "function_call", "id": "fc_1", "call_id": "c1", **function}]},
        "completions": {"extras": {"tool_calls": [{"type": "function", "id": "c1", "function": function}]}},
        "gemini": {"extras": {"function_call": function, "signatures": {"c1": "signed"}}},
    }


@pytest.mark.parametrize("form", forms(ARGUMENTS))
def test_arguments_are_shortened_wherever_the_provider_repeats_them(form):
    messages = exchange(**forms(ARGUMENTS)[form])
    before = copy.deepcopy(messages)

    result = shortened(messages, 100)

    arguments = result[1].tool_calls[0]["args"]
    assert len(arguments["content"]) < 150
    assert result == exchange(arguments, **forms(arguments)[form])
    assert messages == before


def test_a_custom_tools_input_stays_plain_text():
    block = {"type": "custom_tool_call", "call_id": "c1", "input": SCRIPT}
    asking = shortened(exchange({"__arg1": SCRIPT}, [block]), 100)[1]
    assert asking.content[0]["input"] == asking.tool_calls[0]["args"]["__arg1"]


def test_small_arguments_stay_whole():
    arguments = shortened(exchange(), 0)[1].tool_calls[0]["args"]
    assert arguments == {"path": "src/hello.py", "content": "[… shortened from 12600 characters]"}


@pytest.mark.parametrize("arguments", [{"rows": list(range(5000))}, {f"key{n}": n for n in range(5000)}])
def test_arguments_made_of_many_small_values_are_shortened(arguments):
    assert len(json.dumps(shortened(exchange(arguments), 100)[1].tool_calls[0]["args"])) < 250


def test_a_call_without_a_result_stays_whole():
    assert shortened(exchange()[:-1], 0) == exchange()[:-1]


@pytest.mark.parametrize("messages", [exchange(), exchange(result=SCRIPT * 2), exchange({}, result=[IMAGE])])
def test_nothing_is_cut_at_the_longest_part(messages):
    assert shortened(messages, longest_part(messages)) == messages


def test_a_shortened_result_keeps_its_image():
    text, image = shortened(exchange(result=[{"type": "text", "text": SCRIPT}, IMAGE]), 100)[-1].content
    assert len(text["text"]) < 150
    assert image == IMAGE


@pytest.mark.parametrize(("attachment", "chars"), [(IMAGE, 0), (PDF, 100)])
def test_a_result_says_that_an_attachment_went(attachment, chars):
    result = shortened(exchange(result=[{"type": "text", "text": SCRIPT}, attachment]), chars)[-1]
    assert result.content.endswith("[… attachments left out]")
