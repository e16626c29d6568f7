"""The whole loop around a chat model, or a chain that takes messages."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, SystemMessage, message_chunk_to_message
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableGenerator, RunnableLambda

from .._core.errors import InputError
from .._core.process import memory_pool
from .._core.rows import record_id
from .._loop.capture.messages import as_message
from .middleware import LangMemPlusMiddleware, Prepared
from .window.pending import acomplete, complete

_ANSWER_KEYS = ("answer", "output", "raw")


class WithMemory(RunnableLambda[Any, Any]):
    """Each call recalls, and returns the chain that calls the runnable and captures its answer. LangChain runs that."""

    def __init__(self, runnable: Runnable[Any, Any], middleware: LangMemPlusMiddleware, messages_key: str) -> None:
        if not isinstance(runnable, Runnable):
            raise InputError(f"wrap() takes a chat model or another Runnable, not a {type(runnable).__name__}.")
        self._runnable = runnable
        self._middleware = middleware
        self._messages_key = messages_key
        super().__init__(self._recall, afunc=self._arecall, name="with_memory")

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> "WithMemory":
        """The same loop around the wrapped chat model with these tools, for frameworks that bind their own."""
        bound = self._runnable.bind_tools(tools, **options)  # type: ignore[attr-defined]
        return WithMemory(bound, self._middleware, self._messages_key)

    def _recall(self, given: Any) -> Runnable[Any, Any]:
        return self._chain(given, complete(self._middleware.before(self._request(given))))

    async def _arecall(self, given: Any) -> Runnable[Any, Any]:
        prepared = await acomplete(await memory_pool.run(self._middleware.before, self._request(given)))
        return self._chain(given, prepared)

    def _request(self, given: Any) -> ModelRequest[Any]:
        messages: list[Any] = self._messages_in(given)
        system = messages.pop(0) if messages and isinstance(messages[0], SystemMessage) else None
        model: Any = self._runnable
        return ModelRequest(model=model, messages=messages, system_message=system, state={"messages": messages})

    def _messages_in(self, given: Any) -> list[BaseMessage]:
        if isinstance(given, PromptValue):
            return given.to_messages()
        if isinstance(given, Mapping):
            if self._messages_key not in given:
                raise InputError(
                    f"The input has no key {self._messages_key!r}. Name the one that holds the messages with "
                    "messages_key=, or wrap the chain's model instead: prompt | memory.wrap(model)."
                )
            given = given[self._messages_key]
        listed = given if isinstance(given, list) else [given]
        return [as_message(item, index) for index, item in enumerate(listed)]

    def _chain(self, given: Any, prepared: Prepared) -> Runnable[Any, Any]:
        request = prepared.request
        sent: list[AnyMessage] = (
            [request.system_message, *request.messages] if request.system_message else request.messages
        )
        with_recalled = {**given, self._messages_key: sent} if isinstance(given, Mapping) else sent

        def capture(chunks: list[Any]) -> None:
            if chunks:
                self._middleware.after(prepared, ModelResponse(result=[_answer_in(chunks)]))

        def pass_on(outputs: Iterator[Any]) -> Iterator[Any]:
            chunks = []
            for chunk in outputs:
                chunks.append(chunk)
                yield chunk
            capture(chunks)

        async def apass_on(outputs: AsyncIterator[Any]) -> AsyncIterator[Any]:
            chunks = []
            async for chunk in outputs:
                chunks.append(chunk)
                yield chunk
            await memory_pool.run(capture, chunks)

        start: Runnable[Any, Any] = RunnableLambda(lambda _: with_recalled, name="memory_request")
        return start | self._runnable | RunnableGenerator(pass_on, apass_on, name="memory_capture")


def _answer_in(chunks: list[Any]) -> BaseMessage:
    """The output as a message. A parser streams its object whole each time, and so the last one counts."""
    for key in _ANSWER_KEYS:
        if parts := [chunk[key] for chunk in chunks if isinstance(chunk, Mapping) and key in chunk]:
            chunks = parts
            break
    whole = reduce(add, chunks) if isinstance(chunks[-1], str | BaseMessage) else chunks[-1]
    if not isinstance(whole, BaseMessage):
        return AIMessage(str(whole), id=record_id())
    whole.id = whole.id or record_id()
    return message_chunk_to_message(whole)
