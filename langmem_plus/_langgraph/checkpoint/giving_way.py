"""Long work in Python that does not hold up the process's other threads."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_STRETCH = 0.0001  # Seconds of work between two pauses.


def giving_way(items: Iterable[T]) -> Iterator[T]:
    """Let other threads run between items. Each of a turn's many queries would otherwise wait 5 ms for the GIL."""
    resumed = time.perf_counter()
    for item in items:
        if time.perf_counter() - resumed > _STRETCH:
            time.sleep(0)
            resumed = time.perf_counter()
        yield item
