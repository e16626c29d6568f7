"""The whole loop for `create_agent`. It only wraps the model call, so it adds no step and no checkpoint."""

from collections.abc import Awaitable, Callable
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage
from langgraph.config import get_config

from .._core.process import memory_pool
from .run import Run
from .turns import Loop, with_memory

Request = ModelRequest[Any]
Response = ModelResponse[Any]


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    def __init__(self, loop: Loop) -> None:
        self._loop = loop

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        run, prepared = self._before(request)
        return self._after(run, request, handler(prepared))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Response:
        run, prepared = await memory_pool.run(self._before, request)
        return await memory_pool.run(self._after, run, request, await handler(prepared))

    def _before(self, request: Request) -> tuple[Run, Request]:
        loop, thread = self._loop, request.state["messages"]
        run = Run.of(loop.resolver, get_config(), thread)
        loop.begin(run, thread)
        entry = loop.recall(run, request.messages, loop.engine.policy.max_context_tokens)
        stable, relevant = loop.blocks(entry)
        messages = with_memory(request.messages, [stable], relevant)
        return run, request.override(messages=cast(list[AnyMessage], messages))

    def _after(self, run: Run, request: Request, response: Response) -> Response:
        self._loop.capture(run, [*request.state["messages"], *response.result], after_run=True)
        return response
