"""Choosing smaller batches after a model has rejected one."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._core.rows import RecordRow
from ..._extraction.base import Rejection


class Split(NamedTuple):
    """What a job has learned from the last batch that the model rejected."""

    last_seq: int  # That batch's last message.
    size: int
    was_too_large: bool

    @classmethod
    def after(cls, rejection: Rejection) -> "Split":
        messages = rejection.messages
        return cls(last_seq=messages[-1].seq, size=len(messages), was_too_large=rejection.too_large)

    def next_batch(self, unread: Sequence[RecordRow]) -> Sequence[RecordRow]:
        if self.was_too_large:
            return unread[: self.size // 2]
        # A binary search for the message at fault: if one half passes, it is in the other.
        suspects = [message for message in unread if message.seq <= self.last_seq]
        if not suspects:
            return unread
        return suspects[: max(len(suspects) // 2, 1)]
