"""Calls to the application's chat model: with a deadline, counted, and hidden from the application's streams."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, BaseMessage

from .._core.errors import InputError, ModelError
from .._core.process import within
from .._core.text import clean
from .embedder import describe

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

_CONFIG: "RunnableConfig" = {"tags": ["nostream", "langmem_plus"], "run_name": "langmem_plus"}
# The options of `with_structured_output` to try, in order: the model's default, and then a tool call.
_STRUCTURED_METHODS: tuple[dict[str, str], ...] = ({}, {"method": "function_calling"})
MOST_CALLS_PER_REPLY = len(_STRUCTURED_METHODS) + 1  # Plain text is the last resort.
_UNSUPPORTED_STATUSES = (400, 404, 422, 501)
_REASONING = re.compile(r"<think>.*?</think>", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*["}]')


@dataclass
class Usage:
    """A running count, which the calls that it is passed to add to."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Chat:
    """One chat model. Every failure of a call is raised as a `ModelError`."""

    def __init__(self, model: object, timeout: float) -> None:
        self._model = resolve(model)
        self._timeout = timeout
        self._methods = _STRUCTURED_METHODS  # Those before the one that last worked are dropped.
        self.name = f"model:{_name_of(self._model)}"

    def text(self, prompt: Sequence[BaseMessage], usage: Usage) -> str:
        return clean(self._call_plainly(prompt, usage).text).strip()

    def structured(self, prompt: Sequence[BaseMessage], schema: dict[str, Any], usage: Usage) -> dict[str, Any]:
        """A JSON object, by the first method that the model and its server accept. The prompt must describe it too."""
        methods = self._methods
        for index, method in enumerate(methods):
            reply = self._call_structured(prompt, schema, method, usage)
            if reply is not None:
                self._methods = methods[index:]
                return _parse(reply)
        reply = self._call_plainly(prompt, usage)
        self._methods = ()
        return _parse(reply)

    def _call_structured(
        self, prompt: Sequence[BaseMessage], schema: dict[str, Any], method: dict[str, str], usage: Usage
    ) -> AIMessage | None:
        """The reply, or None if the model or its server lacks this method."""
        try:
            bound: Any = self._model.with_structured_output(schema, include_raw=True, **method)
        except (NotImplementedError, AttributeError, TypeError, ValueError):
            return None
        try:
            return self._call(lambda: bound.invoke(prompt, _CONFIG)["raw"], prompt, usage)
        except ModelError as error:
            if _means_unsupported(error.__cause__):
                return None
            raise

    def _call_plainly(self, prompt: Sequence[BaseMessage], usage: Usage) -> AIMessage:
        return self._call(lambda: self._model.invoke(prompt, _CONFIG), prompt, usage)

    def _call(self, invoke: Callable[[], Any], prompt: Sequence[BaseMessage], usage: Usage) -> AIMessage:
        usage.calls += 1
        try:
            reply = within(self._timeout, invoke)
        except Exception as error:
            raise ModelError(f"The chat model failed: {describe(error, [prompt[-1].text])}") from error
        if not isinstance(reply, AIMessage):
            raise ModelError(f"The chat model returned a {type(reply).__name__}, not an AIMessage.")
        if reply.usage_metadata:
            usage.input_tokens += reply.usage_metadata["input_tokens"]
            usage.output_tokens += reply.usage_metadata["output_tokens"]
        return reply


def _name_of(model: object) -> str:
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    return name if isinstance(name, str) else type(model).__name__


def _means_unsupported(error: BaseException | None) -> bool:
    return isinstance(error, NotImplementedError) or getattr(error, "status_code", None) in _UNSUPPORTED_STATUSES


def _parse(reply: AIMessage) -> dict[str, Any]:
    """The reply's JSON object, wherever the model put it. A cut-off object is a failure, not a short answer."""
    if reply.tool_calls:
        return reply.tool_calls[0]["args"]
    text = _REASONING.sub("", reply.text)
    if start := _OBJECT_START.search(text):
        with suppress(ValueError, RecursionError):
            found: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
            return found
    raise ModelError("The chat model's reply held no complete JSON object. Check its limit on output tokens.")


def resolve(model: Any) -> "BaseChatModel":
    """The chat model that a `model=` argument is or names."""
    if isinstance(model, str):
        from langchain.chat_models import init_chat_model

        try:
            return init_chat_model(model)
        except Exception as error:
            raise InputError(f"Can't make the chat model {model!r}: {error}") from error
    if not hasattr(model, "invoke"):
        raise InputError(f"model= takes a LangChain chat model or 'provider:name', not a {type(model).__name__}.")
    resolved: BaseChatModel = model
    return resolved
