"""What a DeltaChannel is rebuilt from: its last stored value, and the writes of the checkpoints since.

LangGraph's default reads each ancestor whole, in a transaction of its own. This reads them in batches, and decodes only
the channels that are asked for.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from langgraph.checkpoint.base import Checkpoint, DeltaChannelHistory
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._db import ancestors, checkpoints
from ..._db.base import Tx
from .codec import ThreadCodec
from .pruning import value_name
from .shapes import load_checkpoint

_BATCH = 32  # ancestors

_Line = dict[str, Checkpoint]  # By their ids, the nearest first.


class _Seed(NamedTuple):
    checkpoint_id: str
    value: Any


class Replay:
    """Serves one transaction, in one namespace of a thread."""

    def __init__(self, tx: Tx, codec: ThreadCodec, serde: SerializerProtocol, ns: str) -> None:
        self._tx = tx
        self._codec = codec
        self._serde = serde
        self._thread_id = codec.thread.id
        self._ns = ns

    def histories(self, parent_id: str | None, channels: Sequence[str]) -> dict[str, DeltaChannelHistory]:
        """For the checkpoint that has this parent."""
        walked: list[str] = []
        seeds: dict[str, _Seed] = {}
        for line in self._batches(parent_id):
            walked += line
            for channel in channels:
                if channel not in seeds and (seed := self._nearest_seed(line, channel)):
                    seeds[channel] = seed
            if seeds.keys() >= set(channels):
                break
        return {channel: self._history(channel, walked, seeds.get(channel)) for channel in channels}

    def _batches(self, next_id: str | None) -> Iterator[_Line]:
        seen: set[str] = set()  # A checkpoint that is put again under its own descendant makes a loop.
        while next_id is not None and next_id not in seen:
            rows = ancestors.line_from(self._tx, self._thread_id, self._ns, next_id, _BATCH)
            line = {row.id: load_checkpoint(self._serde, row.type, row.body) for row in rows if row.id not in seen}
            yield line
            seen.update(line)
            next_id = rows[-1].parent if len(rows) == _BATCH else None

    def _nearest_seed(self, line: _Line, channel: str) -> _Seed | None:
        names = {
            checkpoint_id: value_name(channel, checkpoint["channel_versions"][channel])
            for checkpoint_id, checkpoint in line.items()
            if channel in checkpoint["channel_versions"]
        }
        stored = checkpoints.values(self._tx, self._thread_id, self._ns, list(dict.fromkeys(names.values())))
        for checkpoint_id, checkpoint in line.items():
            if channel in checkpoint["channel_values"]:  # An imported checkpoint may hold it inline.
                return _Seed(checkpoint_id, checkpoint["channel_values"][channel])
            if (name := names.get(checkpoint_id)) in stored:
                return _Seed(checkpoint_id, self._codec.decode(stored[name]))
        return None

    def _history(self, channel: str, walked: list[str], seed: _Seed | None) -> DeltaChannelHistory:
        """The writes of the seed's own checkpoint count too: they were made after it."""
        since_seed = walked[: walked.index(seed.checkpoint_id) + 1] if seed else walked
        stored = ancestors.writes(self._tx, self._thread_id, self._ns, since_seed[::-1], channel)
        writes = [(task_id, channel, self._codec.decode(value)) for task_id, value in stored]
        return {"writes": writes, "seed": seed.value} if seed else {"writes": writes}
