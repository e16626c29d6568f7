"""The loop as nodes of a hand-built `StateGraph`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NotRequired

from langchain_core.messages import BaseMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.graph import MessagesState

from .._core.errors import InputError
from .._core.process import memory_pool
from .._core.text import digest
from .._core.trouble import log
from .._loop.capture.messages import as_message
from .._loop.conversation import Conversation, message_ids
from .._loop.reasoning import last_reasoned_index
from .._loop.recall.call import ModelCall
from .._loop.recall.injector import Recalled
from .._loop.running_summary import StoredSummaries
from .layout import Layout
from .private import in_entrypoint
from .run import has_reducer, in_graph, read_channel
from .turns import GraphMemory
from .window.budget import Budget
from .window.fit import Fitted, RequestFitter
from .window.pending import Pending, acomplete, complete, once_summarised

Update = dict[str, Any]
Node = Runnable[Any, Update]


class MemoryState(MessagesState):
    """A ready state for the memory nodes. Subclass it to add keys of your own."""

    recalled: NotRequired[str]
    summary: NotRequired[str]


def model_messages(
    state: Any,
    system: str | SystemMessage | None = None,
    *,
    messages_key: str = "messages",
    recalled_key: str = "recalled",
    summary_key: str = "summary",
) -> list[BaseMessage]:
    """The request for a state: the system prompt, what was recalled, the running summary and the messages.

    Args:
        state: The graph's state, as a mapping or an object.
        system: The system prompt, as text or a message, if there is one.
        messages_key: The key of the state that holds the messages.
        recalled_key: The key that `recall_node` writes to.
        summary_key: The key that `trim_node` writes the running summary to.
    """
    layout = Layout.read(_text(state, recalled_key), _messages(state, messages_key))
    request = layout.request(_text(state, summary_key))
    if not system:
        return request
    return [system if isinstance(system, SystemMessage) else SystemMessage(system), *request]


def recall_node(loop: GraphMemory, messages_key: str, recalled_key: str) -> Node:
    def recall(state: Any, config: RunnableConfig) -> Update:
        _require(config, messages_key, recalled_key)
        messages = _messages(state, messages_key)
        run = loop.run(config, messages)
        turn = loop.turns.begin(loop.model_call(run, thread=messages, window=messages))
        recalled = loop.recall(turn.call, turn.recall)
        earlier = _earlier_layout(_text(state, recalled_key), turn.call, recalled)
        return {recalled_key: Layout(messages=messages, blocks=recalled.blocks, seal=earlier.seal).write(summary=None)}

    return _node(recall)


def _earlier_layout(text: str, call: ModelCall, recalled: Recalled) -> Layout:
    """That of the thread's last request. It has no seal if there is no telling what that request was."""
    conversation = call.conversation
    keeps_state = conversation.checkpointed and not conversation.nested
    reasoned = last_reasoned_index(call.window)
    if not text and keeps_state and recalled.continues and reasoned is not None:
        # The last turn wrote nothing because it had no blocks, so the model saw the bare messages.
        return Layout(messages=call.window[:reasoned]).taken_as_sent(summary="")
    return Layout.read(text, call.window)


def consolidate_node(
    loop: GraphMemory, messages_key: str, session_over: bool | Callable[[Any], bool], wait: bool
) -> Node:
    def is_over(state: Any) -> bool:
        if callable(session_over):
            return session_over(state)
        return session_over or wait  # To wait for consolidation is also to ask for it.

    def consolidate(state: Any, config: RunnableConfig) -> Update:
        _require(config, messages_key)
        messages = _messages(state, messages_key)
        conversation = loop.conversation(loop.run(config, messages), messages)
        captured = loop.turns.finish(conversation)
        if captured and is_over(state):
            loop.turns.end_session(conversation, wait=wait)
        return {}

    return _node(consolidate)


def trim_node(
    loop: GraphMemory,
    budget: Budget,
    *,
    model: object,
    reserve: int,
    messages_key: str,
    recalled_key: str,
    summary_key: str,
) -> Node:
    trimmer = _Trimmer(
        memory=loop,
        budget=budget,
        limit=budget.tokens(model),
        reserve=reserve,
        messages_key=messages_key,
        recalled_key=recalled_key,
        summary_key=summary_key,
    )
    return _node(trimmer.trim)


