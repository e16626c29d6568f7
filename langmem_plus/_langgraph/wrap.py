"""The whole loop around a chat model, or a chain that takes messages."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import SystemMessage
from langchain_core.runnables import (
    Runnable,
    RunnableGenerator,
    RunnableLambda,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from .._core.errors import InputError
from .._core.process import memory_pool
from .._models.failures import class_names
from .._models.wrappers import Client, clients
from .chain_call import ChainCall
from .middleware import LangMemPlusMiddleware, Prepared
from .window.pending import acomplete, complete


class WithMemory(RunnableLambda[Any, Any]):
    """Each call recalls, and returns the chain that calls the runnable and captures its answer. LangChain runs that.

    A call's keywords, such as `stop`, go to the runnable.
    """

    def __init__(self, runnable: Runnable[Any, Any], middleware: LangMemPlusMiddleware, messages_key: str) -> None:
        _check_wrappable(runnable)
        self._runnable = runnable
        self._middleware = middleware
        self._messages_key = messages_key
        super().__init__(self._recall, afunc=self._arecall, name="with_memory")

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> "WithMemory":
        """The same loop around the wrapped chat model with these tools, for frameworks that bind their own."""
        return self._around("bind_tools", tools, **options)

    def with_structured_output(self, schema: Any, **options: Any) -> "WithMemory":
        """The same loop around the wrapped chat model, answering in this schema."""
        return self._around("with_structured_output", schema, **options)

    def _around(self, method: str, argument: object, **options: Any) -> "WithMemory":
        if not hasattr(self._runnable, method):
            raise InputError(f"What is wrapped is no chat model. Call {method}() on its model, and then wrap it.")
        changed = getattr(self._runnable, method)(argument, **options)
        return WithMemory(changed, self._middleware, self._messages_key)

    def _recall(self, given: Any, **options: Any) -> Runnable[Any, Any]:
        runnable = self._runnable.bind(**options) if options else self._runnable
        call = ChainCall(given, self._messages_key)
        prepared = complete(self._middleware.before(_request(call, runnable)))
        return self._chain(runnable, call, prepared)

    async def _arecall(self, given: Any, **options: Any) -> Runnable[Any, Any]:
        runnable = self._runnable.bind(**options) if options else self._runnable
        call = ChainCall(given, self._messages_key)
        prepared = await acomplete(await memory_pool.run(self._middleware.before, _request(call, runnable)))
        return self._chain(runnable, call, prepared)

    def _chain(self, runnable: Runnable[Any, Any], call: ChainCall, prepared: Prepared) -> Runnable[Any, Any]:
        request = prepared.request
        messages = [request.system_message, *request.messages] if request.system_message else request.messages
        sent = call.input_with(messages, for_model=_begins_with_model(runnable))

        def capture(chunks: list[Any]) -> None:
            if answer := call.answer_in(chunks):
                self._middleware.after(prepared, ModelResponse(result=[answer]))

        def pass_on(outputs: Iterator[Any]) -> Iterator[Any]:
            chunks = []
            for chunk in outputs:
                chunks.append(call.without_recalled(chunk, sent))
                yield chunks[-1]
            capture(chunks)

        async def apass_on(outputs: AsyncIterator[Any]) -> AsyncIterator[Any]:
            chunks = []
            async for chunk in outputs:
                chunks.append(call.without_recalled(chunk, sent))
                yield chunks[-1]
            await memory_pool.run(capture, chunks)

        start: Runnable[Any, Any] = RunnableLambda(lambda _: sent, name="memory_request")
        return start | runnable | RunnableGenerator(pass_on, apass_on, name="memory_capture")


def _check_wrappable(runnable: object) -> None:
    """What saves its input would keep the recalled text in a thread, where no deletion could be sure to reach it."""
    if not isinstance(runnable, Runnable):
        raise InputError(f"wrap() takes a chat model or another Runnable, not a {type(runnable).__name__}.")
    if isinstance(runnable, Pregel):
        raise InputError(
            "wrap() can't go around a graph or an agent, which would keep the recalled text in its thread. Give the "
            "agent memory.middleware(), or wrap the model inside the graph."
        )
    if "RunnableWithMessageHistory" in class_names(runnable):
        raise InputError(
            "wrap() can't go around a message history, which would keep the recalled text. Put it inside: "
            "RunnableWithMessageHistory(prompt | memory.wrap(model), ...)."
        )
    for part in _parts_of(runnable):
        _check_wrappable(part)


def _parts_of(runnable: Runnable[Any, Any]) -> list[Runnable[Any, Any]]:
    if isinstance(runnable, RunnableBindingBase):
        return [runnable.bound]
    if isinstance(runnable, RunnableSequence):
        return runnable.steps
    return list(runnable.runnables) if isinstance(runnable, RunnableWithFallbacks) else []


def _request(call: ChainCall, runnable: Runnable[Any, Any]) -> ModelRequest[Any]:
    messages: list[Any] = list(call.messages)
    system = messages.pop(0) if messages and isinstance(messages[0], SystemMessage) else None
    client = _chat_client(runnable)
    return ModelRequest(
        model=client.model,
        tools=[_as_tool(tool) for tool in client.options.get("tools") or ()],
        messages=messages,
        system_message=system,
        state={"messages": messages},
    )


def _chat_client(runnable: Runnable[Any, Any]) -> Client:
    """The first chat model that can be seen in a runnable, with its bound tools. Failing that, its first step."""
    steps = list(_steps(runnable))
    return next(filter(_is_chat_model, steps), steps[0])


def _begins_with_model(runnable: Runnable[Any, Any]) -> bool:
    return _is_chat_model(next(_steps(runnable)))


def _is_chat_model(step: Client) -> bool:
    return hasattr(step.model, "bind_tools")


def _steps(runnable: Runnable[Any, Any]) -> Iterator[Client]:
    """In order, and without their wrappers."""
    step = next(clients(runnable))
    if isinstance(step.model, RunnableSequence):
        for inner in step.model.steps:
            yield from _steps(inner)
    else:
        yield step


def _as_tool(bound: object) -> BaseTool | dict[str, Any]:
    """A client binds tools in its provider's own form. They are only counted here, and compared."""
    if isinstance(bound, BaseTool):
        return bound
    return dict(bound) if isinstance(bound, Mapping) else {"tool": str(bound)}
