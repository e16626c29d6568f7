"""Checks of callers' arguments, with errors that name the argument."""

import os
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from .errors import InputError
from .records import KINDS, USUAL_KINDS, Kind
from .times import LATEST, span

T = TypeVar("T")

_MAX_TTL = timedelta(days=365_000)


def count(value: object, name: str, minimum: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return value


def share(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def choice(value: object, name: str, options: Sequence[T]) -> T:
    for option in options:
        if value == option:
            return option
    raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def text(value: object, name: str, limit: int) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be a string with something in it, not {value!r}.")
    if len(value) > limit:
        raise InputError(f"{name} has {len(value):,} characters and the limit is {limit:,}. Shorten or split it.")
    return value


def expiry(ttl: object, start: int) -> int | None:
    """When a lifetime that begins at `start` ends."""
    if ttl is None:
        return None
    if not isinstance(ttl, timedelta) or not timedelta(0) < ttl < _MAX_TTL:
        raise InputError(f"ttl must be a positive timedelta, such as timedelta(days=7), not {ttl!r}.")
    end = start + span(ttl)
    if end > LATEST:
        raise InputError("The ttl would end after the year 9999. Shorten it, or pass none.")
    return end


def kinds(value: object) -> tuple[Kind, ...]:
    """One kind or several, or None for all but lessons."""
    if value is None:
        return USUAL_KINDS
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (choice(value, "A kind", KINDS),)
    return tuple(choice(kind, "A kind", KINDS) for kind in value)


def path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"{name} must be a path, not {value!r}.")
    return Path(value).expanduser()
