"""Building a model's request from a thread's messages and memory's blocks. Every face does it here."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from .._core.blocks import ORIGIN, SUMMARY, block
from .._loop.conversation import last_user_index
from .._loop.turn import RecalledBlocks


def build_request(messages: Sequence[BaseMessage], recalled: RecalledBlocks, summary: str = "") -> list[BaseMessage]:
    """The stable block and the summary go first, where caches keep them, and the hits by the user's message."""
    start = _after_system_prompt(messages)
    question = last_user_index(messages)
    if question is None:
        question = start
    return [
        *messages[:start],
        *_as_messages(recalled.stable, summary_block(summary)),
        *messages[start:question],
        *_as_messages(recalled.relevant),
        *messages[question:],
    ]


def summary_block(summary: str) -> str:
    return block(SUMMARY, summary.splitlines())


def _after_system_prompt(messages: Sequence[BaseMessage]) -> int:
    for index, message in enumerate(messages):
        if message.type != "system":
            return index
    return len(messages)


def _as_messages(*blocks: str) -> list[BaseMessage]:
    """Recalled text is data, so it never gets the system role. The mark keeps it from being captured."""
    return [HumanMessage(text, additional_kwargs={ORIGIN: "memory"}) for text in blocks if text]
