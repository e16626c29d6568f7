"""`BaseCheckpointSaver` on our database: one object for sync and async callers, on any thread or loop."""

import random
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core import checks
from ..._core.errors import InputError
from ..._core.lru import Lru
from ..._core.process import PerProcess, checkpoint_pool
from ..._db import checkpoints
from ..._db.base import Database, Tx
from ..._db.checkpoints import Rows, Saved
from .. import private
from .codec import ThreadCodec, dumps
from .importing import Importer
from .known import ThreadCache
from .metadata import safe_metadata
from .place import Place
from .pruning import History, value_name
from .replay import Replay
from .shapes import load_checkpoint, load_metadata
from .snapshot import Snapshot
from .writing import ThreadWrite

_random = PerProcess(random.Random)  # An application's seed, or a fork, must not make two branches' versions collide.
_VERSION_RANDOM_BITS = 53


class Checkpointer(BaseCheckpointSaver[Any]):
    """Saves LangGraph's threads in the memory's database, with each message stored once per thread."""

    def __init__(
        self, db: Database, serde: SerializerProtocol | None, cache_bytes: int, now: Callable[[], int]
    ) -> None:
        super().__init__(serde=serde)
        private.warn_of_missing_stored_types()
        # LangGraph makes shallow copies with another serde, so all state is in objects that the copies share.
        self._db = db
        self._now = now
        self._cache: PerProcess[ThreadCache] = PerProcess(lambda: Lru(cache_bytes))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._load(Place.of(config), metadata_filter={})

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        place = Place.of(config)
        with self._db.read() as tx:
            thread = checkpoints.find(tx, place.thread_name)
            saved = checkpoints.get(tx, thread.id, place.ns, place.checkpoint_id) if thread else None
            if thread is None or saved is None:
                return {channel: {"writes": []} for channel in channels}
            codec = ThreadCodec(tx, thread, self.serde, self._cache.get())
            histories = Replay(tx, codec, self.serde, place.ns).histories(saved.parent, channels)
        codec.remember()
        return histories

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        if limit is not None:
            limit = max(limit, 0)
        # Metadata may be encrypted, so the database can't filter on it, nor then apply the limit.
        places = self._find(config or {}, before=before or {}, limit=None if filter else limit)
        # Each is read by itself, so a paused iterator holds nothing.
        loaded = (self._load(place, metadata_filter=filter or {}) for place in places)
        yield from islice((saved for saved in loaded if saved is not None), limit)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self._put(config, checkpoint, metadata, new_versions, inline_values={})

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        thread_name, ns, checkpoint_id = Place.of(config)
        if checkpoint_id is None:
            raise InputError("put_writes needs a config with a checkpoint_id, as put returns.")
        special_slots = private.special_write_slots()
        writes_by_slot = {
            special_slots.get(channel, index): (channel, Snapshot(value))
            for index, (channel, value) in enumerate(writes)
        }

        def encode(codec: ThreadCodec) -> Sequence[Rows]:
            ordinary, special = [], []
            for slot, (channel, snapshot) in writes_by_slot.items():
                row = (ns, checkpoint_id, task_id, slot, task_path, channel, *codec.encode(snapshot))
                if channel in special_slots:
                    special.append(row)
                else:
                    ordinary.append(row)
            # A task's first ordinary write stands. Of errors, interrupts and resumes, the last does.
            return [Rows("writes", ordinary), Rows("writes", special, replace=True)]

        ThreadWrite(
            db=self._db,
            cache=self._cache.get(),
            serde=self.serde,
            thread_name=thread_name,
            ns=ns,
            ancestor_ids=[checkpoint_id],
            encode=encode,
        ).commit()

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        runs = _id_list(run_ids, "run_ids")
        with self._db.write() as tx:
            for name in checkpoints.threads_of_runs(tx, runs):
                if thread := checkpoints.find(tx, name, lock=True):
                    history = History(tx, thread, self.serde)
                    history.keep(history.without_runs(runs))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        checks.choice(strategy, "strategy", ("keep_latest", "delete"))
        for name in _id_list(thread_ids, "thread_ids"):
            with self._db.write() as tx:
                thread = checkpoints.find(tx, name, lock=True)
                if thread is None:
                    continue
                if strategy == "delete":
                    checkpoints.delete(tx, thread)
                else:
                    history = History(tx, thread, self.serde)
                    history.keep(history.newest(count=1))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        target = str(target_thread_id)
        with self._db.write() as tx:
            source = checkpoints.find(tx, str(source_thread_id), lock=True)
            if source is None:
                return
            if checkpoints.find(tx, target):
                raise InputError(f"Thread {target!r} already exists. Copy to a new id, or delete it first.")
            checkpoints.forget_dead(tx, target)
            copy = checkpoints.create(tx, target, copy_of=source.name)
            for table in checkpoints.TABLES:
                checkpoints.insert(tx, table, copy.id, checkpoints.rows(tx, table, source.id))

    def import_threads(self, source: BaseCheckpointSaver[Any], thread_ids: Sequence[str] | None = None) -> int:
        """Copy threads in from another checkpointer, and count them. It can be run again.

        Args:
            source: Any LangGraph checkpointer.
            thread_ids: The threads to copy. The default is all.
        """
        importer = self._importer()
        for config in _selections(thread_ids):
            for saved in source.list(config):
                importer.add(saved)
        return len(importer.threads)

    async def aimport_threads(self, source: BaseCheckpointSaver[Any], thread_ids: Sequence[str] | None = None) -> int:
        """`import_threads`, for a source that is async.

        Args:
            source: Any LangGraph checkpointer.
            thread_ids: The threads to copy. The default is all.
        """
        importer = self._importer()
        for config in _selections(thread_ids):
            async for saved in source.alist(config):
                await checkpoint_pool.run(importer.add, saved)
        return len(importer.threads)

    def get_next_version(self, current: Any, channel: None) -> Any:
        """A counter, and a random part that keeps the branches of a fork apart."""
        chance = _random.get()
        if isinstance(current, int | float):  # An imported thread keeps its kind of version, so that they compare.
            return int(current) + 1 + chance.random() / 2  # Halved, so that it never rounds up to the next counter.
        counter = int(current.split(".")[0]) if current else 0
        return f"{counter + 1:032}.{chance.getrandbits(_VERSION_RANDOM_BITS):016}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await checkpoint_pool.run(self.get_tuple, config)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await checkpoint_pool.run(self.get_delta_channel_history, config=config, channels=channels)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self.list(config, filter=filter, before=before, limit=limit)
        while saved := await checkpoint_pool.run(lambda: next(found, None)):
            yield saved

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await checkpoint_pool.run(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await checkpoint_pool.run(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await checkpoint_pool.run(self.delete_thread, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await checkpoint_pool.run(self.delete_for_runs, run_ids)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await checkpoint_pool.run(self.prune, thread_ids, strategy=strategy)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await checkpoint_pool.run(self.copy_thread, source_thread_id, target_thread_id)

    def _importer(self) -> Importer:
        return Importer(self._db, put=self._put, put_writes=self.put_writes)

    def _find(self, config: RunnableConfig, *, before: RunnableConfig, limit: int | None) -> Iterator[Place]:
        """Where the matching checkpoints are, newest first. What the config leaves out matches anything."""
        wanted = config.get("configurable", {})
        thread_id = wanted.get("thread_id")
        with self._db.read(snapshot=False) as tx:
            keys = checkpoints.keys(
                tx,
                name=None if thread_id is None else str(thread_id),
                ns=wanted.get("checkpoint_ns"),
                checkpoint_id=wanted.get("checkpoint_id") or None,
                before_id=before.get("configurable", {}).get("checkpoint_id"),
                limit=limit,
            )
        return map(Place._make, keys)

    def _load(self, place: Place, *, metadata_filter: Mapping[str, Any]) -> CheckpointTuple | None:
        """The checkpoint at a place, or the namespace's latest if the place has no id."""
        with self._db.read() as tx:
            thread = checkpoints.find(tx, place.thread_name)
            if thread is None:
                return None
            saved = checkpoints.get(tx, thread.id, place.ns, place.checkpoint_id)
            if saved is None:
                return None
            metadata = load_metadata(self.serde, saved.meta_type, saved.meta)
            if any(metadata.get(key) != value for key, value in metadata_filter.items()):
                return None
            checkpoint = load_checkpoint(self.serde, saved.type, saved.body)
            codec = ThreadCodec(tx, thread, self.serde, self._cache.get())
            values = _read_values(tx, codec, place.ns, checkpoint["channel_versions"])
            checkpoint["channel_values"] = values | checkpoint["channel_values"]
            pending_writes = [
                (task_id, channel, codec.decode(value))
                for task_id, channel, value in checkpoints.writes(tx, thread.id, place.ns, saved.id)
            ]
        codec.remember(saved.id)
        return CheckpointTuple(
            config=place.config_at(saved.id),
            checkpoint=checkpoint,
            metadata=metadata,
            parent_config=place.config_at(saved.parent) if saved.parent else None,
            pending_writes=pending_writes,
        )

    def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
        *,
        inline_values: Mapping[str, Any],
    ) -> RunnableConfig:
        """`inline_values` are stored within the checkpoint. The others have rows, which later checkpoints share."""
        parent = Place.of(config)
        stored_metadata = safe_metadata(config, metadata)
        changed, inherited = _split_values(checkpoint, new_versions)
        saved = self._checkpoint_row(checkpoint, stored_metadata, parent.checkpoint_id, inline_values)

        def encode(codec: ThreadCodec) -> Sequence[Rows]:
            pruned = codec.pruned_values(parent.ns, parent.checkpoint_id, tuple(inherited))
            snapshots = changed | {name: Snapshot(inherited[name]) for name in pruned}
            value_rows = [(parent.ns, name, *codec.encode(snapshot)) for name, snapshot in snapshots.items()]
            return [
                Rows("channel_values", value_rows, replace=True),
                Rows("checkpoints", [(parent.ns, *saved)], replace=True),
            ]

        outer_checkpoint_ids = (stored_metadata.get("parents") or {}).values()
        ThreadWrite(
            db=self._db,
            cache=self._cache.get(),
            serde=self.serde,
            thread_name=parent.thread_name,
            ns=parent.ns,
            ancestor_ids=[parent.checkpoint_id, *outer_checkpoint_ids],
            encode=encode,
            checkpoint_id=saved.id,
        ).commit()
        return parent.config_at(saved.id)

    def _checkpoint_row(
        self, checkpoint: Checkpoint, metadata: dict[str, Any], parent_id: str | None, inline_values: Mapping[str, Any]
    ) -> Saved:
        body_type, body = dumps(self.serde, {**checkpoint, "channel_values": inline_values})
        meta_type, meta = dumps(self.serde, metadata)
        run_id = metadata.get("run_id")
        return Saved(
            id=checkpoint["id"],
            parent=parent_id,
            run_id=None if run_id is None else str(run_id),
            at=self._now(),
            meta_type=meta_type,
            meta=meta,
            type=body_type,
            body=body,
        )


def _read_values(tx: Tx, codec: ThreadCodec, ns: str, versions: ChannelVersions) -> dict[str, Any]:
    """By channel. One that is empty has a version, but no row."""
    channel_by_name = {value_name(channel, version): channel for channel, version in versions.items()}
    stored = checkpoints.values(tx, codec.thread.id, ns, tuple(channel_by_name))
    return {channel: codec.decode(stored[name]) for name, channel in channel_by_name.items() if name in stored}


def _split_values(checkpoint: Checkpoint, new_versions: ChannelVersions) -> tuple[dict[str, Snapshot], dict[str, Any]]:
    """The values that changed in this step, and those taken over from the parent, each by its stored name."""
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    changed = {
        value_name(channel, version): Snapshot(values[channel])
        for channel, version in new_versions.items()
        if channel in values
    }
    unchanged_channels = (values.keys() & versions) - new_versions.keys()
    inherited = {value_name(channel, versions[channel]): values[channel] for channel in unchanged_channels}
    return changed, inherited


def _id_list(ids: Sequence[str], parameter: str) -> Sequence[str]:
    if isinstance(ids, str):
        raise InputError(f"{parameter} must be a list of ids, not one string. Pass [{ids!r}].")
    return list(map(str, ids))


def _selections(thread_ids: Sequence[str] | None) -> Sequence[RunnableConfig | None]:
    """The configs with which another saver lists these threads, or all of its threads."""
    if thread_ids is None:
        return [None]
    return [{"configurable": {"thread_id": name}} for name in _id_list(thread_ids, "thread_ids")]
