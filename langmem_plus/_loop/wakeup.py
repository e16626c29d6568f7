"""How a use case tells the worker, which sits in a higher layer, that there is something to do."""

from collections.abc import Callable
from enum import Enum, auto


class Reason(Enum):
    IN_USE = auto()
    RECORDS_CHANGED = auto()
    JOB_DUE = auto()


class Wakeup:
    def __init__(self) -> None:
        self._listener: Callable[[Reason], None] = lambda _: None

    def listen(self, listener: Callable[[Reason], None]) -> None:
        self._listener = listener

    def in_use(self) -> None:
        """Start the worker's threads, if they have not started. Opening an idle memory starts none."""
        self._listener(Reason.IN_USE)

    def records_changed(self) -> None:
        """There may be pieces to embed and to send to Chroma."""
        self._listener(Reason.RECORDS_CHANGED)

    def job_due(self) -> None:
        """As `records_changed`, and a session may be ready for consolidation."""
        self._listener(Reason.JOB_DUE)
