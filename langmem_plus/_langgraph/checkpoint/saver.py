"""`BaseCheckpointSaver` on our database: one object for sync and async callers, on any thread or loop."""

import random
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core import checks
from ..._core.errors import InputError
from ..._core.lru import Lru
from ..._core.process import PerProcess, checkpoint_pool
from ..._core.redact import is_secret_name, redact_secrets
from ..._db import checkpoints
from ..._db.base import Database
from ..._db.checkpoints import Rows, Saved
from .codec import Cache, Codec, Snapshot, dumps, loads
from .importing import Importer
from .pruning import History, value_name
from .writing import write

_ENGINE_KEYS = ("source", "step", "parents", "run_id", "counters_since_delta_snapshot")
_IMPORTED = ""  # What an imported thread is a copy of.
_SECRET_WORD = re.compile(r"secret|password", re.IGNORECASE)
_KEY_CHARS = 8  # Anything shorter under a name that ends in "key" is a label, like a project_key.
_random = PerProcess(random.Random)  # An application's seed, or a fork, must not make two branches' versions collide.


class Checkpointer(BaseCheckpointSaver[Any]):
    def __init__(
        self, db: Database, serde: SerializerProtocol | None, cache_bytes: int, now: Callable[[], int]
    ) -> None:
        super().__init__(serde=serde)
        # LangGraph makes shallow copies with another serde, so all state is in objects that the copies share.
        self._db, self._now = db, now
        self._cache: PerProcess[Cache] = PerProcess(lambda: Lru(cache_bytes))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._load(*_place(config), {})

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        given = (config or {}).get("configurable", {})
        name = None if given.get("thread_id") is None else str(given["thread_id"])
        edge = (before or {}).get("configurable", {}).get("checkpoint_id")
        room = None if limit is None else max(limit, 0)
        with self._db.read(snapshot=False) as tx:
            place = name, given.get("checkpoint_ns"), given.get("checkpoint_id") or None
            keys = checkpoints.keys(tx, *place, edge, None if filter else room)
        for key in keys:  # Each is read by itself, so a paused iterator holds nothing.
            if room == 0:
                return
            if found := self._load(*key, filter or {}):
                room = room and room - 1
                yield found

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self._put(config, checkpoint, metadata, new_versions, {})

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        name, ns, checkpoint_id = _place(config)
        if checkpoint_id is None:
            raise InputError("put_writes needs a config with a checkpoint_id, as put returns.")
        frozen = [(channel, Snapshot(value)) for channel, value in writes]

        def encode(codec: Codec) -> Sequence[Rows]:
            slots = {WRITES_IDX_MAP.get(each[0], index): each for index, each in enumerate(frozen)}
            rows = [
                (ns, checkpoint_id, task_id, slot, task_path, channel, *codec.encode(value))
                for slot, (channel, value) in slots.items()
            ]
            # A task's first ordinary write stands. Of errors, interrupts and resumes, the last does.
            return [
                Rows("writes", [row for row in rows if row[3] >= 0]),
                Rows("writes", [row for row in rows if row[3] < 0], replace=True),
            ]

        write(self._db, self._cache.get(), self.serde, name, [checkpoint_id], encode)

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        runs = _names(run_ids, "run_ids")
        with self._db.write() as tx:
            for name in checkpoints.threads_of_runs(tx, runs):
                if thread := checkpoints.find(tx, name, lock=True):
                    history = History(tx, thread, self.serde)
                    history.keep(history.without_runs(runs))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        checks.choice(strategy, "strategy", ("keep_latest", "delete"))
        for name in _names(thread_ids, "thread_ids"):
            with self._db.write() as tx:
                thread = checkpoints.find(tx, name, lock=True)
                if thread and strategy == "delete":
                    checkpoints.delete(tx, thread)
                elif thread:
                    history = History(tx, thread, self.serde)
                    history.keep(history.newest(1))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        target = str(target_thread_id)
        with self._db.write() as tx:
            source = checkpoints.find(tx, str(source_thread_id), lock=True)
            if source is None:
                return
            if checkpoints.find(tx, target):
                raise InputError(f"Thread {target!r} already exists. Copy to a new id, or delete it first.")
            checkpoints.forget_dead(tx, target)
            copy = checkpoints.create(tx, target, source.name)
            for table in checkpoints.TABLES:
                checkpoints.insert(tx, table, copy.id, checkpoints.rows(tx, table, source.id))

    def import_threads(self, source: BaseCheckpointSaver[Any], thread_ids: Sequence[str] | None = None) -> int:
        """Copy threads in from another checkpointer, all or those named, and count them. It can be run again."""
        importer = self._importer()
        for config in _selections(thread_ids):
            for saved in source.list(config):
                importer.add(saved)
        return len(importer.threads)

    async def aimport_threads(self, source: BaseCheckpointSaver[Any], thread_ids: Sequence[str] | None = None) -> int:
        """`import_threads`, for a source that is async."""
        importer = self._importer()
        for config in _selections(thread_ids):
            async for saved in source.alist(config):
                await checkpoint_pool.run(importer.add, saved)
        return len(importer.threads)

    def get_next_version(self, current: Any, channel: None) -> Any:
        if isinstance(current, int | float):  # An imported thread keeps its kind of version, so that they compare.
            return int(current) + 1 + _random.get().random() / 2
        return f"{int(current.split('.')[0]) + 1 if current else 1:032}.{_random.get().getrandbits(53):016}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await checkpoint_pool.run(self.get_tuple, config)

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
        def admit(name: str, newest: str) -> None:
            with self._db.write() as tx:
                checkpoints.forget_dead(tx, name)
                thread = checkpoints.find(tx, name) or checkpoints.create(tx, name, _IMPORTED)
                if checkpoints.origin(tx, thread.id) != _IMPORTED and not checkpoints.exists(tx, thread.id, newest):
                    raise InputError(
                        f"Another thread named {name!r} is already here. Delete it, or leave it out by thread_ids=."
                    )

        return Importer(admit, self._put, self.put_writes)

    def _load(self, name: str, ns: str, wanted: str | None, filter: Mapping[str, Any]) -> CheckpointTuple | None:
        with self._db.read() as tx:
            thread = checkpoints.find(tx, name)
            saved = checkpoints.get(tx, thread.id, ns, wanted) if thread else None
            if thread is None or saved is None:
                return None
            metadata = loads(self.serde, saved.meta_type, saved.meta)
            if any(metadata.get(key) != value for key, value in filter.items()):
                return None
            checkpoint = loads(self.serde, saved.type, saved.body)
            codec = Codec(tx, thread, self.serde, self._cache.get())
            channels = {value_name(*each): each[0] for each in checkpoint["channel_versions"].items()}
            stored = checkpoints.values(tx, thread.id, ns, tuple(channels))
            values = {channel: codec.decode(stored[key]) for key, channel in channels.items() if key in stored}
            checkpoint["channel_values"] = values | checkpoint["channel_values"]
            pending = checkpoints.writes(tx, thread.id, ns, saved.id)
            writes = [(task, channel, codec.decode(value)) for task, channel, value in pending]
        codec.remember(saved.id)
        parent = _config(name, ns, saved.parent) if saved.parent else None
        return CheckpointTuple(_config(name, ns, saved.id), checkpoint, metadata, parent, writes)

    def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
        inline: Mapping[str, Any],
    ) -> RunnableConfig:
        name, ns, parent = _place(config)
        values, kept = checkpoint["channel_values"], _safe_metadata(config, metadata)
        frozen = {value_name(c, version): Snapshot(values[c]) for c, version in new_versions.items() if c in values}
        versions = checkpoint["channel_versions"]
        inherited = {value_name(c, versions[c]): values[c] for c in (values.keys() & versions) - new_versions.keys()}
        run_id = None if kept.get("run_id") is None else str(kept["run_id"])
        body = dumps(self.serde, {**checkpoint, "channel_values": inline})
        saved = Saved(checkpoint["id"], parent, run_id, self._now(), *dumps(self.serde, kept), *body)

        def encode(codec: Codec) -> Sequence[Rows]:
            mended = {key: Snapshot(inherited[key]) for key in codec.lacking(ns, parent, tuple(inherited))}
            changed = [(ns, key, *codec.encode(value)) for key, value in (frozen | mended).items()]
            return [Rows("channel_values", changed, replace=True), Rows("checkpoints", [(ns, *saved)], replace=True)]

        ancestors = [parent, *(kept.get("parents") or {}).values()]
        write(self._db, self._cache.get(), self.serde, name, ancestors, encode, (ns, saved.id))
        return _config(name, ns, saved.id)


