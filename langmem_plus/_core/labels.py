"""Scope labels and session names: the identifiers that callers choose."""

import json
from collections.abc import Iterable
from functools import lru_cache
from uuid import UUID

from .errors import InputError, ScopeError
from .text import clean

Labels = tuple[str, ...]
MAX_NAME_CHARS = 512


def name(value: object, what: str, error: type[InputError] = InputError) -> str:
    """An identifier as text, so that 42 and "42" are one name."""
    if isinstance(value, bool) or not isinstance(value, str | int | UUID) or value == "":
        raise error(f"{what} must be a non-empty string, an integer or a UUID, not {value!r}.")
    # A string enum's own `str` gives the member's name, and it is the value that is meant.
    text = str.__str__(value) if isinstance(value, str) else str(value)
    if len(text) > MAX_NAME_CHARS or clean(text) != text:
        raise error(f"{what} must be valid Unicode of at most {MAX_NAME_CHARS} characters. Pass a shorter id.")
    return text


def labels(values: Iterable[object]) -> Labels:
    found = tuple(name(value, "A scope label", ScopeError) for value in values)
    if not found:
        raise ScopeError("A scope needs at least one label, as in memory.scope('ada'). There is no shared default.")
    return found


def as_labels(value: object) -> Labels:
    """One label, or a sequence of them."""
    return labels(value if isinstance(value, tuple | list) else (value,))


@lru_cache(maxsize=4096)
def encode(scope: Labels) -> str:
    """The key that a scope is stored under. It is compared as text, so its form can never change."""
    return json.dumps(scope, separators=(",", ":"))


def decode(stored: str) -> Labels:
    return tuple(json.loads(stored))
