"""Times as files spell them. 01/02/2024 is never guessed."""

import re
from contextlib import suppress
from datetime import datetime

from dateutil import parser

from .._core.errors import InputError
from .._core.times import DAY, SECOND, micros

_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[./-](\d\d?)[./-]\d\d(?:\d\d)?\b")
_MONTHS = 12
_SPREADSHEET_DAYS = re.compile(r"\d{5}([.,]\d+)?")
_SPREADSHEET_EPOCH = -25569 * DAY  # 30 December 1899
_UNIX_SECONDS = re.compile(r"\d{9,10}(\.\d+)?")
_UNIX_MILLISECONDS = re.compile(r"\d{12,13}(\.0+)?")
_MILLISECOND = SECOND // 1000
# They differ in year, month and day, so a text gives one answer under both only if it has a whole date.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)  # noqa: DTZ001


class Dates:
    """Reads one source's times. Go through the source twice, so that a 31/12 anywhere settles the order for all."""

    def __init__(self, day_first: bool | None) -> None:
        self._day_first = day_first
        self._is_first_pass = True
        self._orders_seen: set[bool] = set()  # True for a date with the day first, False for the month first.

    def end_first_pass(self) -> None:
        """From now on, a date whose order is still open is an error."""
        self._is_first_pass = False

    def read(self, value: object) -> int | None:
        """A time in microseconds, or None for an empty value."""
        if value is None or value == "":
            return None
        if isinstance(value, datetime):
            return micros(value)
        text = str(value).strip()
        if _SPREADSHEET_DAYS.fullmatch(text):
            days = float(text.replace(",", "."))
            return _SPREADSHEET_EPOCH + round(days * DAY)
        if _UNIX_SECONDS.fullmatch(text):
            return round(float(text) * SECOND)
        if _UNIX_MILLISECONDS.fullmatch(text):
            return round(float(text) * _MILLISECOND)
        with suppress(InputError):
            return micros(text)  # ISO 8601
        return self._read_free_form(text)

    def _read_free_form(self, text: str) -> int:
        day_first = self._is_day_first(text)
        with suppress(ValueError, OverflowError):
            one, other = (
                parser.parse(text, dayfirst=day_first, default=default, tzinfos=_zone_offset) for default in _DEFAULTS
            )
            if one == other:
                return micros(one)
        raise InputError(f"{text!r} is not a date. Write it as 2025-03-01 or 2025-03-01T14:30:00+01:00.")

    def _is_day_first(self, text: str) -> bool:
        match = _DAY_AND_MONTH.match(text)
        if match is None:
            return False
        if self._day_first is not None:
            return bool(self._day_first)
        first, second = int(match[1]), int(match[2])
        if first == second:
            return False  # Both orders give the same date.
        if max(first, second) > _MONTHS:
            day_first = first > _MONTHS
            self._orders_seen.add(day_first)
            return day_first
        is_settled = len(self._orders_seen) == 1
        if not is_settled and not self._is_first_pass:
            raise InputError(
                f"{text!r} could have the day or the month first. Say which: --day-first or --month-first (day_first=)."
            )
        return True in self._orders_seen


def _zone_offset(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError("a zone's abbreviation is ambiguous")
    return offset or 0
