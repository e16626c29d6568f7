"""One model call's place in a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from langchain_core.messages import BaseMessage

from ..._core.blocks import strip_blocks
from ..._core.filters import Filter
from ..._core.labels import Labels
from ..._core.text import clean
from ..capture.messages import spoken
from ..conversation import Conversation, indexes_after_cut, is_user_message, last_user_index, last_user_message
from .head_start import EarlyQuery
from .query import Exchange, exchanges

START = ""  # The anchor of blocks that go at the start, because the window has no message of the user's.


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    conversation: Conversation
    window: Sequence[BaseMessage]  # The messages that the model will see.
    markers: Sequence[str]  # One for each of them.
    bookmarked: bool = False  # Whether the window is to start where a stored running summary ends.
    shared: Sequence[Labels] | None = ()  # None is those that the latest look-up for the same message read.
    where: Filter | None = None
    run_id: str | None = None
    procedures_version: str | None = None
    early_query: EarlyQuery | None = None

    def after_cut(self, cut: int) -> "ModelCall":
        if not cut:
            return self
        kept = indexes_after_cut(self.window, cut)
        window = [self.window[index] for index in kept]
        return replace(self, window=window, markers=[self.markers[index] for index in kept])

    @cached_property
    def question(self) -> BaseMessage | None:
        return last_user_message(self.window)

    @property
    def question_id(self) -> str | None:
        return self.question.id if self.question else None

    @cached_property
    def anchors(self) -> dict[str, BaseMessage | None]:
        """The messages that blocks can go with, in order, by their markers."""
        marked = zip(self.markers, self.window, strict=True)
        return {START: None} | {marker: message for marker, message in marked if is_user_message(message)}

    @cached_property
    def results(self) -> dict[str, BaseMessage]:
        """The tools' results, by their markers. A lesson on a failure goes with one."""
        marked = zip(self.markers, self.window, strict=True)
        return {marker: message for marker, message in marked if message.type == "tool"}

    @property
    def anchor(self) -> str:
        """Where this turn's blocks go."""
        return next(reversed(self.anchors))

    @property
    def last_answer_id(self) -> str | None:
        return next((message.id for message in reversed(self.window) if message.type == "ai"), None)

    @cached_property
    def is_in_tool_loop(self) -> bool:
        """Whether the model has been called for the user's message before."""
        return any(message.type == "ai" for message in self.window[last_user_index(self.window) or 0 :])

    @cached_property
    def query(self) -> str:
        # Another middleware's summary may have taken the user's message out of the window.
        question = self.question or last_user_message(self.conversation.messages)
        return _said(question) if question else ""

    @cached_property
    def earlier_turns(self) -> list[Exchange]:
        before = reversed(self.window[: last_user_index(self.window) or 0])
        said = (message for message in before if is_user_message(message) or message.type == "ai")
        return exchanges((message.type == "human", _said(message)) for message in said)


def _said(message: BaseMessage) -> str:
    """Another memory's middleware may have joined its blocks to the message."""
    return clean(strip_blocks(spoken(message)))
