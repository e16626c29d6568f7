"""Where threads wait to share a commit."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar


class _Work(Protocol):
    done: bool


W = TypeVar("W", bound=_Work)


class CommitQueue(Generic[W]):
    """All the threads whose work was committed leave at once.

    Behind a plain lock they would leave one by one, between later commits, and so few would be left to share those.
    """

    def __init__(self) -> None:
        self._waiting: list[W] = []
        self._is_committing = False
        self._changed = threading.Condition()

    def join(self, work: W, commit: Callable[[Sequence[W]], None]) -> None:
        """Return when the work is done, by this thread or another. `commit` marks each piece that it is given."""
        with self._changed:
            self._waiting.append(work)
            self._changed.wait_for(lambda: work.done or not self._is_committing)
            if work.done:
                return
            group, self._waiting = self._waiting, []
            self._is_committing = True
        try:
            commit(group)
        finally:
            with self._changed:
                self._is_committing = False
                self._changed.notify_all()
