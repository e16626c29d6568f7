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
from langgraph.types import Command

from .._core.process import memory_pool
from .._core.rows import record_id
from .._core.seal import Seal
from .._core.text import digest
from .._loop import reasoning
from .._loop.conversation import message_ids
from .._loop.recall.injector import Recalled
from .._loop.turn import Seen, TurnState
from .edited_calls import note_edit
from .private import is_control_flow, trace_without_inputs
from .request import with_blocks, with_summary
from .run import Run
from .turns import GraphMemory
from .window.budget import Budget
from .window.fit import Fitted, RequestFitter
from .window.pending import Pending, acomplete, complete, once_summarised
from .window.tokens import schemas_as_messages

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Result = Response | ExtendedModelResponse[Any]
ToolResult = ToolMessage | Command[Any]


class _Contents(NamedTuple):
    """What a request is made of, besides its system prompt and tools."""

    messages: Sequence[BaseMessage]
    recalled: Recalled
    summary: str = ""
    evicted_ids: Sequence[str] = ()  # The messages to remove from the state once the model has answered.


class Prepared(NamedTuple):
    run: Run
    request: Request
    contents: _Contents
    seal: Callable[[], Seal]  # Few answers need one, and it takes a pass over the whole request.


class LangMemPlusMiddleware(AgentMiddleware[Any, Any, Any]):
    """Captures and recalls around each model call, and keeps the request within its budget.

    Its name is the class's. Deep Agents replaces its own middleware by name, and has a `MemoryMiddleware`.
    """

    trace_policy = trace_without_inputs()  # Or each hook's span would repeat the whole thread.

    def __init__(self, loop: GraphMemory, budget: Budget, trim_state: bool) -> None:
        self._memory = loop
        self._budget = budget
        self._trim_state = trim_state

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Result:
        prepared = complete(self.before(request))
        return self.after(prepared, handler(prepared.request))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Result:
        prepared = await acomplete(await memory_pool.run(self.before, request))
        return await memory_pool.run(self.after, prepared, await handler(prepared.request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        self._choose_for_tools()
        try:
            outcome = handler(request)
        except Exception as error:
            self._capture_if_last(request, error)
            raise
        self._capture_if_last(request, outcome)
        return outcome

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        self._choose_for_tools()
        try:
            outcome = await handler(request)
        except Exception as error:
            await memory_pool.run(self._capture_if_last, request, error)
            raise
        await memory_pool.run(self._capture_if_last, request, outcome)
        return outcome

    def _choose_for_tools(self) -> None:
        """A run that resumes after an approval begins with a tool, which must know the run's mode and filter."""
        self._memory.choices.of(get_config())

    def _capture_if_last(self, request: ToolCallRequest, outcome: ToolResult | Exception) -> None:
        """Note which call ran. Capture an outcome that ends the run, since no model call will come to see it."""
        result = _final_result(request, outcome)
        note_edit(request, result or outcome)
        if result is None:
            return
        result.id = result.id or record_id()
        thread = request.state["messages"]
        run = self._memory.run(get_config(), thread)
        self._memory.turns.capture(self._memory.conversation(run, [*thread, result]))

    def before(self, request: Request) -> Prepared | Pending[Prepared]:
        memory = self._memory
        thread = request.state["messages"]
        run = memory.run(get_config(), thread)
        turn = memory.turns.begin(memory.model_call(run, thread, request.messages, bookmarked=self._budget.is_set))
        if memory.procedures and memory.procedures.text:
            request = request.override(system_message=_extended(request.system_message, memory.procedures.text))
        if self._budget.is_set:
            return self._within_budget(run, request, turn)
        return _prepare(run, request, turn, _Contents(turn.call.window, memory.recall(turn.call, turn.recall)))

    def _within_budget(self, run: Run, request: Request, turn: TurnState) -> Prepared | Pending[Prepared]:
        budget = self._budget
        fitter = RequestFitter(
            turn.call.window, budget, limit=budget.tokens(request.model), fixed=_fixed_tokens(request, budget)
        )
        recalled = self._memory.recall_within(fitter, turn.call, turn.bookmark.summary, turn.recall)
        plan = fitter.plan(turn.bookmark.summary, fitter.size(*recalled.texts), make_room=recalled.overflowed)

        def finish(summary: str) -> Prepared:
            return _prepare(run, request, turn, self._evict(request, turn, recalled, fitter.fit(plan, summary)))

        return once_summarised(self._memory.running_summaries, turn.call.conversation, plan, finish)

    def _evict(self, request: Request, turn: TurnState, recalled: Recalled, fitted: Fitted) -> _Contents:
        contents = _Contents(fitted.messages, recalled, fitted.shown_summary)
        summary_is_stored = self._move_bookmark(turn, fitted)
        # A message leaves the state only when both it and its summary are safe in the database.
        if not (self._trim_state and turn.captured and summary_is_stored):
            return contents
        kept = set(message_ids(fitted.messages))
        evicted = [message_id for message_id in message_ids(request.state["messages"]) if message_id not in kept]
        return contents._replace(evicted_ids=evicted)

    def _move_bookmark(self, turn: TurnState, fitted: Fitted) -> bool:
        """Returns whether a summary of all that is out of the window is stored."""
        if not fitted.cut:
            return bool(turn.bookmark.cut) and not turn.summaries.unrecorded_key
        return self._memory.running_summaries.save(turn.summaries, turn.call.markers[fitted.cut], fitted.summary)

    def after(self, prepared: Prepared, response: Response) -> Result:
        thread = [*prepared.request.state["messages"], *response.result]
        has_reasoning = reasoning.last_reasoned_index(response.result) is not None
        seen = Seen(prepared.contents.recalled.injection, prepared.seal() if has_reasoning else None)
        self._memory.turns.finish(self._memory.conversation(prepared.run, thread), seen)
        if not prepared.contents.evicted_ids:
            return response
        removals = [RemoveMessage(message_id) for message_id in prepared.contents.evicted_ids]
        return ExtendedModelResponse(response, Command(update={"messages": removals}))


def _prepare(run: Run, request: Request, turn: TurnState, contents: _Contents) -> Prepared:
    messages = with_blocks(contents.messages, contents.recalled.blocks)
    preamble = _preamble_digest(request, contents.summary)
    stripped = reasoning.count_to_strip(messages, preamble, turn.seal)
    sent = with_summary(reasoning.without_reasoning(messages, stripped), contents.summary)
    seal = partial(reasoning.seal, messages, preamble, stripped)
    return Prepared(run, request.override(messages=cast(list[AnyMessage], sent)), contents, seal)


def _final_result(request: ToolCallRequest, outcome: ToolResult | Exception) -> ToolMessage | None:
    """The tool's outcome as a message, if the run ends with it."""
    if isinstance(outcome, Exception):
        if is_control_flow(outcome):  # An interrupt: the call is made again when the run resumes.
            return None
        call = request.tool_call
        text = f"Raised {type(outcome).__name__}."  # Its message was never meant for the thread.
        return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
    if not (request.tool and request.tool.return_direct):
        return None
    is_only_call = len(getattr(request.state["messages"][-1], "tool_calls", ())) == 1
    return outcome if is_only_call and isinstance(outcome, ToolMessage) else None


def _preamble_digest(request: Request, summary: str) -> str:
    """Of what comes before the messages. New procedures, for one, change the system prompt."""
    system = request.system_message.text if request.system_message else ""
    tools = [repr(tool) if isinstance(tool, dict) else (tool.name, tool.description) for tool in request.tools]
    return digest(system, tools, summary)


def _extended(system: SystemMessage | None, text: str) -> SystemMessage:
    if system is None:
        return SystemMessage(text)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{text}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": text}]})


def _fixed_tokens(request: Request, budget: Budget) -> int:
    """What the system prompt, the tools and the response format take."""
    fixed = schemas_as_messages([*request.tools, *_response_schemas(request.response_format)])
    if request.system_message:
        fixed.insert(0, request.system_message)
    return budget.count(fixed) if fixed else 0


def _response_schemas(strategy: object) -> list[Any]:
    """A tool strategy has several specs, a provider's has one, and one that is still to be chosen a bare schema."""
    specs = getattr(strategy, "schema_specs", None) or [getattr(strategy, "schema_spec", None)]
    schemas = [
        {"name": spec.name, "description": spec.description, "parameters": spec.json_schema} for spec in specs if spec
    ]
    if schemas:
        return schemas
    schema = getattr(strategy, "schema", None)
    return [] if schema is None else [schema]
