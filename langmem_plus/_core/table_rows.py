"""The rows in which a result is shown as a table."""

from typing import Any

from .display import Shown


def rows_of(value: Shown) -> list[dict[str, Any]]:
    """For the command line. The method is private only to keep it out of the results' public API."""
    return value._rows()
