"""Calls to the application's chat model: with a deadline, counted, and hidden from the application's streams."""

import json
import re
from collections.abc import Callable, Sequence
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
_METHODS: tuple[dict[str, str] | None, ...] = ({}, {"method": "function_calling"}, None)  # None is plain text.


@dataclass
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Chat:
    def __init__(self, model: object, timeout: float) -> None:
        self._model = resolve(model)
        self._timeout = timeout
        self._method = 0
        name = getattr(self._model, "model_name", None) or getattr(self._model, "model", None)
        self.name = f"model:{name if isinstance(name, str) else type(self._model).__name__}"

    def text(self, prompt: Sequence[BaseMessage], usage: Usage) -> str:
        return clean(self._call(lambda: self._model.invoke(prompt, _CONFIG), prompt, usage).text).strip()

    def structured(self, prompt: Sequence[BaseMessage], schema: dict[str, Any], usage: Usage) -> dict[str, Any]:
        """A JSON object, by the first method that the model and its server accept. The prompt must describe it too."""
        for index in range(self._method, len(_METHODS) - 1):
            try:
                bound = self._model.with_structured_output(schema, include_raw=True, **(_METHODS[index] or {}))
            except (NotImplementedError, AttributeError, TypeError, ValueError):
                continue
            try:
                reply = self._call(lambda bound=bound: bound.invoke(prompt, _CONFIG)["raw"], prompt, usage)  # type: ignore[misc]
            except ModelError as error:
                refused = getattr(error.__cause__, "status_code", None) in (400, 404, 422, 501)
                if refused or isinstance(error.__cause__, NotImplementedError):
                    continue
                raise
            self._method = index
            return _parse(reply)
        reply = self._call(lambda: self._model.invoke(prompt, _CONFIG), prompt, usage)
        self._method = len(_METHODS) - 1
        return _parse(reply)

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


def _parse(reply: AIMessage) -> dict[str, Any]:
    """The reply's JSON object, wherever the model put it. A cut-off object is a failure, not a short answer."""
    if reply.tool_calls:
        return reply.tool_calls[0]["args"]
    text = re.sub(r"<think>.*?</think>", "", reply.text, flags=re.DOTALL)
    if start := re.search(r'\{\s*["}]', text):
        try:
            found: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            pass
        else:
            return found
    raise ModelError("The chat model's reply held no complete JSON object. Check its limit on output tokens.")


def resolve(model: Any) -> "BaseChatModel":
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
