"""Where a checkpoint is, as LangGraph names that in a config."""

from typing import NamedTuple

from langchain_core.runnables import RunnableConfig

from ..._core.errors import InputError
from ..._db.checkpoints import ROOT_NS


class Place(NamedTuple):
    thread_name: str
    ns: str
    checkpoint_id: str | None

    @classmethod
    def of(cls, config: RunnableConfig) -> "Place":
        configurable = config.get("configurable", {})
        if configurable.get("thread_id") is None:
            raise InputError("A checkpointer needs a thread. Pass config={'configurable': {'thread_id': ...}}.")
        return cls(
            thread_name=str(configurable["thread_id"]),
            ns=configurable.get("checkpoint_ns") or ROOT_NS,
            checkpoint_id=configurable.get("checkpoint_id") or None,
        )

    def config_at(self, checkpoint_id: str | None) -> RunnableConfig:
        """The config of a checkpoint in the same thread and namespace."""
        return {
            "configurable": {"thread_id": self.thread_name, "checkpoint_ns": self.ns, "checkpoint_id": checkpoint_id}
        }
