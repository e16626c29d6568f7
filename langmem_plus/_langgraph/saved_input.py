"""What the caller gave to the outermost graph, read back from its checkpointer."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START

from . import private

_SAVE_WAIT_SECONDS = 0.25
_POLL_SECONDS = 0.005
_RESUMED_WITHIN_CHECKPOINTS = 4


def saved_input(config: RunnableConfig, thread_id: str) -> set[str] | None:
    """The stripped texts that the graph was last invoked or just resumed with. None if its checkpointer can't tell."""
    saver = private.checkpointer_of(config)
    checkpoint_id = private.root_checkpoint_id(config)
    if not saver or not checkpoint_id or private.saves_only_at_exit(config):
        return None
    root = {"thread_id": thread_id, "checkpoint_ns": ""}
    try:
        if not _wait_until_saved(saver, {"configurable": root | {"checkpoint_id": checkpoint_id}}):
            return None
        invoked_with = _last_input(saver, {"configurable": root})
        if invoked_with is None:
            return None
        resumed_with = _recent_commands(saver, {"configurable": root})
    except NotImplementedError:  # An async-only saver.
        return None
    return {text.strip() for text in _texts([invoked_with, resumed_with])}


def _wait_until_saved(saver: BaseCheckpointSaver[Any], checkpoint: RunnableConfig) -> bool:
    """LangGraph saves in the background. Until this step is saved, the last input may be the previous run's."""
    deadline = time.monotonic() + _SAVE_WAIT_SECONDS
    while saver.get_tuple(checkpoint) is None:
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _last_input(saver: BaseCheckpointSaver[Any], thread: RunnableConfig) -> object:
    inputs = list(saver.list(thread, filter={"source": "input"}, limit=1))
    return inputs[0].checkpoint["channel_values"].get(START) if inputs else None


def _recent_commands(saver: BaseCheckpointSaver[Any], thread: RunnableConfig) -> list[object]:
    """The values of the `resume` and `update` of a caller's Command."""
    values = []
    for saved in saver.list(thread, limit=_RESUMED_WITHIN_CHECKPOINTS):
        for task_id, channel, value in saved.pending_writes or ():
            if channel == private.RESUME_CHANNEL or task_id == private.CALLER_TASK_ID:
                values.append(value)
    return values


def _texts(value: object) -> Iterator[str]:
    """Every string in a value, and the whole text of every message in it."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, BaseMessage):
        yield value.text
    elif isinstance(value, Mapping):
        if isinstance(value.get("content"), list):  # A message as a dict, whose text is in blocks.
            yield _joined_text(value["content"])
        yield from _texts(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif hasattr(value, "__dict__"):
        yield from _texts(vars(value))


def _joined_text(blocks: list[Any]) -> str:
    return "".join(block if isinstance(block, str) else block.get("text", "") for block in blocks)
