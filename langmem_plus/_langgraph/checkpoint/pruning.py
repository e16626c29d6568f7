"""Removing some of a thread's checkpoints, and then whatever only they used."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.errors import InputError
from ..._db import checkpoints, thread_rows
from ..._db.base import Tx
from ..._db.checkpoints import ROOT_NS, Saved, Thread
from ..._db.codecs import message_ranges
from .. import private
from .codec import numbers_in
from .shapes import load_checkpoint, load_metadata

Key = tuple[str, str]  # A namespace, and a checkpoint's id or a value's name.


def value_name(channel: str, version: object) -> str:
    """What one version of a channel's value is stored under. Checkpoints with that version share the row."""
    name = f"{version}:{channel}"
    return name if len(name) <= thread_rows.LONGEST_NAME else thread_rows.short_name(name)


class HistoryEntry(NamedTuple):
    saved: Saved
    metadata: dict[str, Any]
    versions: dict[str, Any]  # By channel.

    @property
    def values(self) -> dict[str, str]:
        """The name of each channel's value."""
        return {channel: value_name(channel, version) for channel, version in self.versions.items()}


def entries_of(tx: Tx, thread: Thread, serde: SerializerProtocol) -> Iterator[tuple[str, HistoryEntry]]:
    """Each checkpoint with its namespace, oldest first. One is decoded only when it is reached."""
    for ns, saved in thread_rows.checkpoints_in_order(tx, thread.id):
        metadata = load_metadata(serde, saved.meta_type, saved.meta)
        versions = load_checkpoint(serde, saved.type, saved.body)["channel_versions"]
        yield ns, HistoryEntry(saved, metadata, versions)


class History:
    """One thread's checkpoints, oldest first, inside a transaction."""

    def __init__(self, tx: Tx, thread: Thread, serde: SerializerProtocol) -> None:
        self.entries: dict[Key, HistoryEntry] = {}
        self._tx = tx
        self._thread = thread
        self._stored_values = checkpoints.value_names(tx, thread.id)
        self._replayed_channels: set[tuple[str, str]] = set()  # Each with its namespace.
        for ns, entry in entries_of(tx, thread, serde):
            self.entries[ns, entry.saved.id] = entry
            replayed = private.replayed_channels(entry.metadata, entry.versions)
            self._replayed_channels.update((ns, channel) for channel in replayed)

    def newest(self, count: int, since: int | None = None) -> set[Key]:
        """Each namespace's latest checkpoints, and what they need. A finished call of a subgraph keeps none."""
        ids_by_namespace = self._newest_ids(count, since)
        root_ids = set(ids_by_namespace.get(ROOT_NS, ()))
        kept: set[Key] = set()
        for ns, ids in ids_by_namespace.items():
            if not self._is_finished_call(ns, latest_id=ids[0], root_ids=root_ids):
                kept.update((ns, checkpoint_id) for checkpoint_id in ids)
        return self._with_ancestors(kept)

    def without_runs(self, run_ids: Iterable[str]) -> set[Key]:
        dropped_runs = set(run_ids)
        kept = {key for key, entry in self.entries.items() if entry.saved.run_id not in dropped_runs}
        if self._with_ancestors(kept) != kept:
            raise InputError(
                f"Later checkpoints of thread {self._thread.name!r} replay a DeltaChannel from these runs. "
                "Delete the later runs with them, or the whole thread."
            )
        return kept

    def keep(self, kept: set[Key]) -> None:
        """Delete all other checkpoints, and the values and messages that are then unused."""
        dropped = [key for key in self.entries if key not in kept]
        if not dropped:
            return
        tx, thread = self._tx, self._thread
        checkpoints.delete_checkpoints(tx, thread.id, dropped)

        used_values: set[Key] = set()
        for ns, checkpoint_id in kept:
            used_values.update((ns, name) for name in self.entries[ns, checkpoint_id].values.values())
        checkpoints.delete_values(tx, thread.id, self._stored_values - used_values)

        used_messages: set[int] = set()
        for refs in checkpoints.all_refs(tx, thread.id):
            used_messages.update(numbers_in(message_ranges.decode(refs)))
        checkpoints.keep_messages(tx, thread.id, used_messages)
        checkpoints.renew_token(tx, thread)

    def _newest_ids(self, count: int, since: int | None) -> dict[str, list[str]]:
        """By namespace, newest first. The very newest is there however old it is."""
        ids_by_namespace: dict[str, list[str]] = {}
        for (ns, checkpoint_id), entry in reversed(self.entries.items()):
            ids = ids_by_namespace.setdefault(ns, [])
            is_recent = since is None or entry.saved.at >= since
            if not ids or (is_recent and len(ids) < count):
                ids.append(checkpoint_id)
        return ids_by_namespace

    def _is_finished_call(self, ns: str, *, latest_id: str, root_ids: set[str]) -> bool:
        """Whether a namespace is one task's call of a subgraph, made from a checkpoint that is not kept."""
        if private.TASK_SEPARATOR not in ns or not root_ids:
            return False
        called_from = self.entries[ns, latest_id].metadata.get("parents", {}).get(ROOT_NS)
        return called_from is not None and called_from not in root_ids

    def _with_ancestors(self, keys: set[Key]) -> set[Key]:
        kept = set(keys)
        for ns, channel in self._replayed_channels:
            kept |= self._needed_to_replay(ns, channel, kept)
        return kept

    def _needed_to_replay(self, ns: str, channel: str, kept: set[Key]) -> set[Key]:
        """A DeltaChannel is replayed from ancestors' writes, back to the last checkpoint that holds its value."""
        needed: set[Key] = set()
        waiting = [(ns, checkpoint_id) for kept_ns, checkpoint_id in kept if kept_ns == ns]
        while waiting:
            key = waiting.pop()
            if key in needed or key not in self.entries:
                continue
            needed.add(key)
            entry = self.entries[key]
            holds_value = (ns, entry.values.get(channel)) in self._stored_values
            if entry.saved.parent and not holds_value:
                waiting.append((ns, entry.saved.parent))
        return needed
