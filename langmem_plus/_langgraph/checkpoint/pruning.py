"""Removing some of a thread's checkpoints, and then whatever only they used."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.errors import InputError
from ..._db import checkpoints
from ..._db.base import Tx
from ..._db.checkpoints import Saved, Thread
from .codec import loads, numbers_in

Key = tuple[str, str]  # namespace and id


def value_name(channel: str, version: object) -> str:
    return f"{version}:{channel}"


class _Entry(NamedTuple):
    saved: Saved
    metadata: dict[str, Any]
    values: dict[str, str]


class History:
    """One thread's checkpoints, oldest first, inside a transaction."""

    def __init__(self, tx: Tx, thread: Thread, serde: SerializerProtocol) -> None:
        self._tx, self._thread = tx, thread
        self._stored = checkpoints.value_names(tx, thread.id)
        self.entries: dict[Key, _Entry] = {}
        self._deltas: set[Key] = set()
        for ns, saved in checkpoints.of_thread(tx, thread.id):
            metadata = loads(serde, saved.meta_type, saved.meta)
            versions = loads(serde, saved.type, saved.body)["channel_versions"]
            self.entries[ns, saved.id] = _Entry(saved, metadata, {c: value_name(c, v) for c, v in versions.items()})
            self._deltas.update((ns, channel) for channel in metadata.get("counters_since_delta_snapshot") or ())

    def newest(self, count: int, since: int | None = None) -> set[Key]:
        """Each namespace's latest checkpoints, and what they need. A finished call of a subgraph keeps none."""
        kept: dict[str, list[Key]] = {}
        for key, entry in reversed(self.entries.items()):
            chosen = kept.setdefault(key[0], [])
            if not chosen or (len(chosen) < count and (since is None or entry.saved.at >= since)):
                chosen.append(key)
        roots = {key[1] for key in kept.get("", ())}
        return self._with_ancestors(
            key
            for ns, keys in kept.items()
            for key in keys
            if ":" not in ns or not roots or self.entries[keys[0]].metadata.get("parents", {}).get("") in (None, *roots)
        )

    def without_runs(self, run_ids: Iterable[str]) -> set[Key]:
        runs = set(run_ids)
        kept = {key for key, entry in self.entries.items() if entry.saved.run_id not in runs}
        if self._with_ancestors(kept) != kept:
            raise InputError(
                f"Later checkpoints of thread {self._thread.name!r} replay a DeltaChannel from these runs. "
                "Delete the later runs with them, or the whole thread."
            )
        return kept

    def keep(self, kept: set[Key]) -> None:
        tx, thread = self._tx, self._thread
        if len(kept) < len(self.entries):
            checkpoints.delete_checkpoints(tx, thread.id, [key for key in self.entries if key not in kept])
            used = {(key[0], name) for key in kept for name in self.entries[key].values.values()}
            checkpoints.delete_values(tx, thread.id, self._stored - used)
            refs = checkpoints.all_refs(tx, thread.id)
            checkpoints.keep_messages(tx, thread.id, {n for each in refs for n in numbers_in(json.loads(each))})
            checkpoints.renew_token(tx, thread)

    def _with_ancestors(self, keys: Iterable[Key]) -> set[Key]:
        """A DeltaChannel is replayed from ancestors' writes, back to the last checkpoint that holds its value."""
        kept = set(keys)
        for ns, channel in self._deltas:
            seen: set[Key] = set()
            for key in [key for key in kept if key[0] == ns]:
                while key in self.entries and key not in seen:
                    seen.add(key)
                    entry = self.entries[key]
                    if (ns, entry.values.get(channel)) in self._stored:
                        break
                    key = ns, entry.saved.parent or ""
            kept |= seen
        return kept
