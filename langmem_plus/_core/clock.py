"""The application's idea of the time."""

from collections.abc import Callable
from datetime import UTC, datetime

from .errors import InputError
from .times import micros


class AppClock:
    """Dates records and decides what has expired. Leases and back-off use the real time instead."""

    def __init__(self, read: Callable[[], datetime] | None) -> None:
        if read is not None and not callable(read):
            raise InputError("clock= takes a function that returns the time, such as lambda: datetime.now(UTC).")
        self._read = read or (lambda: datetime.now(UTC))

    def today(self) -> datetime:
        """The present, in the clock's own time zone."""
        now = self._read()
        if not isinstance(now, datetime) or now.tzinfo is None:
            raise InputError(f"clock= must return an aware datetime, such as datetime.now(UTC), not {now!r}.")
        return now

    def now(self) -> int:
        """The present, as times are stored."""
        return micros(self.today())
