"""The `refs` column of channel values and pending writes: which of a thread's stored messages a value holds."""

import json

from .base import Codec

Ranges = list[list[int]]  # Each is the number of a first message, and one more than that of the last.

_CODEC: Codec[Ranges] = Codec(name="list of message ranges", write=list, readers=[list])


def encode(ranges: Ranges) -> str:
    # Not the codec's compact form: this column has always had a space after each comma.
    return json.dumps(_CODEC.to_json(ranges))


def decode(stored: str) -> Ranges:
    return _CODEC.decode(stored)
