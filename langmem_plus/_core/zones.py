"""Time zones as people name them."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache, lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = re.compile(r"(?:\b(?:utc|gmt) ?|^)([+−-]) ?(\d\d?)(?::?([0-5]\d))?\b", re.IGNORECASE)
_MAX_OFFSET_HOURS = 14
_WORD = re.compile(r"[\w/+-]+")
# Abbreviations that the zone database lacks, or knows only without their summer time.
_ABBREVIATIONS = {
    "US/Pacific": "pst pdt pt",
    "US/Mountain": "mst mdt mt",
    "US/Central": "cst cdt ct",
    "US/Eastern": "est edt et",
    "Europe/London": "bst uk",
    "CET": "cest central_european central_europe",
    "EET": "eest eastern_european",
    "Asia/Kolkata": "ist india",
    "Asia/Tokyo": "jst",
    "Australia/Sydney": "aest aedt",
}


@lru_cache(maxsize=1024)
def zone_named(text: str) -> tzinfo | None:
    """The zone in "Europe/Berlin", "New York time", "PST" or "UTC+5:30". None if it names none."""
    words = _WORD.findall(text[:200].casefold())
    names = _names()
    if exact := next((names[word] for word in words if "/" in word and word in names), None):
        return ZoneInfo(exact)
    if offset := _OFFSET.search(text.strip()):
        return _fixed(offset)
    pairs = [f"{first}_{second}" for first, second in pairwise(words)]
    return next((ZoneInfo(names[word]) for word in (*pairs, *words) if word in names), None)


def _fixed(offset: re.Match[str]) -> tzinfo | None:
    sign, hours, minutes = offset.groups()
    if int(hours) > _MAX_OFFSET_HOURS:
        return None
    ahead = timedelta(hours=int(hours), minutes=int(minutes or 0))
    return timezone(ahead if sign == "+" else -ahead)


@cache
def _names() -> dict[str, str]:
    """Only names from this table reach `ZoneInfo`, which reads a file."""
    zones = available_timezones()
    names = {zone.rpartition("/")[2].casefold(): zone for zone in sorted(zones)}
    names |= {zone.casefold(): zone for zone in zones}
    return names | {short: zone for zone, shorts in _ABBREVIATIONS.items() if zone in zones for short in shorts.split()}
