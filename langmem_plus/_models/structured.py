"""The ways of asking a chat model for JSON, and how a server says that it lacks one."""

import re
from enum import Enum
from functools import partial
from http import HTTPStatus
from operator import itemgetter
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableLambda, RunnableSequence

from .failures import FailureKind, causes, class_names, classify, is_refusal, is_too_large, status_of
from .wrappers import Client, clients, replace_clients

_INVALID_REQUEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
# Gateways and local servers refuse a method with these too, but mostly they mean an outage.
_USUALLY_PASSING = (HTTPStatus.NOT_FOUND, HTTPStatus.INTERNAL_SERVER_ERROR)
_CLIENT_SIDE_ERRORS = {"TypeError", "ValueError", "ParamValidationError"}
_METHOD_PARAMETER = re.compile(r"\btool|schema|response_?format|output_?config", re.IGNORECASE)


class Method(Enum):
    """From best to worst. The values are LangChain's names."""

    JSON_SCHEMA = "json_schema"
    TOOL_CALL = "function_calling"
    PLAIN_TEXT = "plain text"


class SignedReply(NamedTuple):
    """A reply, and the name of the client that gave it, which may be a fallback."""

    message: object
    model_name: str


def asking_by(method: Method, model: Any, schema: dict[str, Any]) -> Any | None:
    """A runnable from a prompt to a `SignedReply`, or None if the model's usual client lacks this method."""
    if _request(method, next(clients(model)).model, schema) is None:
        return None

    def signed_request(client: Client) -> Any:
        # A fallback that lacks the method is asked in plain text.
        request = _request(method, client.model, schema) or _plain_request(client.model)
        return request | RunnableLambda(partial(SignedReply, model_name=client.name))

    return replace_clients(model, signed_request)


def may_refuse_method(error: BaseException) -> bool:
    """Whether another method may succeed where this error was raised."""
    if is_refusal(error) or is_too_large(error) or classify(error).kind is FailureKind.CREDENTIALS:
        return False
    return any(map(_may_refuse_method, causes(error)))


def _may_refuse_method(error: BaseException) -> bool:
    status = status_of(error)
    if isinstance(error, NotImplementedError) or status in (*_INVALID_REQUEST, HTTPStatus.NOT_IMPLEMENTED):
        return True
    if status in _USUALLY_PASSING or _CLIENT_SIDE_ERRORS.intersection(class_names(error)):
        return bool(_METHOD_PARAMETER.search(str(error)))
    return False


def _request(method: Method, model: Any, schema: dict[str, Any]) -> Any | None:
    """A runnable from a prompt to the client's unparsed reply, or None if the client lacks this method."""
    if method is Method.PLAIN_TEXT:
        return _plain_request(model)
    if method is Method.JSON_SCHEMA and _only_calls_tools(model):
        return None
    options: dict[str, Any] = {"method": method.value}
    if method is Method.JSON_SCHEMA and "BaseChatOpenAI" in class_names(model):
        options["strict"] = True  # Without it, OpenAI takes the schema as a hint.
    try:
        chain = model.with_structured_output(schema, **options)
        # The later steps are left out: they raise on a reply in text, and repair one that was cut off.
        if isinstance(chain, RunnableSequence) and isinstance(next(clients(chain.first)).model, BaseChatModel):
            return chain.first
        return model.with_structured_output(schema, include_raw=True, **options) | itemgetter("raw")
    except (NotImplementedError, AttributeError, TypeError, ValueError, Warning):  # Warnings may be set to raise.
        return None


def _plain_request(model: Any) -> Any:
    return model if hasattr(model, "pipe") else RunnableLambda(model.invoke)  # Anything with `invoke` is accepted.


def _only_calls_tools(model: Any) -> bool:
    """LangChain's own implementation makes a tool call, whichever method is asked for."""
    return getattr(type(model), "with_structured_output", None) is BaseChatModel.with_structured_output
