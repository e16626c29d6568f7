from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest
from providers.mocks import Anthropic, Bedrock, Error, Fault, Gemini, Ollama, OpenAIChat, Responses

from langmem_plus import ModelError
from langmem_plus._models.failures import FailureKind, classify, is_too_large

KINDS = {
    Fault.RATE_LIMIT: FailureKind.PASSING,
    Fault.SERVER_ERROR: FailureKind.PASSING,
    Fault.OVERLOADED: FailureKind.PASSING,
    Fault.NOT_FOUND: FailureKind.PASSING,
    Fault.WRONG_KEY: FailureKind.CREDENTIALS,
    Fault.CONTEXT_OVERFLOW: FailureKind.LASTING,
}


def failure_of(mock, model, fault):
    mock.script(fault)
    with pytest.raises(Exception, match=mock.faults[fault].message[:12]) as raised:
        model.invoke("Hello.")
    return classify(raised.value)


def http_error(status, headers=None):
    request = httpx.Request("POST", "http://127.0.0.1")
    return httpx.HTTPStatusError("No.", request=request, response=httpx.Response(status, headers=headers))


@pytest.mark.parametrize("provider", [OpenAIChat, Responses, Anthropic, Bedrock, Gemini, Ollama])
def test_each_client_s_errors_are_sorted(provider):
    with provider() as mock:
        model = mock.client()
        assert {fault: failure_of(mock, model, fault).kind for fault in KINDS} == KINDS


@pytest.mark.parametrize("provider", [OpenAIChat, Responses, Anthropic, Bedrock, Gemini])
def test_each_client_s_overflow_is_known(provider):
    with provider() as mock:
        mock.script(Fault.CONTEXT_OVERFLOW)
        with pytest.raises(Exception, match=r"long|maximum") as raised:
            mock.client().invoke("Hello.")
    assert is_too_large(raised.value)


@pytest.mark.parametrize("provider", [OpenAIChat, Anthropic, Bedrock, Gemini])
def test_each_client_s_wait_is_read(provider):
    with provider() as mock:
        assert failure_of(mock, mock.client(), Fault.RATE_LIMIT).retry_after == mock.retry_after


@pytest.mark.parametrize(
    ("cause", "kind"),
    [
        (TimeoutError(), FailureKind.PASSING),
        (httpx.ConnectError("Refused."), FailureKind.PASSING),
        (RuntimeError("Unheard of."), FailureKind.PASSING),
        (http_error(422), FailureKind.LASTING),
        (http_error(401), FailureKind.CREDENTIALS),
    ],
)
def test_an_error_is_sorted_by_its_cause(cause, kind):
    error = ModelError("It failed.")
    error.__cause__ = cause
    assert classify(error).kind is kind


@pytest.mark.parametrize("provider", [OpenAIChat, Responses])
def test_an_empty_account_is_no_rate_limit(provider):
    with provider() as mock:
        mock.script(Error(429, "You exceeded your current quota.", code="insufficient_quota"))
        with pytest.raises(Exception, match="quota") as raised:
            mock.client().invoke("Hello.")
    assert classify(raised.value).kind is FailureKind.CREDENTIALS


def test_a_wait_may_be_a_date():
    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert classify(http_error(429, {"Retry-After": in_an_hour})).retry_after == pytest.approx(3600, abs=60)


@pytest.mark.parametrize("wait", ["soon", "nan", "inf", ""])
def test_an_unreadable_wait_is_none(wait):
    assert classify(http_error(429, {"Retry-After": wait})).retry_after is None
