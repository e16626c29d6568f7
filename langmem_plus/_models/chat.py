"""Calls to the application's chat model: with a deadline, counted, and hidden from the application's streams."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from .._core.errors import InputError, ModelError
from .._core.process import within
from .._core.text import tokens
from .embedder import describe
from .failures import FailureKind, UnusableReplyError, causes, classify, status_of
from .replies import check_whole, read_object, read_text
from .structured import Method, SignedReply, asking_by, may_refuse_method
from .wrappers import clients, with_configuration_applied

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

MOST_CALLS_PER_REPLY = len(Method)
_FALLBACK_SECONDS = 15 * 60  # After this long, the methods that a server refused are tried again.
_PROMPT_SHARE = 0.7  # The rest of the context is for the reply, and for the error in our estimate of tokens.


@dataclass
class Usage:
    """A running count, which the calls that it is passed to add to."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Answer(NamedTuple):
    value: dict[str, Any]
    author: str  # The name under which the model that answered is cited.


class _Fallback(NamedTuple):
    """The methods that are left since a server refused the better ones."""

    methods: Sequence[Method]
    until: float


class Chat:
    """One chat model. Every failure of a call is raised as a `ModelError`, which `failures.classify` can sort.

    A call's `private` texts are the users' words in its prompt. An error's message never repeats them.
    """

    def __init__(self, model: object, timeout: float) -> None:
        self._model = _configured(resolve(model))
        self.timeout = timeout
        self._fallback: _Fallback | None = None
        self._last_plain_error: int | None = None  # A hash, since the message may quote a user.
        known_sizes = [size for client in clients(self._model) if (size := client.context_tokens)]
        self._context_tokens = min(known_sizes, default=None)

    def room_beside(self, *texts: str) -> int | None:
        """How many more tokens fit a prompt that holds these texts. None if the model's context is not known."""
        if self._context_tokens is None:
            return None
        return int(self._context_tokens * _PROMPT_SHARE) - sum(map(tokens, texts))

    def text(
        self,
        prompt: Sequence[BaseMessage],
        usage: Usage,
        config: "RunnableConfig | None" = None,
        *,
        private: Sequence[str] = (),
    ) -> str:
        with _as_model_error(prompt, private):
            reply = self._call(lambda: self._model.invoke(prompt, config), usage)
            return read_text(_received(reply, usage))

    async def atext(
        self,
        prompt: Sequence[BaseMessage],
        usage: Usage,
        config: "RunnableConfig | None" = None,
        *,
        private: Sequence[str] = (),
    ) -> str:
        with _as_model_error(prompt, private):
            reply = await self._acall(prompt, usage, config)
            return read_text(_received(reply, usage))

    def structured(
        self,
        prompt: Sequence[BaseMessage],
        schema: dict[str, Any],
        usage: Usage,
        config: "RunnableConfig | None" = None,
        *,
        private: Sequence[str] = (),
    ) -> Answer:
        """A JSON object, by the best method that the model and its server accept. The prompt must describe it too."""
        with _as_model_error(prompt, private):
            reply = self._call_by_best_method(prompt, schema, usage, config)
            return Answer(value=read_object(_received(reply.message, usage)), author=f"model:{reply.model_name}")

    def _call_by_best_method(
        self, prompt: Sequence[BaseMessage], schema: dict[str, Any], usage: Usage, config: "RunnableConfig | None"
    ) -> SignedReply:
        methods = self._methods()
        was_refused = False
        for index, method in enumerate(methods):
            runnable = asking_by(method, self._model, schema)
            if runnable is None:
                continue
            try:
                reply: SignedReply = self._call(partial(runnable.invoke, prompt, config), usage)
            except Exception as error:
                if not self._is_worth_another_method(method, error):
                    raise
                was_refused = True
                continue
            if was_refused:  # Only this success shows that the fault was the method's, and not the prompt's.
                self._fallback = _Fallback(methods=methods[index:], until=time.monotonic() + _FALLBACK_SECONDS)
            return reply
        raise AssertionError("Plain text, the last method, either answers or raises.")

    def _methods(self) -> Sequence[Method]:
        fallback = self._fallback
        if fallback and time.monotonic() < fallback.until:
            return fallback.methods
        return list(Method)

    def _is_worth_another_method(self, method: Method, error: Exception) -> bool:
        fingerprint = hash(str(error))
        if method is Method.PLAIN_TEXT:
            self._last_plain_error = fingerprint
            return False
        # An error that plain text has met too is not about the method.
        return fingerprint != self._last_plain_error and may_refuse_method(error)

    def _call(self, invoke: Callable[[], Any], usage: Usage) -> Any:
        usage.calls += 1
        return within(self.timeout, invoke)

    async def _acall(self, prompt: Sequence[BaseMessage], usage: Usage, config: "RunnableConfig | None") -> object:
        usage.calls += 1
        if hasattr(self._model, "ainvoke"):
            call = self._model.ainvoke(prompt, config)
        else:
            call = asyncio.to_thread(self._model.invoke, prompt, config)
        # An empty context keeps the call out of the running graph's streams.
        task = asyncio.create_task(call, context=Context())
        try:
            done, _ = await asyncio.wait([task], timeout=self.timeout)
        finally:
            task.cancel()
        if not done:
            raise TimeoutError(f"no answer within {self.timeout:g} s")
        return task.result()


def _received(reply: object, usage: Usage) -> AIMessage:
    """Count a reply's tokens, and check that it is whole."""
    if not isinstance(reply, AIMessage):
        raise UnusableReplyError(f"The chat model returned a {type(reply).__name__}, not an AIMessage.")
    if reply.usage_metadata:
        usage.input_tokens += reply.usage_metadata["input_tokens"]
        usage.output_tokens += reply.usage_metadata["output_tokens"]
    check_whole(reply)
    return reply


@contextmanager
def _as_model_error(prompt: Sequence[BaseMessage], private: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(_explain(error, [prompt[-1].text, *private])) from error


def _explain(error: Exception, sent: Sequence[str]) -> str:
    *_, root = causes(error)
    cause = describe(error, sent)
    if status := status_of(error) or status_of(root):
        cause += f" (HTTP {status})"
    elif root is not error:
        cause += f" (from {describe(root, sent)})"
    if classify(error).kind is FailureKind.CREDENTIALS:
        return f"The chat model's credentials were refused. Check its API key and its account's access: {cause}"
    return f"The chat model failed: {cause}"


def _configured(model: object) -> Any:
    try:
        return with_configuration_applied(model)
    except Exception as error:
        raise InputError(f"Can't make the configurable chat model. Give it a default model: {error}") from error


def resolve(model: Any) -> "BaseChatModel":
    """The chat model that a `model=` argument is or names."""
    if isinstance(model, str):
        from langchain.chat_models import init_chat_model

        try:
            return init_chat_model(model)
        except Exception as error:
            raise InputError(f"Can't make the chat model {model!r}: {error}") from error
    if isinstance(model, type):
        raise InputError(f"model= takes a chat model, not its class. Pass {model.__name__}(...).")
    if not hasattr(model, "invoke"):
        raise InputError(f"model= takes a LangChain chat model or 'provider:name', not a {type(model).__name__}.")
    resolved: BaseChatModel = model
    return resolved