@dataclass(frozen=True, kw_only=True)
class _Trimmer:
    """Shrinks a state until the request made of it fits. With `capture=False` it has no scope, and stores nothing."""

    memory: GraphMemory
    budget: Budget
    limit: int
    reserve: int
    messages_key: str
    recalled_key: str
    summary_key: str

    def trim(self, state: Any, config: RunnableConfig) -> Update | Pending[Update]:
        _require(config, self.messages_key, self.summary_key)
        messages = _messages(state, self.messages_key)
        call = None
        self.memory.choices.mode(config)  # Later steps of the run go by it.
        if self.memory.captures:
            call = self.memory.model_call(self.memory.run(config, messages), thread=messages, window=messages)
            call = replace(call, shared=None)  # Only the recall node is told of shared scopes.
        fitter = RequestFitter(messages, self.budget, limit=self.limit, fixed=self.reserve)

        text, shown = _text(state, self.recalled_key), _text(state, self.summary_key)
        layout = Layout.read(text, messages).taken_as_sent(shown)

        smaller = self._recall_less(fitter, call, layout, shown)
        recalled = smaller or Recalled(blocks=layout.blocks)

        summaries = self.memory.running_summaries
        conversation = call.conversation if call else None
        # The state holds what the model is shown, so a summary that had to be cut short waits in the database.
        stored = summaries.load(conversation) if conversation and messages else StoredSummaries()
        whole = stored.by_marker.get(_marker(shown, messages), shown) if messages else shown
        plan = fitter.plan(whole, fitter.size(*recalled.texts), make_room=recalled.overflowed)

        def finish(new_summary: str) -> Update:
            fitted = fitter.fit(plan, new_summary)
            kept, summary = messages, shown
            update: Update = {}
            if (fitted.messages, fitted.shown_summary) != (messages, shown) and self._save(
                conversation, stored, fitted
            ):
                kept, summary = fitted.messages, fitted.shown_summary
                update[self.messages_key] = _change(config, self.messages_key, messages, kept)
                update[self.summary_key] = summary
            rewritten = replace(layout, messages=kept, blocks=recalled.blocks).write(summary)
            if rewritten != text:
                update[self.recalled_key] = rewritten
            return update

        return once_summarised(summaries, conversation, plan, finish)

    def _recall_less(
        self, fitter: RequestFitter, call: ModelCall | None, layout: Layout, summary: str
    ) -> Recalled | None:
        """What is to replace the recalled blocks, or None if they can stay."""
        tokens = fitter.size(*layout.texts)
        if call is None:  # There is no scope in which to look again, so the blocks stay if they can.
            return Recalled() if tokens > fitter.spare else None
        # A tool loop comes back here without passing the recall node, and something may have been forgotten meanwhile.
        if layout.blocks and call.is_in_tool_loop and not self.memory.turns.blocks_may_stay(call):
            return self.memory.recall_within(fitter, call, summary)
        own = [block.text for block in layout.blocks if block.message is call.question]
        carries = len(own) < len(layout.blocks)
        own_are_too_large = fitter.size(*own) > min(fitter.recall_share, fitter.spare)
        if own_are_too_large or (carries and not fitter.fits(summary, tokens)):
            return self.memory.recall_within(fitter, call, summary)
        return None

    def _save(self, conversation: Conversation | None, stored: StoredSummaries, fitted: Fitted) -> bool:
        """Returns whether the state may shrink: nothing leaves it that memory does not have."""
        if conversation and not self.memory.turns.capture(conversation):
            return False
        if fitted.messages and fitted.shown_summary != fitted.summary:
            marker = _marker(fitted.shown_summary, fitted.messages)
            self.memory.running_summaries.save(stored, marker, fitted.summary)
        return True


def _marker(shown_summary: str, messages: list[BaseMessage]) -> str:
    return digest(shown_summary, messages[0].id)


def _change(config: RunnableConfig, key: str, old: list[BaseMessage], new: list[BaseMessage]) -> list[BaseMessage]:
    """The update that turns one list into the other: for `add_messages`, or whole for a key with no reducer."""
    if in_entrypoint(config) or not has_reducer(config, key):
        return new
    if not all(message.id for message in old):
        raise InputError(f"trim_node removes messages by id. Declare {key!r} as Annotated[list, add_messages].")
    kept = set(message_ids(new))
    removals = [RemoveMessage(message_id) for message_id in message_ids(old) if message_id not in kept]
    originals = {id(message) for message in old}
    shortened = [message for message in new if id(message) not in originals]
    return [*removals, *shortened]


def _node(step: Callable[[Any, RunnableConfig], Update | Pending[Update]]) -> Node:
    def run(state: Any, config: RunnableConfig) -> Update:
        return complete(step(state, config))

    async def arun(state: Any, config: RunnableConfig) -> Update:
        return await acomplete(await memory_pool.run(step, state, config))

    return RunnableLambda(run, afunc=arun, name=step.__name__)


def _get(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _text(state: Any, key: str) -> str:
    text = _get(state, key) or ""
    if not isinstance(text, str):
        raise InputError(
            f"The state's {key!r} holds a {type(text).__name__}, where memory keeps text. If the key is your own, name "
            "another with recalled_key= or summary_key=."
        )
    return text


def _messages(state: Any, key: str) -> list[BaseMessage]:
    if isinstance(state, list | tuple | str) and not hasattr(state, key):
        raise InputError(f"Pass the graph's state, such as {{{key!r}: messages}}, not a {type(state).__name__}.")
    if isinstance(state, Mapping) and key not in state:
        log.warning("The state has no key %r, so there are no messages. Name your own key with messages_key=.", key)
    found = _get(state, key) or []
    if not isinstance(found, list | tuple):
        found = [found]
    return [as_message(item, index) for index, item in enumerate(found)]


def _require(config: RunnableConfig, *keys: str) -> None:
    """LangGraph drops a write to an undeclared key without a word, and the agent would simply never remember."""
    if not in_graph(config) or in_entrypoint(config):
        return
    for key in keys:
        try:
            read_channel(config, key)
        except KeyError:
            raise InputError(
                f"The graph's state has no key {key!r}. Declare it, build the state on langmem_plus.MemoryState, "
                "or give the node the name of your own key."
            ) from None
