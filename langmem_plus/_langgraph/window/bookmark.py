"""Running summaries that are kept in the database, not in the state."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from langchain_core.messages import BaseMessage

from ..._core.errors import LangMemError
from ..._core.text import digest
from ..._db import scopes
from ..._use_cases import UseCases
from ..run import Run

_KEPT = 8  # Forks and subagents of one thread each have a place of their own.


class Summaries:
    """A session's stored summaries, each under a marker."""

    def __init__(self, use_cases: UseCases, run: Run) -> None:
        self._use_cases = use_cases
        try:
            with use_cases.db.read() as tx:
                self._head = scopes.find(tx, run.scope)
                self._session = scopes.find_session(tx, self._head.id, run.session) if self._head else None
                self.stored = scopes.windows(tx, self._session.id) if self._session else {}
        except LangMemError as error:
            use_cases.trouble.degrade("The running summary is made anew", error)
            self._head, self._session, self.stored = None, None, {}

    def save(self, marker: str, summary: str) -> bool:
        """Returns whether the summary is safely stored."""
        if self._head is None or self._session is None:
            return False
        try:
            with self._use_cases.db.write() as tx:
                if scopes.hold_epoch(tx, self._head.id) != self._head.epoch:
                    return False  # It may tell of something that has been forgotten meanwhile.
                scopes.add_window(tx, self._session.id, marker, summary, _KEPT)
        except LangMemError as error:
            self._use_cases.trouble.degrade("The running summary was not saved", error)
            return False
        return True


class Bookmark:
    """Where the middleware last cut a thread, and the summary up to there."""

    def __init__(self, use_cases: UseCases, run: Run, messages: Sequence[BaseMessage]) -> None:
        self.cut, self.summary = 0, ""
        self._run, self._messages, self._summaries = run, messages, Summaries(use_cases, run)
        for index in reversed(range(len(messages) if self._summaries.stored else 0)):
            if (marker := self._marker(index)) in self._summaries.stored:
                self.cut, self.summary = index, self._summaries.stored[marker]
                break

    def move(self, first_kept: BaseMessage, summary: str) -> bool:
        index = max(index for index, message in enumerate(self._messages) if message is first_kept)
        return self._summaries.save(self._marker(index), summary)

    def _marker(self, index: int) -> str:
        # With no checkpointer the caller sends the history each time, and its messages get new ids.
        return (self._run.checkpointed and self._messages[index].id) or self._histories[index]

    @cached_property
    def _histories(self) -> list[str]:
        """For each message, a hash of all that was said up to it."""
        return list(accumulate((message.text for message in self._messages), digest, initial=""))[1:]
