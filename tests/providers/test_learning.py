"""A memory learns a fact through each real client, bare or wrapped."""

import json

import pytest
from helpers import extraction, say, values
from providers.mocks import Anthropic, Bedrock, Fault, Gemini, Ollama, OpenAIChat, Reply, Responses

# The built-in extractor finds nothing in this, so the fact can only be the model's.
SAID = "Ich wohne seit Jahren in Oslo."
FOUND = extraction({"quote": SAID, "attribute": "city", "value": "Oslo"})


def bare(client):
    return client


def wrapped(client):
    return client.with_config(tags=["extraction"]).with_retry()


def with_tools(client):
    return client.bind_tools([{"name": "fetch", "description": "Fetch.", "parameters": {"type": "object"}}])


def learn(make, model):
    memory = make(model=model, worker=False)
    ada = memory.scope("ada")
    say(ada, SAID)
    memory.flush()
    return values(ada)


def has_the_schema(body):
    """The prompt describes the reply too, so only the rest of the body counts."""
    prompt_keys = ("messages", "input", "contents", "system", "systemInstruction")
    return "importance" in json.dumps({key: value for key, value in body.items() if key not in prompt_keys})


@pytest.fixture(params=[OpenAIChat, Responses, Anthropic, Bedrock, Gemini, Ollama])
def mock(request):
    with request.param() as started:
        started.answer = lambda body: Reply(FOUND, reasoning="They name a city.")
        yield started


@pytest.mark.parametrize("wrap", [bare, wrapped, with_tools])
def test_one_request_with_a_schema_gives_the_fact(make, mock, wrap):
    assert learn(make, wrap(mock.client())) == ["Oslo"]
    [body] = mock.requests
    assert has_the_schema(body)
    assert "fetch" not in json.dumps(body)


def test_another_provider_s_fallback_gets_a_schema_too(make, mock):
    with OpenAIChat() as down:
        down.answer = lambda body: Fault.OVERLOADED
        assert learn(make, down.client().with_fallbacks([mock.client()])) == ["Oslo"]
    [body] = mock.requests
    assert has_the_schema(body)
