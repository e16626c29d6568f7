"""The loop as nodes of a hand-built `StateGraph`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NotRequired

from langchain_core.messages import BaseMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.graph import MessagesState

from .._core.errors import InputError, JobError
from .._core.process import memory_pool
from .._core.text import digest
from .._loop.capture.messages import as_message
from .run import Run, has_reducer, in_graph, read_channel
from .turns import Loop, with_memory
from .window.bookmark import Summaries
from .window.budget import Budget
from .window.fit import Window, summary_block

Node = Runnable[Any, dict[str, Any]]
_BETWEEN = "\n\n"  # Parts the stable block from the block for this message. No block has an empty line.


class MemoryState(MessagesState):
    """A ready state for the memory nodes. Subclass it to add keys of your own."""

    recalled: NotRequired[str]
    summary: NotRequired[str]


def model_messages(
    state: Any,
    system: str | None = None,
    *,
    messages_key: str = "messages",
    recalled_key: str = "recalled",
    summary_key: str = "summary",
) -> list[BaseMessage]:
    """The request for a state: the system prompt, what was recalled, the running summary and the messages."""
    stable, _, relevant = (_get(state, recalled_key) or "").partition(_BETWEEN)
    summary = summary_block(_get(state, summary_key) or "")
    prompt = [SystemMessage(system)] if system else []
    return with_memory([*prompt, *_messages(state, messages_key)], [stable, summary], relevant)


def recall_node(loop: Loop, messages_key: str, recalled_key: str) -> Node:
    def recall(state: Any, config: RunnableConfig) -> dict[str, Any]:
        _require(config, messages_key, recalled_key)
        messages = _messages(state, messages_key)
        run = Run.of(loop.resolver, config, messages)
        loop.begin(run, messages)
        entry = loop.recall(run, messages, loop.use_cases.policy.max_context_tokens)
        return {recalled_key: _joined(*loop.blocks(entry))}

    return _node(recall)


def consolidate_node(loop: Loop, messages_key: str, session_over: bool | Callable[[Any], bool], wait: bool) -> Node:
    def consolidate(state: Any, config: RunnableConfig) -> dict[str, Any]:
        _require(config, messages_key)
        messages = _messages(state, messages_key)
        run = Run.of(loop.resolver, config, messages)
        captured = loop.capture(run, messages, after_run=True)
        if captured and (session_over(state) if callable(session_over) else session_over or wait):
            try:
                loop.use_cases.queue.end_session(run.scope, run.session, wait=wait)
            except JobError as error:
                loop.use_cases.trouble.degrade("The session stays queued", error)
        return {}

    return _node(consolidate)


def _node(step: Callable[[Any, RunnableConfig], dict[str, Any]]) -> Node:
    async def astep(state: Any, config: RunnableConfig) -> dict[str, Any]:
        return await memory_pool.run(step, state, config)

    return RunnableLambda(step, afunc=astep, name=step.__name__)


def _get(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _messages(state: Any, key: str) -> list[BaseMessage]:
    found = _get(state, key) or []
    return [as_message(item, index) for index, item in enumerate(found if isinstance(found, list | tuple) else [found])]


def _require(config: RunnableConfig, *keys: str) -> None:
    """LangGraph drops a write to an undeclared key without a word, and the agent would simply never remember."""
    for key in keys if in_graph(config) else ():
        try:
            read_channel(config, key)
        except KeyError:
            raise InputError(
                f"The graph's state has no key {key!r}. Declare it, build the state on langmem_plus.MemoryState, "
                "or give the node the name of your own key."
            ) from None


def trim_node(
    loop: Loop, budget: Budget, model: object, reserve: int, messages_key: str, recalled_key: str, summary_key: str
) -> Node:
    use_cases, limit = loop.use_cases, budget.tokens(model)

    def trim(state: Any, config: RunnableConfig) -> dict[str, Any]:
        _require(config, messages_key, summary_key)
        messages, summary = _messages(state, messages_key), _get(state, summary_key) or ""
        run = Run.of(loop.resolver, config, messages) if loop.captures else None
        window, update = Window(messages, budget, limit, reserve), dict[str, Any]()
        recalled = window.size(*(_get(state, recalled_key) or "").split(_BETWEEN))
        if recalled > (min(window.recall_share, window.spare) if run else window.spare):
            blocks = (
                loop.recall_within(run, messages, window.recall_share, window.spare, window.size) if run else ("", "")
            )
            update[recalled_key], recalled = _joined(*blocks), window.size(*blocks)
        # The state holds what the model is shown, so a summary that had to be cut short waits in the database.
        aside = Summaries(use_cases, run) if run and messages else None
        whole = aside.stored.get(digest(summary, messages[0].id), summary) if aside else summary
        fitted = window.fit(
            whole, recalled, partial(use_cases.running_summaries.summarise, run.batch() if run else None)
        )
        if (fitted.messages, fitted.shown) == (messages, summary) or (run and not loop.capture(run, messages)):
            return update
        if aside and fitted.shown != fitted.summary:
            aside.save(digest(fitted.shown, fitted.messages[0].id), fitted.summary)
        return update | {
            messages_key: _change(config, messages_key, messages, fitted.messages),
            summary_key: fitted.shown,
        }

    return _node(trim)


def _change(config: RunnableConfig, key: str, old: list[BaseMessage], new: list[BaseMessage]) -> list[BaseMessage]:
    """The update that turns one list into the other: for `add_messages`, or whole for a key with no reducer."""
    if not has_reducer(config, key):
        return new
    if not all(message.id for message in old):
        raise InputError(f"trim_node removes messages by id. Declare {key!r} as Annotated[list, add_messages].")
    kept, unchanged = {message.id for message in new}, set(map(id, old))
    removals = [RemoveMessage(message.id or "") for message in old if message.id not in kept]
    return [*removals, *(message for message in new if id(message) not in unchanged)]


def _joined(stable: str, relevant: str) -> str:
    return f"{stable}{_BETWEEN}{relevant}" if relevant else stable
