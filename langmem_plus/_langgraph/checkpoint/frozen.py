"""Messages as immutable bytes: quick to compare with a live message, and quick to turn into a private copy.

The cache holds only these, never objects. So an edit in place is always seen, and no two readers share anything.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import ormsgpack
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..._core.collector import collector_paused
from .. import private

# Equal for equal messages: the frozen bytes, or else a hash, or None for a message that has neither.
ContentKey = bytes | str | None

_CLASSES: dict[str, type[BaseMessage]] = {
    message_class.model_fields["type"].default: message_class
    for message_class in (HumanMessage, AIMessage, AIMessageChunk, ToolMessage, SystemMessage)
}
# Anything that msgpack would not give back as it was makes packing fail, and the message takes the serde's path.
_EXACT = (
    ormsgpack.OPT_PASSTHROUGH_BIG_INT
    | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
)
_PLAIN = JsonPlusSerializer(pickle_fallback=True)
# After a read every field counts as set. Each message gets a copy, since setting an attribute adds its name.
_FIELDS = {kind: set(message_class.model_fields) for kind, message_class in _CLASSES.items()}
_ARRAY_32 = b"\xdd"  # In msgpack, the start of an array whose length follows in four bytes.
_MANY = 100  # Fewer messages make too few objects to set the garbage collector off.
_pack = ormsgpack.packb


def freeze(messages: Sequence[BaseMessage]) -> list[bytes | None]:
    """None for each message that is not of a standard class, or holds more than plain data."""
    if private.MODEL_SETTERS is None:  # What can't be thawed is not frozen.
        private.warn_once("the slots of BaseModel", "checkpoints are saved and read more slowly")
        return [None] * len(messages)
    try:
        # One expression, with no call of ours: this runs for every message of every write.
        return [
            _pack(fields, None, _EXACT)
            if _CLASSES.get((fields := message.__dict__)["type"]) is type(message) and not message.__pydantic_extra__
            else None
            for message in messages
        ]
    except TypeError:  # Some message holds more than plain data. The others can still be frozen.
        if len(messages) == 1:
            return [None]
        return [freeze([message])[0] for message in messages]


def thaw(frozen: Sequence[bytes]) -> list[BaseMessage]:
    """New messages, made as by pydantic's `model_construct`, less the work on defaults."""
    if len(frozen) < _MANY:
        return _construct(frozen)
    with collector_paused():
        return _construct(frozen)


def _construct(frozen: Sequence[bytes]) -> list[BaseMessage]:
    if private.MODEL_SETTERS is None:  # Then nothing was frozen.
        return []
    set_fields, set_fields_set, set_extra, set_private = private.MODEL_SETTERS
    as_one_array = b"".join([_ARRAY_32, len(frozen).to_bytes(4), *frozen])
    messages = []
    for fields in ormsgpack.unpackb(as_one_array):  # This runs for every message of every read.
        kind = fields["type"]
        message = object.__new__(_CLASSES[kind])
        set_fields(message, fields)
        set_fields_set(message, _FIELDS[kind].copy())
        set_extra(message, {})
        set_private(message, None)
        messages.append(message)
    return messages


def content_keys(messages: Sequence[BaseMessage]) -> list[ContentKey]:
    keys: list[Any] = freeze(messages)
    if None not in keys:
        return keys
    return [key or identity(message) for key, message in zip(keys, messages, strict=True)]


def identity(message: BaseMessage) -> str | None:
    """For a message that can't be frozen: equal for equal messages, even under a serde that encrypts."""
    try:
        return hashlib.blake2b(_PLAIN.dumps_typed(message)[1], digest_size=16).hexdigest()
    except Exception:  # noqa: BLE001 - only the application's own serde can store it, so it is stored each time
        return None
