"""Finding where a thread was last cut. A running summary is stored under a marker of the first message after it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from langchain_core.messages import BaseMessage

from .._core.text import digest


class Bookmark:
    """`cut` is the index of the latest message that has a stored summary before it, or 0. `summary` is that one."""

    def __init__(self, messages: Sequence[BaseMessage], summaries: Mapping[str, str], *, stable_ids: bool) -> None:
        self._messages = messages
        self._stable_ids = stable_ids
        self.cut, self.summary = self._find(summaries) if summaries else (0, "")

    def marker_of(self, first_kept: BaseMessage) -> str:
        """The marker under which to store the summary of all that comes before this message."""
        index = max(index for index, message in enumerate(self._messages) if message is first_kept)
        return self._marker(index)

    def _find(self, summaries: Mapping[str, str]) -> tuple[int, str]:
        for index in reversed(range(len(self._messages))):
            marker = self._marker(index)
            if marker in summaries:
                return index, summaries[marker]
        return 0, ""

    def _marker(self, index: int) -> str:
        message_id = self._messages[index].id
        if self._stable_ids and message_id:
            return message_id
        return self._history_digests[index]

    @cached_property
    def _history_digests(self) -> list[str]:
        """For each message, a hash of all that was said up to it."""
        return list(accumulate((message.text for message in self._messages), digest, initial=""))[1:]
