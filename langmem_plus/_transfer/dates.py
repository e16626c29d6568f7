"""Times as files spell them. 01/02/2024 is never guessed."""

import re
from contextlib import suppress
from datetime import datetime

from dateutil import parser

from .._core.errors import InputError
from .._core.times import DAY, SECOND, micros

_NUMERIC = re.compile(r"\s*(\d\d?)[./-](\d\d?)[./-]\d\d(?:\d\d)?\b")
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)  # noqa: DTZ001
_SPREADSHEET_EPOCH = -25569 * DAY


class Dates:
    """Read a source once while `learning`, so that a 31/12 anywhere in it settles the order for the whole."""

    def __init__(self, day_first: bool | None) -> None:
        self.learning = True
        self._day_first = day_first
        self._seen: set[bool] = set()

    def read(self, value: object) -> int | None:
        if value is None or value == "":
            return None
        if isinstance(value, datetime):
            return micros(value)
        text = str(value).strip()
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            return _SPREADSHEET_EPOCH + round(float(text.replace(",", ".")) * DAY)
        if re.fullmatch(r"\d{9,10}(\.\d+)?|\d{12,13}(\.0+)?", text):  # Seconds or milliseconds.
            return round(float(text) * (SECOND if float(text) < 1e11 else 1000))
        with suppress(InputError):
            return micros(text)
        day_first = self._order(text)
        with suppress(ValueError, OverflowError):
            # Two defaults give one answer only if the text has a whole date.
            one, other = (parser.parse(text, dayfirst=day_first, default=each, tzinfos=_zone) for each in _DEFAULTS)
            if one == other:
                return micros(one)
        raise InputError(f"{text!r} is not a date. Write it as 2025-03-01 or 2025-03-01T14:30:00+01:00.")

    def _order(self, text: str) -> bool:
        if not (match := _NUMERIC.match(text)):
            return False
        first, second = int(match[1]), int(match[2])
        if self._day_first is not None or first == second:
            return bool(self._day_first)
        if first > 12 or second > 12:
            self._seen.add(first > 12)
            return first > 12
        if len(self._seen) != 1 and not self.learning:
            raise InputError(
                f"{text!r} could have the day or the month first. Say which: --day-first or --month-first (day_first=)."
            )
        return True in self._seen


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError("a zone's abbreviation is ambiguous")
    return offset or 0
