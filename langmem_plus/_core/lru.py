"""A cache bounded by bytes."""

import threading
from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class Lru(Generic[T]):
    """Drops the least recently used entries, and never holds more than `limit` bytes. Threads may share it."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        # Each value is held with its size, which only the caller can tell.
        self._entries: LRUCache[Hashable, tuple[T, int]] = LRUCache(limit, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    @property
    def bytes(self) -> int:
        return int(self._entries.currsize)

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            value, _ = self._entries.get(key, (None, 0))
        return value

    def put(self, key: Hashable, value: T, size: int) -> None:
        with self._lock:
            self._entries.pop(key, None)  # The old value goes even if the new one is too large to keep.
            if size <= self.limit:
                self._entries[key] = value, size
