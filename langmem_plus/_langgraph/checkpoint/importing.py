"""Copying checkpoints in from another saver, newest first, as `list` gives them."""

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..._core.errors import InputError
from ..._db import checkpoints
from ..._db.base import Database
from .place import Place

_PLAIN = JsonPlusSerializer(pickle_fallback=True)
_IMPORTED = ""  # What an imported thread is a copy of.


class Importer:
    """One import. `threads` has the names of those that it has come to."""

    def __init__(self, db: Database, *, put: Callable[..., RunnableConfig], put_writes: Callable[..., None]) -> None:
        self.threads: set[str] = set()
        self._db = db
        self._put = put
        self._put_writes = put_writes
        # Of each value stored so far, a hash of where it is and one of what it holds: an import may be large.
        self._content_by_row: dict[int, int | None] = {}

    def add(self, saved: CheckpointTuple) -> None:
        place = Place.of(saved.config)
        if place.thread_name not in self.threads:
            self._admit(place.thread_name, newest_id=saved.checkpoint["id"])
            self.threads.add(place.thread_name)
        new_versions, inline_values = self._sort_values(place, saved.checkpoint)
        parent_id = saved.parent_config["configurable"].get("checkpoint_id") if saved.parent_config else None
        parent = place.config_at(parent_id)
        config = self._put(parent, saved.checkpoint, saved.metadata, new_versions, inline_values=inline_values)
        self._add_pending_writes(config, saved)

    def _admit(self, name: str, *, newest_id: str) -> None:
        """Create the thread, unless it is here from an earlier import. Refuse another thread of that name."""
        with self._db.write() as tx:
            checkpoints.forget_dead(tx, name)
            thread = checkpoints.find(tx, name) or checkpoints.create(tx, name, copy_of=_IMPORTED)
            was_imported = checkpoints.origin(tx, thread.id) == _IMPORTED
            if not was_imported and not checkpoints.exists(tx, thread.id, newest_id):
                raise InputError(
                    f"Another thread named {name!r} is already here. Delete it, or leave it out by thread_ids=."
                )

    def _sort_values(self, place: Place, checkpoint: Checkpoint) -> tuple[ChannelVersions, dict[str, Any]]:
        """The versions that get a row of their own, and the values that must be stored within the checkpoint.

        Versions that are plain counters repeat across the branches of a fork. The newest branch gets the shared row.
        """
        new_versions: ChannelVersions = {}
        inline_values = {}
        for channel, value in checkpoint["channel_values"].items():
            version = checkpoint["channel_versions"].get(channel)
            if version is None:
                inline_values[channel] = value
                continue
            row = hash((place.thread_name, place.ns, channel, version))
            content = None if isinstance(version, str) else hash(_PLAIN.dumps_typed(value))
            if row not in self._content_by_row:
                self._content_by_row[row] = content
                new_versions[channel] = version
            elif self._content_by_row[row] != content:
                inline_values[channel] = value
        return new_versions, inline_values

    def _add_pending_writes(self, config: RunnableConfig, saved: CheckpointTuple) -> None:
        writes_by_task: dict[str, list[tuple[str, Any]]] = {}
        for task_id, channel, value in saved.pending_writes or ():
            writes_by_task.setdefault(task_id, []).append((channel, value))
        # Savers don't give out task paths, only the order that results from them.
        for rank, (task_id, writes) in enumerate(writes_by_task.items()):
            self._put_writes(config, writes, task_id, task_path=f"{rank:08}")
