"""The application's idea of the time."""

from collections.abc import Callable
from datetime import UTC, datetime

from .errors import InputError
from .labels import Labels
from .times import micros

_REMEMBERED_SCOPES = 10_000


class AppClock:
    """Dates records and decides what has expired. Leases and back-off use the real time instead."""

    def __init__(self, read: Callable[[], datetime] | None) -> None:
        if read is not None and not callable(read):
            raise InputError("clock= takes a function that returns the time, such as lambda: datetime.now(UTC).")
        self._read = read or (lambda: datetime.now(UTC))
        self._last_writes: dict[Labels, int] = {}  # The least recently written scope comes first.

    def today(self) -> datetime:
        """The present, in the clock's own time zone."""
        now = self._read()
        if not isinstance(now, datetime) or now.tzinfo is None:
            raise InputError(f"clock= must return an aware datetime, such as datetime.now(UTC), not {now!r}.")
        return now

    def now(self) -> int:
        """The present, as times are stored."""
        return micros(self.today())

    def time_of_write(self, scope: Labels) -> int:
        """The present, but never before this process's last write to the scope: the clock may have stepped back."""
        time = max(self.now(), self._last_writes.pop(scope, 0))
        self._last_writes[scope] = time
        if len(self._last_writes) > _REMEMBERED_SCOPES:
            for old in list(self._last_writes)[: _REMEMBERED_SCOPES // 2]:
                self._last_writes.pop(old, None)
        return time
