"""The `refs` column of channel values and pending writes: which of a thread's stored messages a value holds."""

import json
from typing import Any

from .base import Codec, damaged_checkpoint

Ranges = list[list[int]]  # Each is the number of a first message, and one more than that of the last.
_MOST_MESSAGES = 10_000_000  # A longer range is damage, and listing it would fill the memory.


def checked(stored: Any) -> Ranges:
    if not isinstance(stored, list) or not stored or not all(map(_is_range, stored)):
        raise damaged_checkpoint("list of messages")
    return stored


def _is_range(stored: Any) -> bool:
    match stored:
        case [int(start), int(stop)]:
            return 0 <= start < stop <= start + _MOST_MESSAGES
    return False


_CODEC: Codec[Ranges] = Codec(name="list of message ranges", write=list, readers=[checked])


def encode(ranges: Ranges) -> str:
    # Not the codec's compact form: this column has always had a space after each comma.
    return json.dumps(_CODEC.to_json(ranges))


def decode(stored: str) -> Ranges:
    return _CODEC.decode(stored)