def _place(config: RunnableConfig) -> tuple[str, str, str | None]:
    given = config.get("configurable", {})
    if given.get("thread_id") is None:
        raise InputError("A checkpointer needs a thread. Pass config={'configurable': {'thread_id': ...}}.")
    return str(given["thread_id"]), given.get("checkpoint_ns") or "", given.get("checkpoint_id") or None


def _config(name: str, ns: str, checkpoint: str) -> RunnableConfig:
    return {"configurable": {"thread_id": name, "checkpoint_ns": ns, "checkpoint_id": checkpoint}}


def _names(ids: Sequence[str], what: str) -> Sequence[str]:
    if isinstance(ids, str):
        raise InputError(f"{what} must be a list of ids, not one string. Pass [{ids!r}].")
    return [str(each) for each in ids]


def _selections(thread_ids: Sequence[str] | None) -> Sequence[RunnableConfig | None]:
    return (
        [None] if thread_ids is None else [{"configurable": {"thread_id": n}} for n in _names(thread_ids, "thread_ids")]
    )


def _safe_metadata(config: RunnableConfig, metadata: CheckpointMetadata) -> dict[str, Any]:
    """LangGraph copies every scalar of `configurable` into the metadata, API keys included."""
    configurable = config.get("configurable", {})

    def is_secret(key: str, value: object) -> bool:
        long_key = key.lower().endswith("key") and len(str(value)) >= _KEY_CHARS
        named = is_secret_name(key) or (key in configurable and (long_key or _SECRET_WORD.search(key)))
        return isinstance(value, str) and bool(named or redact_secrets(value) != value)

    merged = cast(dict[str, Any], get_checkpoint_metadata(config, metadata))
    return {key: value for key, value in merged.items() if key in _ENGINE_KEYS or not is_secret(key, value)}
