"""English expressions of time, resolved against the moment they were said."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from .times import micros, moment

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "a few": 3, "few": 3} | {word: n for n, word in enumerate(NUMBERS, 1)}
_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + "|sept)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = r"(?P<count>\d{1,3}|" + "|".join(sorted(_COUNTS, key=len, reverse=True)) + ")"
_UNIT = "(?P<unit>day|week|month|year)"
_ANY_TIME_WORD = re.compile(rf"\d|day\b|\b(?:ago|last|past|this|weekend|{_MONTH})\b")
_HOURS_AGO = re.compile(rf"(?<![\w.]){_COUNT} hours? ago\b")
_BETWEEN = re.compile(r"\bbetween (?P<first>\w+(?: \w+){0,2}?) and (?P<last>(?:\d\d? )?\w+(?: \d+){0,2})")
_SATURDAY = _WEEKDAYS.index("saturday")
_ABOUT_A_YEAR = timedelta(days=360)  # Short of a year, so that the first month is not reached again.

_Bounds = tuple[datetime, datetime]
_Parts = dict[str, str]  # A pattern's named groups.


class Period(NamedTuple):
    """From `start` up to but not including `end`, and the words that name it."""

    start: int
    end: int
    phrase: str


def find_period(text: str, now: datetime) -> Period | None:
    """The period that the text names. Days begin at midnight in the time zone of `now`."""
    text = text.lower()
    if not _ANY_TIME_WORD.search(text):  # Most texts name no time, and this is far quicker than trying each form.
        return None
    try:
        return _hours_ago(text, now) or _between(text, now) or _first_form(text, now)
    except (OverflowError, ValueError):  # The period would pass an end of the calendar.
        return None


def _hours_ago(text: str, now: datetime) -> Period | None:
    match = _HOURS_AGO.search(text)
    if match is None:
        return None
    then = now - timedelta(hours=_count(match.groupdict()))
    margin = timedelta(hours=1)
    return Period(start=micros(then - margin), end=micros(min(then + margin, now)), phrase=match[0])


def _between(text: str, now: datetime) -> Period | None:
    """One end fixes the year of the other: the last if it names one, or else the first."""
    match = _BETWEEN.search(text)
    if match is None:
        return None
    opening, closing = f"in {match['first']}", f"in {match['last']}"
    first = find_period(opening, now)
    last = find_period(closing, now)
    if last and re.search(_YEAR, closing):
        first = find_period(opening, moment(last.end - 1).astimezone(now.tzinfo))
    elif first and re.search(_MONTH, closing):
        last = find_period(closing, moment(first.start).astimezone(now.tzinfo) + _ABOUT_A_YEAR)

    if first is None or last is None or first.start >= last.end:
        return None
    return Period(start=first.start, end=last.end, phrase=match[0])


def _first_form(text: str, now: datetime) -> Period | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for pattern, resolve in _FORMS:
        match = pattern.search(text)
        if match is None:
            continue
        try:
            start, end = resolve(match.groupdict(), today)
        except (ValueError, OverflowError):  # 31 February
            continue
        lasts_until_now = match[0].startswith("since") or text.endswith("since ", 0, match.start())
        if lasts_until_now:
            phrase = f"since {match[0].removeprefix('since ')}"
            return Period(start=micros(min(start, now)), end=micros(now), phrase=phrase)
        return Period(start=micros(start), end=micros(end), phrase=match[0])
    return None


def _step(unit: str, count: int) -> relativedelta:
    return relativedelta(**{unit + "s": count})


def _whole(unit: str, day: datetime) -> _Bounds:
    """The day, week, month or year that holds this day."""
    starts = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }
    return starts[unit], starts[unit] + _step(unit, 1)


def _count(parts: _Parts) -> int:
    written = parts["count"]
    if not written:  # "the past week"
        return 1
    return _COUNTS.get(written) or int(written)


def _month_number(written: str) -> int:
    if written.isdigit():
        return int(written)
    abbreviations = [month[:3] for month in _MONTHS]
    return abbreviations.index(written[:3]) + 1


def _calendar(parts: _Parts, today: datetime) -> _Bounds:
    """A date, a month or a year. With no year named, it is the latest that has begun."""
    start = today.replace(
        year=int(parts.get("year") or today.year),
        month=_month_number(parts.get("month") or "january"),
        day=int(parts.get("day") or 1),
    )
    if start > today and not parts.get("year"):
        start -= relativedelta(years=1)
    finest_unit = next(unit for unit in ("day", "month", "year") if parts.get(unit))
    return _whole(finest_unit, start)


def _ago(parts: _Parts, today: datetime) -> _Bounds:
    day = today - _step(parts["unit"], _count(parts))
    if parts["unit"] == "week":  # "Two weeks ago" means the days around then, not a week of the calendar.
        return day - timedelta(days=3), day + timedelta(days=4)
    return _whole(parts["unit"], day)


def _up_to_today(parts: _Parts, today: datetime) -> _Bounds:
    return today - _step(parts["unit"], _count(parts)), today + timedelta(days=1)


def _previous(parts: _Parts, today: datetime) -> _Bounds:
    return _whole(parts["unit"], today - _step(parts["unit"], 1))


def _current(parts: _Parts, today: datetime) -> _Bounds:
    return _whole(parts["unit"], today)


def _weekday(parts: _Parts, today: datetime) -> _Bounds:
    """The latest such day before today."""
    if parts["name"] == "weekend":
        return _weekend(parts, today)
    days_back = (today.weekday() - _WEEKDAYS.index(parts["name"])) % 7 or 7
    return _whole("day", today - timedelta(days=days_back))


def _weekend(parts: _Parts, today: datetime) -> _Bounds:
    saturday = today - timedelta(days=(today.weekday() - _SATURDAY) % 7)
    is_weekend_now = today.weekday() >= _SATURDAY
    if is_weekend_now and parts["which"] == "last":
        saturday -= timedelta(weeks=1)
    return saturday, saturday + timedelta(days=2)


# Tried in order, so the more exact forms come first.
_FORMS: list[tuple[re.Pattern[str], Callable[[_Parts, datetime], _Bounds]]] = [
    (re.compile(rf"\b{pattern}\b"), resolve)
    for pattern, resolve in [
        (rf"{_YEAR}[-/](?P<month>\d\d)[-/](?P<day>\d\d)", _calendar),
        (rf"{_DAY} (?:of )?{_MONTH}\b(?:,? ?{_YEAR})?", _calendar),
        (rf"{_MONTH}\.? {_DAY}\b(?:,? ?{_YEAR})?", _calendar),
        (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
        (rf"(?:in|during|since|last|of|early|late|mid)[ -]{_MONTH}", _calendar),
        (rf"(?:in|during|since|of) {_YEAR}", _calendar),
        ("day before yesterday", lambda _, today: _whole("day", today - timedelta(days=2))),
        ("(?:yesterday|last night)", lambda _, today: _whole("day", today - timedelta(days=1))),
        ("(?:today|this (?:morning|afternoon))", lambda _, today: _whole("day", today)),
        (rf"{_COUNT} {_UNIT}s? ago", _ago),
        (rf"(?:past|the last)(?: {_COUNT})? {_UNIT}s?", _up_to_today),
        (rf"last {_UNIT}", _previous),
        (rf"this {_UNIT}", _current),
        (rf"(?P<which>last|on|since) (?P<name>weekend|{'|'.join(_WEEKDAYS)})", _weekday),
        ("(?P<which>over the|at the|on the|this past) weekend", _weekend),
    ]
]
