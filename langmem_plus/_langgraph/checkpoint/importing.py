"""Copying checkpoints in from another saver, newest first, as `list` gives them."""

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

_PLAIN = JsonPlusSerializer(pickle_fallback=True)


class Importer:
    def __init__(
        self, admit: Callable[[str, str], None], put: Callable[..., Any], put_writes: Callable[..., None]
    ) -> None:
        self.threads: set[str] = set()
        self._admit, self._put, self._put_writes = admit, put, put_writes
        self._versions: dict[int, int] = {}

    def add(self, saved: CheckpointTuple) -> None:
        place = saved.config["configurable"]
        name, ns = str(place["thread_id"]), place.get("checkpoint_ns", "")
        if name not in self.threads:
            self.threads.add(name)
            self._admit(name, saved.checkpoint["id"])
        new, inline = {}, {}
        versions = saved.checkpoint["channel_versions"]
        for channel, value in saved.checkpoint["channel_values"].items():
            version = versions.get(channel)
            # Plain counters repeat across the branches of a fork. The newest branch gets the shared row.
            content = 0 if isinstance(version, str) else hash(_PLAIN.dumps_typed(value))
            key = hash((name, ns, channel, version))
            if version is not None and key not in self._versions:
                self._versions[key], new[channel] = content, version
            elif self._versions.get(key) != content:
                inline[channel] = value
        parent = saved.parent_config["configurable"].get("checkpoint_id") if saved.parent_config else None
        config: RunnableConfig = {"configurable": {"thread_id": name, "checkpoint_ns": ns, "checkpoint_id": parent}}
        config = self._put(config, saved.checkpoint, saved.metadata, new, inline)
        tasks: dict[str, list[tuple[str, Any]]] = {}
        for task, channel, value in saved.pending_writes or ():
            tasks.setdefault(task, []).append((channel, value))
        for rank, (task, writes) in enumerate(tasks.items()):  # Savers don't give out task paths, only their order.
            self._put_writes(config, writes, task, f"{rank:08}")
