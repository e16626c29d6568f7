"""Checking an argument that is either on or off."""

from .errors import InputError

_READS_AS_FALSE = ("false", "no", "off", "0")


def flag(value: object, name: str) -> bool:
    """Python takes any function, and text such as "no", for true."""
    if callable(value) or (isinstance(value, str) and value.strip().lower() in _READS_AS_FALSE):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
