"""Messages as immutable bytes: quick to compare with a live message, and quick to turn into a private copy.

The cache holds only these, never objects. So an edit in place is always seen, and no two readers share anything.
"""

import hashlib
from collections.abc import Sequence

import ormsgpack
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel

_CLASSES: dict[str, type[BaseMessage]] = {
    each.model_fields["type"].default: each
    for each in (HumanMessage, AIMessage, AIMessageChunk, ToolMessage, SystemMessage)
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
# After a read every field counts as set, so one set of names per class serves all its messages.
_FIELDS = {name: set(each.model_fields) for name, each in _CLASSES.items()}
_set_fields, _set_names, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
)
_pack = ormsgpack.packb


def freeze(messages: Sequence[BaseMessage]) -> list[bytes | None]:
    """None for each message that is not of a standard class, or holds more than plain data."""
    try:
        return [
            _pack(fields, None, _EXACT)
            if _CLASSES.get((fields := each.__dict__)["type"]) is type(each) and not each.__pydantic_extra__
            else None
            for each in messages
        ]
    except TypeError:
        return [freeze([each])[0] for each in messages] if len(messages) > 1 else [None]


def thaw(frozen: Sequence[bytes]) -> list[BaseMessage]:
    # What pydantic's model_construct does, less the work on defaults: this runs for every message of every read.
    messages = []
    for fields in ormsgpack.unpackb(b"".join([b"\xdd", len(frozen).to_bytes(4), *frozen])):  # as one msgpack array
        message = object.__new__(_CLASSES[kind := fields["type"]])
        _set_fields(message, fields)
        _set_names(message, _FIELDS[kind])
        _set_extra(message, {})
        _set_private(message, None)
        messages.append(message)
    return messages


def identity(message: BaseMessage) -> str | None:
    """For a message that can't be frozen: equal for equal messages, even under a serde that encrypts."""
    try:
        return hashlib.blake2b(_PLAIN.dumps_typed(message)[1], digest_size=16).hexdigest()
    except Exception:  # noqa: BLE001 - only the application's own serde can store it, so it is stored each time
        return None
