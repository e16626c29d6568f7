import asyncio
import json

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.messages import HumanMessage
from langchain_core.runnables import ConfigurableField
from langchain_openai import AzureChatOpenAI
from providers.mocks import Anthropic, Bedrock, Call, Error, Fault, Gemini, Ollama, OpenAIChat, Reply, Responses, Stop

from langmem_plus import InputError, ModelError
from langmem_plus._extraction.schema import ProposedFact, reply_schema
from langmem_plus._models import chat as chat_module
from langmem_plus._models.chat import Chat, Usage
from langmem_plus._models.failures import FailureKind, classify
from langmem_plus.testing import ScriptedModel

PROMPT = [HumanMessage("Answer in JSON.")]
SCHEMA = reply_schema(ProposedFact)
ANSWER = {"facts": [], "summary": "A chat."}
WRITTEN = json.dumps(ANSWER)
DRAFT = json.dumps({"facts": [], "summary": "A draft."})
UNSUPPORTED = Error(400, "This model does not support that.")


@pytest.fixture(params=[OpenAIChat, Responses, Anthropic, Bedrock, Gemini, Ollama])
def mock(request):
    with request.param() as started:
        started.answer = lambda body: Reply(WRITTEN)
        yield started


def only(*providers):
    return pytest.mark.parametrize("mock", providers, indirect=True)


def chat_with(model):
    return Chat(model, timeout=30)


def ask(chat):
    return chat.structured(PROMPT, SCHEMA, Usage())


def failure(call, *args, **options):
    with pytest.raises(ModelError) as raised:
        call(*args, **options)
    return raised.value


def methods(mock):
    def method(body):
        if body.get("tools") or "toolConfig" in body:
            return "tool"
        return "schema" if "importance" in json.dumps(body) else "text"

    return [method(body) for body in mock.requests]


def test_a_schema_is_tried_first(mock):
    assert ask(chat_with(mock.client())).value == ANSWER
    assert methods(mock) == ["schema"]


@only(OpenAIChat)
def test_openai_s_schema_is_strict(mock):
    ask(chat_with(mock.client()))
    assert mock.requests[0]["response_format"]["json_schema"]["strict"] is True


@pytest.mark.filterwarnings("ignore:.*forced tool calling")
@pytest.mark.parametrize("reply", [Reply(calls=[Call("memory_update", ANSWER)]), Reply(WRITTEN)], ids=["call", "text"])
def test_a_tool_is_tried_next_and_text_will_do_for_it(mock, reply):
    mock.script(UNSUPPORTED, reply)
    assert ask(chat_with(mock.client())).value == ANSWER
    assert methods(mock) == ["schema", "tool"]


@pytest.mark.filterwarnings("ignore:.*forced tool calling")
def test_plain_text_is_the_last_resort_and_is_remembered(mock):
    mock.script(UNSUPPORTED, UNSUPPORTED)
    chat = chat_with(mock.client())
    ask(chat)
    ask(chat)
    assert methods(mock) == ["schema", "tool", "text", "text"]


@only(OpenAIChat)
def test_the_better_method_is_tried_again_later(mock, monkeypatch):
    monkeypatch.setattr(chat_module, "_FALLBACK_SECONDS", 0)
    mock.script(Error(404, "No endpoints support response_format."))
    chat = chat_with(mock.client())
    ask(chat)
    ask(chat)
    assert methods(mock) == ["schema", "tool", "schema"]


def test_a_passing_error_changes_no_method(mock):
    mock.script(Fault.NOT_FOUND, Fault.SERVER_ERROR)
    chat = chat_with(mock.client())
    failure(ask, chat)
    failure(ask, chat)
    ask(chat)
    assert methods(mock) == ["schema"] * 3


@only(OpenAIChat)
def test_an_error_that_every_method_meets_costs_one_call_from_then_on(mock):
    mock.answer = lambda body: Error(400, "Blocked.")
    chat = chat_with(mock.client())
    failure(ask, chat)
    failure(ask, chat)
    assert methods(mock) == ["schema", "tool", "text", "schema"]


def test_a_cut_off_reply_is_no_answer(mock):
    mock.answer = lambda body: Reply(WRITTEN, stop=Stop.CUT_OFF)
    chat = chat_with(mock.client())
    assert classify(failure(ask, chat)).kind is FailureKind.LASTING
    assert "cut off" in str(failure(chat.text, PROMPT, Usage()))
    assert len(mock.requests) == 2


