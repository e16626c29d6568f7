"""Checking an argument that is either on or off."""

from .errors import InputError


def flag(value: object, name: str) -> bool:
    """Python takes any function, and text such as "no", for true."""
    if callable(value) or isinstance(value, str):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
