"""Decoding a checkpoint's row. Damaged bytes may still decode, to something that is no checkpoint."""

from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._db.codecs.base import damaged_checkpoint
from .codec import loads

_FIELDS = {"id": str, "channel_values": dict, "channel_versions": dict}  # No checkpoint can be saved without these.


def load_checkpoint(serde: SerializerProtocol, kind: str, body: bytes) -> Any:
    checkpoint = loads(serde, kind, body)
    if not isinstance(checkpoint, dict):
        raise damaged_checkpoint("body")
    for name, expected in _FIELDS.items():
        if not isinstance(checkpoint.get(name), expected):
            raise damaged_checkpoint(name)
    return checkpoint


def load_metadata(serde: SerializerProtocol, kind: str, body: bytes) -> Any:
    metadata = loads(serde, kind, body)
    if not isinstance(metadata, dict):
        raise damaged_checkpoint("metadata")
    return metadata
