"""Where the middleware last cut a thread, and the summary up to there. It is kept in the database, not in the state."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from ..._core.errors import LangMemError
from ..._core.text import digest
from ..._db import scopes
from ..._loop.engine import Engine
from ..run import Run

_KEPT = 8  # Forks and subagents of one thread each have a place of their own.


class Bookmark:
    def __init__(self, engine: Engine, run: Run, messages: Sequence[BaseMessage]) -> None:
        self.cut, self.summary = 0, ""
        self._engine, self._run, self._messages = engine, run, messages
        try:
            with engine.db.read() as tx:
                self._head = scopes.find(tx, run.scope)
                self._session = scopes.find_session(tx, self._head.id, run.session) if self._head else None
                windows = scopes.windows(tx, self._session.id) if self._session else {}
        except LangMemError as error:
            engine.degrade("The running summary is made anew", error)
            self._head, self._session, windows = None, None, {}
        for index in reversed(range(len(messages) if windows else 0)):
            if (marker := self._marker(index)) in windows:
                self.cut, self.summary = index, windows[marker]
                break

    def move(self, first_kept: BaseMessage, summary: str) -> bool:
        """Returns whether the summary is safely stored."""
        if self._head is None or self._session is None:
            return False
        index = max(index for index, message in enumerate(self._messages) if message is first_kept)
        try:
            with self._engine.db.write() as tx:
                if scopes.hold_epoch(tx, self._head.id) != self._head.epoch:
                    return False  # It may tell of something that has been forgotten meanwhile.
                scopes.add_window(tx, self._session.id, self._marker(index), summary, _KEPT)
        except LangMemError as error:
            self._engine.degrade("The running summary was not saved", error)
            return False
        return True

    def _marker(self, index: int) -> str:
        message = self._messages[index]
        # With no checkpointer the caller sends the history each time, and its messages get new ids.
        return (
            message.id if self._run.checkpointed and message.id else digest(index, self._messages[0].text, message.text)
        )
