"""Sorting the errors of chat models and embedders by what is worth doing about them.

Errors are known by the names of their classes, so that no client is imported, and any version of LangChain will do.
"""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum
from http import HTTPStatus
from typing import NamedTuple

from .._core.errors import ModelError


class FailureKind(Enum):
    PASSING = "passing"  # A rate limit, an outage, a timeout, or anything unknown: the same call may work later.
    LASTING = "lasting"  # A refusal, a filter, an overflow, a cut-off reply: the same input will fail again.
    CREDENTIALS = "credentials"  # No call will work until someone mends the key or the account.
    UNUSABLE_REPLY = "unusable reply"  # The model answered, but not in the form asked for.


class Failure(NamedTuple):
    kind: FailureKind
    retry_after: float | None = None  # The seconds that the provider asked us to wait.


class UnusableReplyError(ModelError):
    """The model answered, but not in the form asked for."""


class CutOffReplyError(ModelError):
    """The reply reached the limit on output tokens, or the end of the context."""


class RefusedReplyError(ModelError):
    """The model refused, or a filter withheld its reply."""


_TOO_LARGE_CLASSES = {CutOffReplyError.__name__, "ContextOverflowError", "LengthFinishReasonError"}
_REFUSAL_CLASSES = {
    RefusedReplyError.__name__,
    "ModelRefusalError",
    "OpenAIRefusalError",
    "ContentFilterFinishReasonError",
}
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")  # On Azure's and OpenAI's 400s.
_OVERFLOW_CODE = "context_length_exceeded"  # LangChain looks for it in the message, where OpenAI's SDK may not put it.
_KIND_BY_CLASS = {
    UnusableReplyError.__name__: FailureKind.UNUSABLE_REPLY,
    **dict.fromkeys(_TOO_LARGE_CLASSES | _REFUSAL_CLASSES, FailureKind.LASTING),
    # LangChain's
    "ModelAuthenticationError": FailureKind.CREDENTIALS,
    "ModelPermissionDeniedError": FailureKind.CREDENTIALS,
    "ModelNotFoundError": FailureKind.PASSING,  # It says nothing of the input, and gateways give it while deploying.
    "ModelInvalidRequestError": FailureKind.LASTING,
    "OutputParserException": FailureKind.UNUSABLE_REPLY,
    # botocore's and Google's
    "NoCredentialsError": FailureKind.CREDENTIALS,
    "PartialCredentialsError": FailureKind.CREDENTIALS,
    "DefaultCredentialsError": FailureKind.CREDENTIALS,
}
_KIND_BY_STATUS: dict[int | None, FailureKind] = {
    HTTPStatus.BAD_REQUEST: FailureKind.LASTING,
    HTTPStatus.UNAUTHORIZED: FailureKind.CREDENTIALS,
    HTTPStatus.PAYMENT_REQUIRED: FailureKind.CREDENTIALS,
    HTTPStatus.FORBIDDEN: FailureKind.CREDENTIALS,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: FailureKind.LASTING,
    HTTPStatus.UNPROCESSABLE_ENTITY: FailureKind.LASTING,
}
# Google answers a wrong key, and Anthropic an empty account, with a plain 400. Only the message tells them apart.
_ACCOUNT_TROUBLE = ("API_KEY_INVALID", "API key not valid", "credit balance is too low")
_EMPTY_ACCOUNT_CODE = "insufficient_quota"  # OpenAI sends it with a 429, though no wait will mend it.
_MILLISECONDS_PER_SECOND = 1000


def classify(error: BaseException) -> Failure:
    """What kind of failure this is, by the outermost of the error and its causes that tells."""
    chain = list(causes(error))
    kind = next(filter(None, map(_kind_of, chain)), FailureKind.PASSING)
    if kind is not FailureKind.UNUSABLE_REPLY and any(map(_is_account_trouble, chain)):
        kind = FailureKind.CREDENTIALS
    waits = (wait for wait in map(_retry_after, chain) if wait is not None)
    return Failure(kind=kind, retry_after=next(waits, None))


def is_too_large(error: BaseException) -> bool:
    """Whether the prompt, or the reply that it calls for, is more than the model can take."""
    return any(map(_is_too_large, causes(error)))


def is_refusal(error: BaseException) -> bool:
    """Whether the model or a filter objected to what the prompt says."""
    return any(
        _REFUSAL_CLASSES.intersection(class_names(cause)) or getattr(cause, "code", None) in _FILTER_CODES
        for cause in causes(error)
    )


