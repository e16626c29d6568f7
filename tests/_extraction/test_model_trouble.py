import json

import pytest
from helpers import extracting, extraction, say, texts, values
from langchain_core.exceptions import ContextOverflowError
from providers.mocks import Anthropic, Bedrock, Fault, Gemini, Ollama, OpenAIChat, Reply, Responses

from langmem_plus import JobError, Policy
from langmem_plus._core.text import tokens
from langmem_plus.testing import ScriptedModel

FILLER = [f"Note number {n} is about the garden." for n in range(8)]
FILTERED = "I live in Oslo. My plan for the forbidden thing is ready."


def shown(prompt):
    return [message["text"] for message in json.loads(prompt)["messages"]]


def reasons(scope):
    return sorted(event.reason for event in scope.events() if event.action == "refused")


@pytest.mark.parametrize("provider", [OpenAIChat, Responses, Anthropic, Bedrock, Gemini])
@pytest.mark.filterwarnings("ignore:.*forced tool calling")
def test_a_filtered_message_goes_to_the_rules_and_the_model_reads_the_rest(make, provider):
    read = []

    def answer(body):
        if "forbidden" in json.dumps(body):
            return Fault.CONTENT_FILTER
        read.extend(note for note in FILLER if note in json.dumps(body))
        return Reply(extraction())

    with provider() as mock:
        mock.answer = answer
        memory = make(model=mock.client(), worker=False)
        ada = memory.scope("ada")
        say(ada, *FILLER[:3], FILTERED, *FILLER[3:])
        memory.flush()
    assert read == FILLER
    assert values(ada) == ["Oslo"]
    assert ada.stats().pending_jobs == 0
    assert len(mock.requests) <= 8
    served, split = reasons(ada)
    assert served.startswith("the built-in extractor served. The chat model")
    assert "split" in split


def test_after_an_overflow_batches_stay_smaller(make):
    def reply(request):
        if len(shown(request[-1].text)) > 4:
            raise ContextOverflowError("Too long.")
        return extraction()

    model = ScriptedModel(reply)
    memory = make(model=model, worker=False)
    say(memory.scope("ada"), *FILLER)
    memory.flush()
    assert [len(shown(request[-1].text)) for request in model.requests] == [8, 4, 4]
    assert "overflowed" in reasons(memory.scope("ada"))[0]


def test_a_model_that_takes_nothing_costs_no_more_than_the_cap(make):
    model = ScriptedModel(ContextOverflowError("Too long."))
    memory = make(model=model, worker=False, policy=Policy(max_calls_per_job=5))
    say(memory.scope("ada"), *FILLER * 4, "I live in Oslo.")
    memory.flush()
    assert len(model.requests) == 5
    assert values(memory.scope("ada")) == ["Oslo"]


def test_an_unusable_reply_goes_to_the_rules_on_the_last_attempt(make):
    memory = make(model=ScriptedModel("Sure!"), worker=False, policy=Policy(max_attempts=1))
    say(memory.scope("ada"), "I live in Oslo.")
    memory.flush()
    assert values(memory.scope("ada")) == ["Oslo"]
    assert "no complete JSON" in reasons(memory.scope("ada"))[0]


def test_an_outage_never_goes_to_the_rules(make):
    memory = make(model=ScriptedModel(ConnectionError("Down.")), worker=False, policy=Policy(max_attempts=1))
    say(memory.scope("ada"), "I live in Oslo.")
    with pytest.raises(JobError, match="ConnectionError"):
        memory.flush()
    assert values(memory.scope("ada")) == []


def test_reasoning_is_no_part_of_a_summary(make):
    memory = make(model=extracting(summary="<think>Hm.</think>A chat."), worker=False)
    say(memory.scope("ada"), "Hello.")
    memory.flush()
    assert texts(memory.scope("ada").summaries()) == ["A chat."]


@pytest.mark.parametrize(("num_ctx", "context"), [(None, 4096), (2048, 2048)])
def test_prompts_fit_ollama_s_context(make, num_ctx, context):
    said = [f"Part {n}. " + "The hedge needs cutting. " * 25 for n in range(20)]
    with Ollama() as mock:
        mock.answer = lambda body: Reply(extraction())
        memory = make(model=mock.client(num_ctx=num_ctx), worker=False, policy=Policy(max_calls_per_job=50))
        ada = memory.scope("ada")
        for n in range(20):
            ada.remember(f"Shed {n} holds " + "rakes and spades, " * 10, attribute=f"shed_{n}")
        say(ada, *said, "庭の生垣を切る。" * 1500)
        memory.flush()
    prompts = [[message["content"] for message in body["messages"]] for body in mock.requests]
    assert max(sum(map(tokens, prompt)) for prompt in prompts) < context * 0.75
    assert [text.strip() for prompt in prompts for text in shown(prompt[-1])][:-1] == [text.strip() for text in said]


def test_a_context_too_small_for_the_instructions_is_reported(make):
    model = ScriptedModel(profile={"max_input_tokens": 1000})
    memory = make(model=model, worker=False)
    say(memory.scope("ada"), "I live in Oslo.")
    memory.flush()
    assert model.requests == []
    assert "context is too small" in reasons(memory.scope("ada"))[0]
