"""The text under a state's `recalled` key, from which `model_messages` builds a request without the database.

It is the blocks in order, fit to be read in any prompt, and then a one-line comment. That says which message each
block goes with, and holds the seal of the request that they were last part of.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from langchain_core.messages import BaseMessage

from .._core.blocks import BETWEEN
from .._core.deleted_text import MARK
from .._core.seal import Seal
from .._core.text import digest
from .._loop import reasoning
from .._loop.bookmark import markers_of
from .._loop.conversation import is_user_message, last_user_message
from .._loop.recall.injector import Placed
from .request import identity, with_blocks, with_summary

_PLACE_CHARS = 8
_START = "start"
_COMMENT = re.compile(
    r"(?:\n\n)?<!-- places=(?P<places>[\w,]*) length=(?P<length>\d+) messages=(?P<messages>\w+)"
    r" preamble=(?P<preamble>\w+) stripped=(?P<stripped>\d+) -->"
)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A state's messages, the blocks that go with them, and the seal of an earlier request if there is one."""

    messages: Sequence[BaseMessage]
    blocks: Sequence[Placed] = ()
    seal: Seal | None = None

    @classmethod
    def read(cls, recalled: str, messages: Sequence[BaseMessage]) -> "Layout":
        comment = _COMMENT.search(recalled)
        places: list[BaseMessage | None] = [None]  # Text with no comment is a brief, and then this turn's hits.
        seal = None
        if comment:
            by_place = _messages_by_place(messages)
            places = [by_place.get(place) for place in comment["places"].split(",") if place]
            seal = Seal(
                length=int(comment["length"]),
                messages=comment["messages"],
                preamble=comment["preamble"],
                stripped=int(comment["stripped"]),
            )
        question = last_user_message(messages)
        blocks = [
            Placed(places[index] if index < len(places) else question, text)
            for index, text in enumerate(_COMMENT.sub("", recalled).split(BETWEEN))
            if text and text != MARK  # A deletion leaves its mark in place of a block.
        ]
        return cls(messages=messages, blocks=blocks, seal=seal)

    @property
    def texts(self) -> list[str]:
        return [block.text for block in self.blocks]

    def request(self, summary: str) -> list[BaseMessage]:
        request = with_blocks(self.messages, self.blocks)
        if self.seal:
            stripped = reasoning.count_to_strip(request, digest(summary), self.seal)
            request = reasoning.without_reasoning(request, stripped)
        return with_summary(request, summary)

    def taken_as_sent(self, summary: str) -> "Layout":
        """With a seal. One that has none is sent with all its reasoning, so that is what the seal says."""
        if self.seal:
            return self
        return replace(self, seal=reasoning.seal(with_blocks(self.messages, self.blocks), digest(summary), stripped=0))

    def write(self, summary: str | None) -> str:
        """The text for the state, sealed anew. With no `summary`, that is taken to be the same as before."""
        if not self.blocks and reasoning.last_reasoned_index(self.messages) is None:
            return ""
        preamble = self.seal.preamble if summary is None and self.seal else digest(summary or "")
        request = with_blocks(self.messages, self.blocks)
        seal = reasoning.seal(request, preamble, reasoning.count_to_strip(request, preamble, self.seal))
        place_of = {identity(message): place for place, message in _messages_by_place(self.messages).items()}
        places = ",".join(place_of.get(identity(block.message), _START) for block in self.blocks)
        comment = (
            f"<!-- places={places} length={seal.length} messages={seal.messages}"
            f" preamble={seal.preamble} stripped={seal.stripped} -->"
        )
        return BETWEEN.join([*self.texts, comment])


def _messages_by_place(messages: Sequence[BaseMessage]) -> dict[str, BaseMessage]:
    marked = zip(markers_of(messages, stable_ids=True), messages, strict=True)
    return {
        digest(marker)[:_PLACE_CHARS]: message
        for marker, message in marked
        if is_user_message(message) or message.type == "tool"
    }
