"""The mocks answer their real clients, and refuse what their providers refuse."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from providers.mocks import (
    MOCKS,
    Anthropic,
    Bedrock,
    Call,
    ChainedResponses,
    Error,
    Fault,
    Gemini,
    Gemma,
    Ollama,
    OpenAIChat,
    Reply,
    Responses,
    Stop,
)

QUESTION = HumanMessage("Where is it?")
CALLING = Reply(reasoning="I should look.", calls=[Call("fetch", {"what": "x"}), Call("fetch", {"what": "y"})])


def fetch(what: str) -> str:
    """Fetch something."""
    return what


def results(answer):
    return [ToolMessage("Found.", tool_call_id=call["id"]) for call in answer.tool_calls]


def post(mock, body):
    """The error for a body that no client would send."""
    with pytest.raises(HTTPError) as raised:
        build_opener(ProxyHandler({})).open(Request(mock.url, json.dumps(body).encode()))
    raised.value.close()
    return raised.value


@pytest.fixture(params=MOCKS)
def mock(request):
    with request.param() as started:
        yield started


def only(*kinds):
    return pytest.mark.parametrize("mock", kinds, indirect=True)


def test_a_tool_loop_is_accepted_and_only_grows(mock):
    mock.script(CALLING, Reply("In the attic.", reasoning="Now I know."))
    model = mock.client().bind_tools([fetch])
    calling = model.invoke([QUESTION])
    assert [call["args"] for call in calling.tool_calls] == [{"what": "x"}, {"what": "y"}]
    thread = [QUESTION, calling, *results(calling)]
    answer = model.invoke(thread)
    assert answer.text == "In the attic."
    model.invoke([*thread, answer, HumanMessage("Thanks.")])
    assert mock.prompts[2][: len(mock.prompts[1])] == mock.prompts[1]


def test_a_call_without_its_result_is_refused(mock):
    mock.script(CALLING)
    model = mock.client().bind_tools([fetch])
    calling = model.invoke([QUESTION])
    with pytest.raises(Exception, match=r"tool|function"):
        model.invoke([QUESTION, calling, results(calling)[0]])
    assert len(mock.refused) == 1


def test_every_scripted_error_is_raised_after_one_request(mock):
    model = mock.client()
    errors = {fault: error for fault, error in mock.faults.items() if isinstance(error, Error)}
    for fault, error in errors.items():
        mock.script(fault)
        with pytest.raises(Exception, match=error.message[:12]):
            model.invoke([QUESTION])
    assert len(mock.requests) == len(errors)


@only(OpenAIChat)
def test_a_rate_limit_says_how_long_to_wait(mock):
    mock.script(Fault.RATE_LIMIT)
    assert post(mock, {"messages": [{"role": "user", "content": "Hello."}]}).headers["Retry-After"] == "7"


def test_a_cut_off_reaches_the_client(mock):
    mock.script(Reply("In the", stop=Stop.CUT_OFF))
    metadata = str(mock.client().invoke([QUESTION]).response_metadata).lower()
    assert any(reason in metadata for reason in ("'length'", "'max_tokens'", "'max_output_tokens'"))


@only(Anthropic, Bedrock)
@pytest.mark.parametrize("changed", ["system", "tools", "message"])
def test_thinking_is_bound_to_all_before_it(mock, changed):
    mock.script(Reply("In the attic.", reasoning="Hm."))
    model = mock.client()
    answer = model.invoke([SystemMessage("Be kind."), QUESTION])
    system = SystemMessage("Be brief." if changed == "system" else "Be kind.")
    question = HumanMessage("Where?") if changed == "message" else QUESTION
    if changed == "tools":
        model = model.bind_tools([fetch])
    with pytest.raises(Exception, match="Invalid `signature`"):
        model.invoke([system, question, answer, HumanMessage("Thanks.")])
    assert model.invoke([system, question, AIMessage(answer.text), HumanMessage("Thanks.")]).text == "Done."


@only(Anthropic)
def test_a_cache_mark_is_not_signed(mock):
    mock.script(Reply("In the attic.", reasoning="Hm."))
    marked = HumanMessage([{"type": "text", "text": QUESTION.text, "cache_control": {"type": "ephemeral"}}])
    model = mock.client()
    assert model.invoke([QUESTION, model.invoke([marked]), HumanMessage("Thanks.")]).text == "Done."


@only(Gemma)
def test_a_template_wants_roles_to_alternate(mock):
    with pytest.raises(Exception, match="must alternate"):
        mock.client().invoke([SystemMessage("Be kind."), HumanMessage("A block."), QUESTION])


@only(Bedrock)
def test_bedrock_wants_roles_to_alternate(mock):
    post(mock, {"messages": [{"role": "user", "content": [{"text": "Hello."}]}] * 2})
    assert "alternate" in mock.refused[0]


@pytest.mark.parametrize(
    ("mock", "body"),
    [
        (OpenAIChat, {"messages": [{"role": "user", "content": ""}]}),
        (Ollama, {"messages": [{"role": "user"}]}),
        (Responses, {"input": [{"role": "user", "content": []}]}),
        (Anthropic, {"messages": [{"role": "user", "content": [{"type": "text", "text": " "}]}]}),
        (Bedrock, {"messages": [{"role": "user", "content": []}]}),
        (Gemini, {"contents": [{"role": "user", "parts": [{"text": ""}]}]}),
    ],
    indirect=["mock"],
)
def test_empty_content_is_refused(mock, body):
    assert post(mock, body).status == 400


@only(Gemini)
def test_gemini_wants_signatures_on_the_current_turn_only(mock):
    unsigned = AIMessage("", tool_calls=[{"id": "c", "name": "fetch", "args": {"what": "x"}}])
    thread = [QUESTION, unsigned, *results(unsigned)]
    model = mock.client()
    with pytest.raises(Exception, match="thought_signature"):
        model.invoke(thread)
    assert model.invoke([*thread, AIMessage("In the attic."), HumanMessage("Thanks.")]).text == "Done."


@only(ChainedResponses)
def test_a_chained_request_leaves_out_what_came_before_the_last_answer(mock):
    model = mock.client()
    model.invoke([HumanMessage("Changed."), model.invoke([QUESTION]), HumanMessage("Thanks.")])
    assert "Changed." not in str(mock.prompts[-1])
    assert QUESTION.text in str(mock.prompts[-1])
