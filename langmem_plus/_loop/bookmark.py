"""Finding a place in a thread again. Running summaries and recalled blocks are stored under a message's marker."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from langchain_core.messages import BaseMessage

from .._core.text import digest
from .conversation import message_ids


def markers_of(messages: Sequence[BaseMessage], *, stable_ids: bool) -> list[str]:
    """For each message its id, or where that can't be relied on, a hash of all that was said up to it."""
    ids = message_ids(messages)
    if stable_ids and len(ids) == len(messages):
        return ids
    histories = list(accumulate((message.text for message in messages), digest, initial=""))[1:]
    if not stable_ids:
        return histories
    return [message.id or history for message, history in zip(messages, histories, strict=True)]


class Bookmark:
    """`cut` is the index of the latest message that has a stored summary before it, or 0. `summary` is that one."""

    def __init__(self, markers: Sequence[str], summaries: Mapping[str, str]) -> None:
        self.cut, self.summary = 0, ""
        if not summaries:
            return
        for index in reversed(range(len(markers))):
            if markers[index] in summaries:
                self.cut, self.summary = index, summaries[markers[index]]
                break
