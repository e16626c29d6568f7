"""What this process knows of the threads that it has read or written, so that it need not ask the database again."""

import threading
from collections import deque
from collections.abc import Hashable, Mapping

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.lru import Lru
from ..._db.checkpoints import Thread
from .frozen import ContentKey, freeze, identity

# Estimates of what Python needs beside the data, for the cache's limit.
_THREAD_BYTES = 2000
_ENTRY_BYTES = 150

_RECENT_CHECKPOINTS = 8


class KnownThread:
    """One thread and its messages, as one serde reads them. It holds good while the thread keeps its token."""

    def __init__(self, thread: Thread, serde: SerializerProtocol) -> None:
        self.thread = thread
        self.serde = serde  # Held so that its id, which is part of the cache's key, is not reused.
        self.writing = threading.Lock()  # Two guesses at the next message's number would only spoil each other.
        self.number_by_key: dict[ContentKey, int] = {}
        self.frozen_by_number: dict[int, bytes] = {}
        # The numbers and the messages of the last long list read. One attribute, so that threads see a matching pair.
        self.last_read: tuple[list[int], list[bytes]] = [], []
        self.whole_checkpoints: deque[str] = deque(maxlen=_RECENT_CHECKPOINTS)  # Their values are all stored.
        self.bytes = _THREAD_BYTES + len(thread.name)

    def add_numbers(self, numbers: Mapping[ContentKey, int]) -> None:
        self.number_by_key.update(numbers)
        self.bytes += sum(len(key or "") + _ENTRY_BYTES for key in numbers)

    def add_message(self, number: int, message: BaseMessage) -> None:
        [frozen] = freeze([message])
        if frozen and number not in self.frozen_by_number:
            self.frozen_by_number[number] = frozen
            self.bytes += len(frozen) + _ENTRY_BYTES
        key = frozen or identity(message)
        if key and key not in self.number_by_key:
            self.number_by_key[key] = number
            self.bytes += _ENTRY_BYTES


ThreadCache = Lru[KnownThread]


def cache_key(thread_name: str, serde: SerializerProtocol) -> Hashable:
    return thread_name, id(serde)
