"""Channel values to rows and back, with each message stored once per thread."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _DeltaSnapshot, _TranscriptRef, _TranscriptWrite
from langgraph.types import Send

from ..._core.errors import InputError, StorageError, UnreadableError
from ..._core.lru import Lru
from ..._db import checkpoints
from ..._db.base import Tx
from ..._db.checkpoints import Thread, Value
from .blanking import blank
from .frozen import freeze, identity, thaw

_MANY, _ONE = "\0messages", "\0message"
_DEPTH = 4
_LONG = 8
_ENTRY_BYTES = 150
Ranges = list[list[int]]


class Known:
    """What this process knows of one thread and its messages, as one serde reads them."""

    def __init__(self, thread: Thread, serde: SerializerProtocol) -> None:
        self.thread = thread
        self.writing = threading.Lock()  # Two guesses at the next message's number would only spoil each other.
        self.serde = serde  # Held so that its id, which is part of the cache's key, is not reused.
        self.numbers: dict[bytes | str | None, int] = {}
        self.frozen: dict[int, bytes] = {}
        self.longest: tuple[list[int], list[bytes]] = [], []  # The last long list read: its numbers and its messages.
        self.whole: deque[str] = deque(maxlen=8)  # Recent checkpoints, whose values are all stored.
        self.bytes = 2000 + len(thread.name)


Cache = Lru[Known]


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


class Snapshot:
    """A value with its messages frozen. It is taken before any wait for the database, since nodes edit in place."""

    def __init__(self, value: object) -> None:
        if isinstance(value, _TranscriptWrite | _TranscriptRef):
            raise InputError(
                "This checkpointer does not store TranscriptChannel, and has no need to: it already stores each "
                "message once. Declare the key with add_messages instead."
            )
        self.runs: list[tuple[Ranges, list[BaseMessage], list[Any]]] = []
        try:
            self.skeleton = value if type(value) in _ATOMS else _walk(value, self._swap, _DEPTH)
        except _LookAlike:
            self.skeleton, self.runs = value, []

    def _swap(self, item: Any) -> Any:
        one = isinstance(item, BaseMessage)
        if one or (type(item) is list and item and all(issubclass(t, BaseMessage) for t in set(map(type, item)))):
            messages = [item] if one else list(item)
            self.runs.append(([], messages, _keys(messages)))
            return {_ONE if one else _MANY: self.runs[-1][0]}
        if type(item) is dict and (_ONE in item or _MANY in item):
            raise _LookAlike
        return item


def _keys(messages: Sequence[BaseMessage]) -> list[Any]:
    keys: list[Any] = freeze(messages)
    return [key or identity(each) for key, each in zip(keys, messages, strict=True)] if None in keys else keys


class Codec:
    """Serves one transaction on one thread. Call `remember` after the commit, and not before."""

    def __init__(self, tx: Tx, thread: Thread, serde: SerializerProtocol, cache: Cache) -> None:
        self._tx, self.thread, self._serde, self._cache = tx, thread, serde, cache
        self._key = thread.name, id(serde)
        known = cache.get(self._key)
        self._known = known if known and known.thread.token == thread.token else Known(thread, serde)
        self.new_messages: list[tuple[int, str | None, str, bytes]] = []
        self._new_numbers: dict[bytes | str | None, int] = {}
        self._blanked = checkpoints.blanked(tx, thread.id) if thread.guarded else set()

    def encode(self, snapshot: Snapshot) -> Value:
        refs: Ranges = []
        for slot, messages, keys in snapshot.runs:
            slot[:] = _ranges(self._numbers(messages, keys))
            refs += slot
        return Value(str(refs) if refs else None, *dumps(self._serde, snapshot.skeleton))

    def decode(self, value: Value) -> Any:
        def swap(item: Any) -> Any:
            if type(item) is dict and _MANY in item:
                return self._messages(item[_MANY])
            return self._messages(item[_ONE])[0] if type(item) is dict and _ONE in item else item

        skeleton = loads(self._serde, value.type, value.body)
        return skeleton if value.refs is None else _walk(skeleton, swap, _DEPTH)

    def lacking(self, ns: str, parent: str | None, names: Sequence[str]) -> set[str]:
        """Which of the values that a checkpoint takes over from its parent are gone, pruned while its run went on."""
        if parent is None or not names or self._known.whole.count(parent):
            return set()
        return set(names) - checkpoints.values(self._tx, self.thread.id, ns, names).keys()

    def remember(self, checkpoint: str | None = None) -> None:
        if checkpoint:
            self._known.whole.append(checkpoint)
        following = max(self.thread.next_number + len(self.new_messages), self._known.thread.next_number)
        self._known.thread = self.thread._replace(next_number=following)
        self._known.numbers.update(self._new_numbers)
        self._known.bytes += sum(len(key or "") + _ENTRY_BYTES for key in self._new_numbers)
        self._cache.put(self._key, self._known, self._known.bytes)

    def _numbers(self, messages: Sequence[BaseMessage], keys: list[Any]) -> list[int]:
        if self._blanked and any(message.id in self._blanked for message in messages):
            messages = [blank(message) if message.id in self._blanked else message for message in messages]
            keys = _keys(messages)
        # A list that is saved mostly begins with the one that was read, and comparing is quicker than hashing.
        read, frozen = self._known.longest
        numbers: list[Any] = read.copy() if keys[: len(read)] == frozen else []
        numbers += map(self._known.numbers.get, keys[len(numbers) :])
        if None in numbers:
            missing = [index for index, number in enumerate(numbers) if number is None]
            ids = [messages[index].id for index in missing if keys[index] not in self._new_numbers]
            if any(ids) and len(self._known.numbers) < self.thread.next_number:  # Else all stored ones are known.
                for number, kind, body in checkpoints.messages_by_id(self._tx, self.thread.id, list(filter(None, ids))):
                    if isinstance(stored := loads(self._serde, kind, body), BaseMessage):
                        self._new_numbers[_keys([stored])[0] or ""] = number
            for index in missing:
                numbers[index] = self._number(keys[index], messages[index])
        return numbers

    def _number(self, key: bytes | str | None, message: BaseMessage) -> int:
        number = self._known.numbers.get(key, self._new_numbers.get(key))
        if number is None:
            number = self.thread.next_number + len(self.new_messages)
            # A node may be editing the live message right now, so what is stored is what was frozen.
            stored = thaw([key])[0] if isinstance(key, bytes) else message
            self.new_messages.append((number, stored.id, *dumps(self._serde, stored)))
            if key is not None:
                self._new_numbers[key] = number
        return number

    def _messages(self, ranges: Ranges) -> list[Any]:
        numbers = list(numbers_in(ranges))
        frozen: list[Any] = list(map(self._known.frozen.get, numbers))
        # All before the first unknown message, which is usually the last turn's, needs no further look.
        edge = frozen.index(None) if None in frozen else len(frozen)
        if edge >= _LONG:
            self._known.longest = numbers[:edge], frozen[:edge]
        rest = list(zip(numbers[edge:], frozen[edge:], strict=True))
        missing = [number for number, each in rest if each is None]
        rows = {row[0]: row for row in checkpoints.messages(self._tx, self.thread.id, missing)} if missing else {}
        if len(rows) != len(set(missing)):
            raise StorageError(f"Thread {self.thread.name!r} is missing stored messages. Restore it from a backup.")
        return thaw(frozen[:edge]) + [thaw([each])[0] if each else self._learn(*rows[number]) for number, each in rest]

    def _learn(self, number: int, kind: str, body: bytes) -> Any:
        message, known = loads(self._serde, kind, body), self._known
        if isinstance(message, BaseMessage):
            [frozen] = freeze([message])
            if frozen and number not in known.frozen:
                known.frozen[number] = frozen
                known.bytes += len(frozen) + _ENTRY_BYTES
            if (key := frozen or identity(message)) and key not in known.numbers:
                known.numbers[key] = number
                known.bytes += _ENTRY_BYTES
        return message


class _LookAlike(Exception):
    """The value itself has a key that marks our ranges, so it is stored whole."""


def _walk(value: Any, swap: Callable[[Any], Any], depth: int) -> Any:
    """A copy of the containers in which LangGraph passes messages around, with `swap` applied on the way down."""
    swapped = swap(value)
    if swapped is not value or not depth:
        return swapped
    if type(value) is dict:
        return {key: item if type(item) in _ATOMS else _walk(item, swap, depth - 1) for key, item in value.items()}
    if type(value) is list:
        return [item if type(item) in _ATOMS else _walk(item, swap, depth - 1) for item in value]
    if type(value) is _DeltaSnapshot:
        return _DeltaSnapshot(_walk(value.value, swap, depth - 1))
    if type(value) is Send:
        return Send(value.node, _walk(value.arg, swap, depth - 1), timeout=value.timeout)
    return value


_ATOMS = frozenset((str, int, float, bool, type(None)))


def _ranges(numbers: list[int]) -> Ranges:
    first = numbers[0]
    if numbers == list(range(first, first + len(numbers))):
        return [[first, first + len(numbers)]]
    ranges = [[first, first]]
    for number in numbers:
        if number == ranges[-1][1]:
            ranges[-1][1] += 1
        else:
            ranges.append([number, number + 1])
    return ranges