@only(OpenAIChat, Responses, Anthropic, Bedrock, Gemini)
@pytest.mark.parametrize("stop", [Stop.REFUSED, Stop.FILTERED])
def test_a_refusal_lasts_and_costs_one_call(mock, stop):
    mock.script(Reply(WRITTEN, stop=stop))
    assert classify(failure(ask, chat_with(mock.client()))).kind is FailureKind.LASTING
    assert len(mock.requests) == 1


def test_a_wrong_key_is_said_plainly_with_its_cause(mock):
    mock.script(Fault.WRONG_KEY)
    error = failure(ask, chat_with(mock.client()))
    assert "Check its API key" in str(error)
    assert type(error.__cause__).__name__ in str(error)
    assert len(mock.requests) == 1


def test_an_error_does_not_repeat_a_user():
    chat = chat_with(ScriptedModel(RuntimeError("Can't read 'I am ill'.")))
    error = failure(chat.text, [HumanMessage("user: I am ill")], Usage(), private=["I am ill"])
    assert "I am ill" not in str(error)


def configurable(mock):
    model = init_chat_model("openai:other", configurable_fields=["model"], base_url=mock.url, api_key="none")
    return model.with_retry().with_config(configurable={"model": "openai:mock"})


def with_a_field(mock):
    model = mock.client(model="other").configurable_fields(model_name=ConfigurableField("name"))
    return model.with_config(configurable={"name": "mock"})


@only(OpenAIChat)
@pytest.mark.parametrize(
    "wrapped",
    [
        lambda mock: mock.client().with_retry(),
        lambda mock: mock.client().with_retry().with_fallbacks([mock.client(model="other")]),
        lambda mock: mock.client(model="other").bind(model="mock").with_retry(),
        lambda mock: mock.client().bind_tools([{"name": "fetch", "parameters": {"type": "object"}}]),
        lambda mock: AzureChatOpenAI(azure_endpoint=mock.url, azure_deployment="mock", api_key="none", api_version="1"),
        configurable,
        with_a_field,
    ],
)
def test_a_wrapped_model_gets_a_schema_and_its_own_name(mock, wrapped):
    assert ask(chat_with(wrapped(mock))) == (ANSWER, "model:mock")
    assert methods(mock) == ["schema"]
    assert mock.requests[0]["model"] != "other"


@only(OpenAIChat)
def test_wrappers_still_do_their_work(mock):
    mock.script(Fault.SERVER_ERROR, Fault.SERVER_ERROR)
    retrying = mock.client().with_retry(stop_after_attempt=2, wait_exponential_jitter=False)
    model = retrying.with_fallbacks([mock.client(model="spare").bind(seed=4)])
    assert ask(chat_with(model)).author == "model:spare"
    assert [body.get("seed") for body in mock.requests] == [None, None, 4]


def test_a_configurable_model_needs_a_default():
    with pytest.raises(InputError, match="default model"):
        chat_with(init_chat_model())


@pytest.mark.parametrize("reasoning", [f"<think>{DRAFT}</think>", f"{DRAFT}</think>", f"<thinking>{DRAFT}</thinking>"])
def test_reasoning_is_left_out(reasoning):
    chat = chat_with(ScriptedModel(f"{reasoning}\n{WRITTEN}"))
    assert ask(chat).value == ANSWER
    assert chat.text(PROMPT, Usage()) == WRITTEN


def test_reasoning_that_never_ends_is_no_answer():
    chat = chat_with(ScriptedModel(f"<think>{DRAFT}"))
    assert classify(failure(ask, chat)).kind is FailureKind.UNUSABLE_REPLY
    assert "no answer" in str(failure(chat.text, PROMPT, Usage()))


def test_a_tag_quoted_in_the_answer_is_kept():
    quoting = {"facts": [{"quote": "I strip </think> tags"}]}
    assert ask(chat_with(ScriptedModel(json.dumps(quoting)))).value == quoting


def test_an_awaited_call_has_the_deadline():
    class Silent(ScriptedModel):
        async def _agenerate(self, *args, **options):
            await asyncio.Event().wait()

    error = failure(asyncio.run, Chat(Silent(), timeout=0.01).atext(PROMPT, Usage()))
    assert isinstance(error.__cause__, TimeoutError)
