"""The whole loop for `create_agent`. It only wraps calls, so it adds no step and no checkpoint."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AnyMessage, BaseMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from .._core.process import memory_pool
from .._core.rows import record_id
from .run import Run
from .turns import Loop, with_memory
from .window.bookmark import Bookmark
from .window.budget import Budget
from .window.fit import Window, after_cut, summary_block
from .window.tokens import as_message

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Result = Response | ExtendedModelResponse[Any]
ToolResult = ToolMessage | Command[Any]


class _Prepared(NamedTuple):
    run: Run
    request: Request
    evicted: Sequence[str] = ()


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    def __init__(self, loop: Loop, budget: Budget, trim_state: bool) -> None:
        self._loop, self._budget, self._trim_state = loop, budget, trim_state

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Result:
        prepared = self._before(request)
        return self._after(prepared, handler(prepared.request))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Result:
        prepared = await memory_pool.run(self._before, request)
        return await memory_pool.run(self._after, prepared, await handler(prepared.request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        try:
            outcome = handler(request)
        except Exception as error:
            self._note_last(request, error)
            raise
        self._note_last(request, outcome)
        return outcome

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        try:
            outcome = await handler(request)
        except Exception as error:
            await memory_pool.run(self._note_last, request, error)
            raise
        await memory_pool.run(self._note_last, request, outcome)
        return outcome

    def _note_last(self, request: ToolCallRequest, outcome: ToolResult | Exception) -> None:
        """Capture a tool's outcome that ends the run, since no model call will come to see it."""
        thread, call = request.state["messages"], request.tool_call
        if isinstance(outcome, Exception) and not isinstance(outcome, GraphBubbleUp):
            text = f"Raised {type(outcome).__name__}."  # Its message was never meant for the thread.
            outcome = ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
        elif not (request.tool and request.tool.return_direct and len(getattr(thread[-1], "tool_calls", ())) == 1):
            return
        if isinstance(outcome, ToolMessage):
            outcome.id = outcome.id or record_id()
            self._loop.capture(Run.of(self._loop.resolver, get_config(), thread), [*thread, outcome])

    def _before(self, request: Request) -> _Prepared:
        loop, thread = self._loop, request.state["messages"]
        run = Run.of(loop.resolver, get_config(), thread)
        captured = loop.begin(run, thread)
        if loop.use_cases.procedures:
            request = request.override(system_message=_extended(request.system_message, loop.use_cases.procedures.text))
        if self._budget.is_set:
            return self._trimmed(run, request, captured)
        stable, relevant = loop.blocks(loop.recall(run, request.messages, loop.use_cases.policy.max_context_tokens))
        return _Prepared(run, _with(request, with_memory(request.messages, [stable], relevant)))

    def _trimmed(self, run: Run, request: Request, captured: bool) -> _Prepared:
        use_cases, budget = self._loop.use_cases, self._budget
        bookmark = Bookmark(use_cases, run, request.messages)
        messages = after_cut(request.messages, bookmark.cut)
        schemas = [*request.tools, *_response_schemas(request.response_format)]
        fixed = [*([request.system_message] if request.system_message else []), *as_message(schemas)]
        window = Window(messages, budget, budget.tokens(request.model), budget.count(fixed) if fixed else 0)
        stable, relevant = self._loop.recall_within(run, messages, window.recall_share, window.spare, window.size)
        fitted = window.fit(
            bookmark.summary, window.size(stable, relevant), partial(use_cases.running_summaries.summarise, run.batch())
        )
        request = _with(request, with_memory(fitted.messages, [stable, summary_block(fitted.shown)], relevant))
        saved = bookmark.move(messages[fitted.cut], fitted.summary) if fitted.cut else bool(bookmark.cut)
        if not (self._trim_state and captured and saved):
            return _Prepared(run, request)
        kept = {message.id for message in fitted.messages}
        return _Prepared(run, request, [m.id for m in request.state["messages"] if m.id and m.id not in kept])

    def _after(self, prepared: _Prepared, response: Response) -> Result:
        self._loop.capture(prepared.run, [*prepared.request.state["messages"], *response.result], after_run=True)
        if not prepared.evicted:
            return response
        return ExtendedModelResponse(response, Command(update={"messages": list(map(RemoveMessage, prepared.evicted))}))


def _with(request: Request, messages: list[BaseMessage]) -> Request:
    return request.override(messages=cast(list[AnyMessage], messages))


def _extended(system: SystemMessage | None, text: str) -> SystemMessage:
    if system is None:
        return SystemMessage(text)
    old = system.content
    content = f"{old}\n\n{text}" if isinstance(old, str) else [*old, {"type": "text", "text": text}]
    return system.model_copy(update={"content": content})


def _response_schemas(strategy: object) -> list[dict[str, Any]]:
    specs = getattr(strategy, "schema_specs", None) or [getattr(strategy, "schema_spec", None)]
    if schemas := [{"name": s.name, "description": s.description, "parameters": s.json_schema} for s in specs if s]:
        return schemas
    schema: Any = getattr(strategy, "schema", None)
    return [] if schema is None else [schema]
