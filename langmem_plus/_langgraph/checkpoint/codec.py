"""Channel values to rows and back, with each message stored once per thread, under a number.

Every step of a graph passes its whole list of messages through here. So work on all of them is left to `map` and to
comparisons of lists, and loops in Python cover only the messages that are new.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.errors import InputError, StorageError, UnreadableError
from ..._db import checkpoints
from ..._db.base import Tx
from ..._db.checkpoints import Thread, Value
from ..._db.codecs import message_ranges
from ..._db.codecs.message_ranges import Ranges
from .blanking import blank
from .frozen import ContentKey, content_keys, thaw
from .known import KnownThread, ThreadCache, cache_key
from .snapshot import Snapshot, restore

_LONG_LIST = 8  # A shorter list of messages is not worth keeping as the last one read.


def dumps(serde: SerializerProtocol, value: object) -> tuple[str, bytes]:
    try:
        return serde.dumps_typed(value)
    except Exception as error:
        raise InputError(
            f"The graph's state holds a value that can't be saved ({error}). "
            "Keep state to messages and plain data, or pass a serde= that handles it."
        ) from error


def loads(serde: SerializerProtocol, kind: str, body: bytes) -> Any:
    try:
        return serde.loads_typed((kind, body))
    except Exception as error:
        raise UnreadableError(
            f"A checkpoint of type {kind!r} can't be read ({type(error).__name__}). "
            "Pass the serde= that wrote it, with the same key if it encrypts."
        ) from error


def numbers_in(ranges: Iterable[Sequence[int]]) -> Iterator[int]:
    return chain.from_iterable(range(start, stop) for start, stop in ranges)


def _as_ranges(numbers: list[int]) -> Ranges:
    first = numbers[0]
    stop = first + len(numbers)
    if numbers == list(range(first, stop)):  # The usual thread, in which no message was edited or removed.
        return [[first, stop]]
    ranges = []
    start = stop = first
    for number in numbers:
        if number != stop:
            ranges.append([start, stop])
            start = number
        stop = number + 1
    ranges.append([start, stop])
    return ranges


class ThreadCodec:
    """Serves one transaction on one thread. Call `remember` after the commit, and not before."""

    def __init__(self, tx: Tx, thread: Thread, serde: SerializerProtocol, cache: ThreadCache) -> None:
        self.thread = thread
        self.new_messages: list[tuple[int, str | None, str, bytes]] = []  # Rows, which the caller must insert.
        self._tx = tx
        self._serde = serde
        self._cache = cache
        self._cache_key = cache_key(thread.name, serde)
        known = cache.get(self._cache_key)
        if known is None or known.thread.token != thread.token:
            known = KnownThread(thread, serde)
        self._known = known
        self._new_numbers: dict[ContentKey, int] = {}  # Kept out of the cache while the transaction may still fail.
        self._blanked_ids = checkpoints.blanked(tx, thread.id) if thread.guarded else set()

    def encode(self, snapshot: Snapshot) -> Value:
        all_ranges: Ranges = []
        for ranges, messages, keys in snapshot.placeholders:
            ranges[:] = _as_ranges(self._numbers_of(messages, keys))
            all_ranges += ranges
        refs = message_ranges.encode(all_ranges) if all_ranges else None
        return Value(refs, *dumps(self._serde, snapshot.skeleton))

    def decode(self, value: Value) -> Any:
        skeleton = loads(self._serde, value.type, value.body)
        if value.refs is None:
            return skeleton
        restored = restore(skeleton, self._messages_at)
        if restored is skeleton:  # Its placeholders would pass for the graph's state.
            raise UnreadableError(
                f"Thread {self.thread.name!r} holds messages in a {type(skeleton).__name__}, which can't be read. "
                "Upgrade langmem-plus, or use the LangGraph and the serde= that wrote it."
            )
        return restored

    def pruned_values(self, ns: str, parent_id: str | None, names: Sequence[str]) -> set[str]:
        """Which of the values that a checkpoint takes over from its parent are gone, pruned while its run went on."""
        if parent_id is None or not names:
            return set()
        if self._known.whole_checkpoints.count(parent_id):
            return set()
        return set(names) - checkpoints.values(self._tx, self.thread.id, ns, names).keys()

    def remember(self, checkpoint_id: str | None = None) -> None:
        """Cache what the transaction learned, and that the checkpoint which it read or wrote is whole."""
        known = self._known
        if checkpoint_id:
            known.whole_checkpoints.append(checkpoint_id)
        next_number = max(self.thread.next_number + len(self.new_messages), known.thread.next_number)
        known.thread = self.thread._replace(next_number=next_number)
        known.add_numbers(self._new_numbers)
        self._cache.put(self._cache_key, known, known.bytes)

    def _numbers_of(self, messages: Sequence[BaseMessage], keys: list[ContentKey]) -> list[int]:
        if self._blanked_ids:
            messages, keys = self._blank_forgotten(messages, keys)
        # A list that is saved mostly begins with the one that was read, and comparing is quicker than hashing.
        read_numbers, read_keys = self._known.last_read
        numbers: list[Any] = read_numbers.copy() if keys[: len(read_keys)] == read_keys else []
        numbers += map(self._known.number_by_key.get, keys[len(numbers) :])
        if None not in numbers:
            return numbers
        unknown = [index for index, number in enumerate(numbers) if number is None]
        self._look_up_stored([messages[index].id for index in unknown if keys[index] not in self._new_numbers])
        for index in unknown:
            numbers[index] = self._number_of(messages[index], keys[index])
        return numbers

    def _blank_forgotten(
        self, messages: Sequence[BaseMessage], keys: list[ContentKey]
    ) -> tuple[Sequence[BaseMessage], list[ContentKey]]:
        """A run that is under way may still hold a forgotten message, and must not save its words again."""
        if not any(message.id in self._blanked_ids for message in messages):
            return messages, keys
        blanked = [blank(message) if message.id in self._blanked_ids else message for message in messages]
        return blanked, content_keys(blanked)

    def _look_up_stored(self, message_ids: Sequence[str | None]) -> None:
        """Find the numbers of messages that another process stored, or that the cache has dropped."""
        all_are_known = len(self._known.number_by_key) >= self.thread.next_number
        if all_are_known or not any(message_ids):
            return
        rows = checkpoints.messages_by_id(self._tx, self.thread.id, list(filter(None, message_ids)))
        for number, kind, body in rows:
            message = loads(self._serde, kind, body)
            if isinstance(message, BaseMessage):
                [key] = content_keys([message])
                if key is not None:
                    self._new_numbers[key] = number

    def _number_of(self, message: BaseMessage, key: ContentKey) -> int:
        """The number of an equal message, or else a new one, with a row in `new_messages`."""
        number = self._known.number_by_key.get(key, self._new_numbers.get(key))
        if number is not None:
            return number
        number = self.thread.next_number + len(self.new_messages)
        if isinstance(key, bytes):  # A node may be editing the live message right now, so what was frozen is stored.
            [message] = thaw([key])
        self.new_messages.append((number, message.id, *dumps(self._serde, message)))
        if key is not None:
            self._new_numbers[key] = number
        return number

    def _messages_at(self, ranges: Ranges) -> list[Any]:
        numbers = list(numbers_in(message_ranges.checked(ranges)))
        frozen: list[Any] = list(map(self._known.frozen_by_number.get, numbers))
        # All before the first unknown message, which is usually the last turn's, needs no further look.
        cached = frozen.index(None) if None in frozen else len(frozen)
        if cached >= _LONG_LIST:
            self._known.last_read = numbers[:cached], frozen[:cached]
        messages: list[Any] = thaw(frozen[:cached])
        if cached < len(numbers):
            messages += self._read_rest(numbers[cached:], frozen[cached:])
        return messages

    def _read_rest(self, numbers: list[int], frozen: list[bytes | None]) -> list[Any]:
        """Messages of which some are in the cache, and the others only in the database."""
        wanted = list(zip(numbers, frozen, strict=True))
        unknown = [number for number, packed in wanted if packed is None]
        stored = checkpoints.messages(self._tx, self.thread.id, unknown)
        if len(stored) != len(set(unknown)):
            raise StorageError(f"Thread {self.thread.name!r} is missing stored messages. Restore it from a backup.")
        return [thaw([packed])[0] if packed else self._load(number, *stored[number]) for number, packed in wanted]

    def _load(self, number: int, kind: str, body: bytes) -> Any:
        message = loads(self._serde, kind, body)
        if isinstance(message, BaseMessage):  # A strict serde gives a dict for a class that it does not allow.
            self._known.add_message(number, message)
        return message
