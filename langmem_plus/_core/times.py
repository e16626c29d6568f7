"""Stored times are integer microseconds since the epoch, in UTC."""

import time
from datetime import UTC, date, datetime, timedelta, tzinfo

from .errors import InputError

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _TICK
LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _TICK


def micros(moment: date | str, name: str = "the time") -> int:
    """A datetime, a date or ISO 8601 text as stored. One without a time zone is taken as UTC."""
    stored = bound(moment, name)
    if not EARLIEST <= stored <= LATEST:
        raise InputError(f"{name} must be within the years 1 to 9999 in UTC, and {moment} is not. Give the real time.")
    return stored


def bound(moment: date | str, name: str = "the time") -> int:
    """As `micros`, for a time that is only compared with others, and so may lie beyond them all."""
    try:
        parsed = (
            moment
            if isinstance(moment, datetime)
            else datetime.fromisoformat(moment if isinstance(moment, str) else moment.isoformat())
        )
        return ((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)) - _EPOCH) // _TICK
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{name} must be a datetime or ISO 8601 text such as '2025-03-01', not {moment!r}.") from None


def optional_bound(moment: date | str | None, name: str) -> int | None:
    return None if moment is None else bound(moment, name)


def optional_micros(moment: date | str | None, name: str) -> int | None:
    return None if moment is None else micros(moment, name)


def span(duration: timedelta) -> int:
    return duration // _TICK


def moment(stored: int) -> datetime:
    """The first release stored times that no datetime can hold. They read as the nearest that one can."""
    return _EPOCH + min(max(stored, EARLIEST), LATEST) * _TICK


def local_moment(stored: int, zone: tzinfo | None) -> datetime:
    """A stored time in a time zone. On the calendar's first and last day, a zone's offset could overflow it."""
    return moment(min(max(stored, EARLIEST + DAY), LATEST - DAY)).astimezone(zone)


def optional_moment(stored: int | None) -> datetime | None:
    return None if stored is None else moment(stored)


def real_now() -> int:
    """Leases, debouncing and back-off run on this, whatever the application's clock says.

    It can step back, so it is for the times that processes share. A wait is measured by `time.monotonic`.
    """
    return time.time_ns() // 1000
