import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langmem_plus._core.text import tokens
from langmem_plus.testing import ScriptedModel

EVICTED = [HumanMessage("I need a pond liner of 4 by 6 metres.")]


@pytest.fixture
def summaries(make):
    return lambda model: make(model=model, worker=False)._use_cases.running_summaries


@pytest.fixture(params=["sync", "async"])
def summarise(request, summaries):
    def call(model, evicted=EVICTED):
        if request.param == "sync":
            return summaries(model).summarise(None, "", evicted, 400)
        return asyncio.run(summaries(model).asummarise(None, "", evicted, 400))

    return call


def test_reasoning_does_not_push_the_summary_out(summarise):
    assert summarise(ScriptedModel("Let me see. " * 100 + "</think>A pond.")) == "A pond."


@pytest.mark.parametrize(
    "reply", [AIMessage("The us", response_metadata={"stop_reason": "max_tokens"}), "<think>Hm", ConnectionError()]
)
def test_sentences_are_picked_where_the_model_gives_no_whole_summary(summarise, reply):
    assert "4 by 6" in summarise(ScriptedModel(reply))


def test_a_long_message_is_read_in_parts_that_fit_the_context(summarise):
    model = ScriptedModel("A pond.", profile={"max_input_tokens": 1000})
    summarise(model, [*EVICTED, HumanMessage("池" * 5000)])
    assert max(sum(tokens(message.text) for message in request) for request in model.requests) <= 750
    assert sum(request[-1].text.count("池") for request in model.requests) == 5000


def test_more_summaries_can_wait_than_the_pool_has_threads(summaries):
    waiting = 40
    all_asked = asyncio.Barrier(waiting)

    class Patient(ScriptedModel):
        async def _agenerate(self, messages, *args, **options):
            await all_asked.wait()
            return self._generate(messages)

    async def summarise_all(running):
        return await asyncio.gather(*(running.asummarise(None, "", EVICTED, 400) for _ in range(waiting)))

    assert asyncio.run(summarise_all(summaries(Patient("A pond.")))) == ["A pond."] * waiting
