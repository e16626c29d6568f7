"""Checking that a store value, metadata or a filter is JSON."""

import math
from collections.abc import Mapping
from typing import Any

from .errors import InputError
from .text import clean


def json_copy(value: object, max_depth: int, where: str = "value") -> Any:
    """A copy made of JSON's types alone, or an error that points at what is not."""
    if max_depth < 0:
        raise InputError(
            "A store value, metadata or a filter is nested too deeply. Flatten it, or raise Policy.max_nesting."
        )
    if _is_scalar(value):
        return value
    if isinstance(value, Mapping):
        if not all(map(_is_valid_text, value)):
            raise InputError(f"The keys of {where} must be strings.")
        return {key: json_copy(item, max_depth - 1, f"{where}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_copy(item, max_depth - 1, where) for item in value]
    raise InputError(f"{where} holds a {type(value).__name__} that is not valid JSON. Convert it to text or a number.")


def _is_scalar(value: object) -> bool:
    if isinstance(value, str):
        return clean(value) == value
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, int)


def _is_valid_text(value: object) -> bool:
    return isinstance(value, str) and clean(value) == value