def outline(error: BaseException) -> str:
    """The failure in words that are fit to be stored: none of them is the provider's, which might quote a user."""
    cause = error.__cause__
    if cause is None:
        return str(error) if isinstance(error, ModelError) else type(error).__name__
    status = next(filter(None, map(status_of, causes(cause))), None)
    detail = f"{type(cause).__name__}, HTTP {status}" if status else type(cause).__name__
    if is_too_large(error):
        return f"The prompt overflowed the chat model's context, or the reply was cut off ({detail})."
    if is_refusal(error):
        return f"The chat model refused, or a filter stopped the call ({detail})."
    return f"The chat model's call failed ({detail})."


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and then each that it was raised from."""
    seen: set[int] = set()
    current: BaseException | None = error
    while current is not None and id(current) not in seen:
        seen.add(id(current))
        yield current
        current = current.__cause__


def class_names(value: object) -> list[str]:
    """The names of the value's class and of its bases."""
    return [base.__name__ for base in type(value).__mro__]


def status_of(error: BaseException) -> int | None:
    """The HTTP status, wherever the client keeps it."""
    response = getattr(error, "response", None)
    candidates = (
        getattr(error, "status_code", None),  # OpenAI, Anthropic, Ollama
        getattr(response, "status_code", None),  # httpx and requests, and so Mistral
        _aws_metadata(error).get("HTTPStatusCode"),
        getattr(error, "code", None),  # Google, urllib
    )
    return next((status for status in candidates if isinstance(status, int) and status >= HTTPStatus.OK), None)


def _kind_of(error: BaseException) -> FailureKind | None:
    if getattr(error, "is_retryable", False) or isinstance(error, TimeoutError | ConnectionError):
        return FailureKind.PASSING
    for name in class_names(error):
        if name in _KIND_BY_CLASS:
            return _KIND_BY_CLASS[name]
    status = status_of(error)
    if status is None:
        return None
    return _KIND_BY_STATUS.get(status, FailureKind.PASSING)


def _is_too_large(error: BaseException) -> bool:
    if _TOO_LARGE_CLASSES.intersection(class_names(error)):
        return True
    return status_of(error) == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or getattr(error, "code", None) == _OVERFLOW_CODE


def _is_account_trouble(error: BaseException) -> bool:
    if getattr(error, "code", None) == _EMPTY_ACCOUNT_CODE:
        return True
    return status_of(error) == HTTPStatus.BAD_REQUEST and any(sign in str(error) for sign in _ACCOUNT_TROUBLE)


def _aws_metadata(error: BaseException) -> Mapping[str, object]:
    response = getattr(error, "response", None)
    metadata = response.get("ResponseMetadata") if isinstance(response, Mapping) else None
    return metadata if isinstance(metadata, Mapping) else {}


def _headers(error: BaseException) -> dict[str, str]:
    response = getattr(error, "response", None)
    headers = getattr(response, "headers", None) or _aws_metadata(error).get("HTTPHeaders")
    if not isinstance(headers, Mapping):
        return {}
    return {str(name).lower(): str(value) for name, value in headers.items()}


def _retry_after(error: BaseException) -> float | None:
    headers = _headers(error)
    milliseconds = _number(headers.get("retry-after-ms", ""))  # OpenAI's and Azure's finer form.
    if milliseconds is not None:
        return milliseconds / _MILLISECONDS_PER_SECOND
    value = headers.get("retry-after") or _google_retry_delay(error)
    seconds = _number(value)
    return _seconds_until(value) if seconds is None else seconds


def _google_retry_delay(error: BaseException) -> str:
    """Google gives it in the body, as in "7s"."""
    match getattr(error, "details", None):
        case {"error": {"details": [*details]}}:
            delays = (detail.get("retryDelay") for detail in details if isinstance(detail, Mapping))
            return str(next(filter(None, delays), "")).removesuffix("s")
        case _:
            return ""


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return max(number, 0.0) if math.isfinite(number) else None


def _seconds_until(http_date: str) -> float | None:
    try:
        then = parsedate_to_datetime(http_date)
    except (ValueError, OverflowError):
        return None
    then = then.replace(tzinfo=then.tzinfo or UTC)
    return max((then - datetime.now(UTC)).total_seconds(), 0.0)
