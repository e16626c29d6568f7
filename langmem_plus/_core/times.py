"""Stored times are integer microseconds since the epoch, in UTC."""

import time
from datetime import UTC, date, datetime, timedelta

from .errors import InputError

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def micros(moment: date | str, name: str = "the time") -> int:
    """A datetime, a date or ISO 8601 text as stored. One without a time zone is taken as UTC."""
    try:
        parsed = (
            moment
            if isinstance(moment, datetime)
            else datetime.fromisoformat(moment if isinstance(moment, str) else moment.isoformat())
        )
        return ((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)) - _EPOCH) // _TICK
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{name} must be a datetime or ISO 8601 text such as '2025-03-01', not {moment!r}.") from None


def optional_micros(moment: date | str | None, name: str) -> int | None:
    return None if moment is None else micros(moment, name)


def span(duration: timedelta) -> int:
    return duration // _TICK


def moment(stored: int) -> datetime:
    return _EPOCH + stored * _TICK


def optional_moment(stored: int | None) -> datetime | None:
    return None if stored is None else moment(stored)


def real_now() -> int:
    """Leases, debouncing and back-off run on this, whatever the application's clock says."""
    return time.time_ns() // 1000
