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
_HOURS_AGO = re.compile(rf"(?<![\w.]){_COUNT} hours? ago\b")
_BETWEEN = re.compile(r"\bbetween (?P<first>\w+(?: \w+){0,2}?) and (?P<last>(?:\d\d? )?\w+(?: \d+){0,2})")
_Bounds = tuple[datetime, datetime]


class Period(NamedTuple):
    start: int
    end: int
    phrase: str


def find_period(text: str, now: datetime) -> Period | None:
    """The period that the text names. Days begin at midnight in the time zone of `now`."""
    text = text.lower()
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if hours := _HOURS_AGO.search(text):
        then = now - timedelta(hours=_count(hours.groupdict()))
        return Period(micros(then - timedelta(hours=1)), micros(min(then + timedelta(hours=1), now)), hours[0])
    if (between := _BETWEEN.search(text)) and (period := _between(between, now)):
        return period
    for pattern, resolve in _FORMS:
        if match := pattern.search(text):
            try:
                start, end = resolve(match.groupdict(), today)
            except (ValueError, OverflowError):  # 31 February
                continue
            if match[0].startswith("since") or text.endswith("since ", 0, match.start()):
                return Period(micros(min(start, now)), micros(now), f"since {match[0].removeprefix('since ')}")
            return Period(micros(start), micros(end), match[0])
    return None


def _between(match: re.Match[str], now: datetime) -> Period | None:
    """One end fixes the year of the other: the last if it names one, or else the first."""
    opening, closing = f"in {match['first']}", f"in {match['last']}"
    first, last = find_period(opening, now), find_period(closing, now)
    if last and re.search(_YEAR, closing):
        first = find_period(opening, moment(last.end - 1).astimezone(now.tzinfo))
    elif first and re.search(_MONTH, closing):
        last = find_period(closing, moment(first.start).astimezone(now.tzinfo) + timedelta(360))
    return Period(first.start, last.end, match[0]) if first and last and first.start < last.end else None


def _step(unit: str, count: int) -> relativedelta:
    return relativedelta(**{unit + "s": count})


def _whole(unit: str, day: datetime) -> _Bounds:
    starts = {"week": day - timedelta(day.weekday()), "month": day.replace(day=1), "year": day.replace(month=1, day=1)}
    start = starts.get(unit, day)
    return start, start + _step(unit, 1)


def _count(parts: dict[str, str]) -> int:
    return _COUNTS.get(parts["count"]) or int(parts["count"] or 1)


def _calendar(parts: dict[str, str], today: datetime) -> _Bounds:
    name = parts.get("month") or "1"
    month = int(name) if name.isdigit() else [month[:3] for month in _MONTHS].index(name[:3]) + 1
    start = today.replace(year=int(parts.get("year") or today.year), month=month, day=int(parts.get("day") or 1))
    if start > today and not parts.get("year"):
        start -= relativedelta(years=1)
    return _whole(next(unit for unit in ("day", "month", "year") if parts.get(unit)), start)


def _ago(parts: dict[str, str], today: datetime) -> _Bounds:
    day = today - _step(parts["unit"], _count(parts))
    return (day - timedelta(3), day + timedelta(4)) if parts["unit"] == "week" else _whole(parts["unit"], day)


def _weekday(parts: dict[str, str], today: datetime) -> _Bounds:
    weekend = parts["name"] == "weekend"
    target = 5 if weekend else _WEEKDAYS.index(parts["name"])
    days = (today.weekday() - target) % 7
    current = weekend and days < 2  # It is the weekend now, which is not the last one.
    start = today - timedelta(days + 7 * (parts["which"] == "last") if current else days or 7)
    return start, start + timedelta(2 if weekend else 1)


_FORMS: list[tuple[re.Pattern[str], Callable[[dict[str, str], datetime], _Bounds]]] = [
    (re.compile(rf"\b{pattern}\b"), resolve)
    for pattern, resolve in [
        (rf"{_YEAR}[-/](?P<month>\d\d)[-/](?P<day>\d\d)", _calendar),
        (rf"{_DAY} (?:of )?{_MONTH}\b(?:,? ?{_YEAR})?", _calendar),
        (rf"{_MONTH}\.? {_DAY}\b(?:,? ?{_YEAR})?", _calendar),
        (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
        (rf"(?:in|during|since|last|of|early|late|mid)[ -]{_MONTH}", _calendar),
        (rf"(?:in|during|since|of) {_YEAR}", _calendar),
        ("day before yesterday", lambda _, today: _whole("day", today - timedelta(2))),
        ("(?:yesterday|last night)", lambda _, today: _whole("day", today - timedelta(1))),
        ("(?:today|this (?:morning|afternoon))", lambda _, today: _whole("day", today)),
        (rf"{_COUNT} {_UNIT}s? ago", _ago),
        (
            rf"(?:past|the last)(?: {_COUNT})? {_UNIT}s?",
            lambda parts, today: (today - _step(parts["unit"], _count(parts)), today + timedelta(1)),
        ),
        (rf"last {_UNIT}", lambda parts, today: _whole(parts["unit"], today - _step(parts["unit"], 1))),
        (rf"this {_UNIT}", lambda parts, today: _whole(parts["unit"], today)),
        (rf"(?P<which>last|on|since) (?P<name>weekend|{'|'.join(_WEEKDAYS)})", _weekday),
        ("(?P<which>over the|at the|on the|this past) (?P<name>weekend)", _weekday),
    ]
]
