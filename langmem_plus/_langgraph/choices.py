"""The options that may differ from run to run: `mode`, `where` and `metadata`.

What one face chooses holds for the rest of its run, so that a tool, a later node or the store can't undo it by default.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime

from .._core import checks, metadata
from .._core.filters import Filter
from .._core.metadata import Metadata
from .._core.modes import Mode, strictest
from .._core.policy import Policy
from . import private

ModeFrom = Literal["on", "read", "off"] | Callable[[Runtime[Any]], str]
MetadataFrom = Metadata | Callable[[Runtime[Any]], Metadata | None] | None


class Chosen(NamedTuple):
    mode: Mode
    where: Filter | None = None
    metadata: str | None = None  # As it is stored.


@dataclass
class _RunSoFar:
    """An incognito run is so for every memory. The rest is kept for each memory apart."""

    mode: Mode = Mode.ON
    where: dict[int, Filter | None] = field(default_factory=dict)
    metadata: dict[int, str | None] = field(default_factory=dict)


_by_run: weakref.WeakKeyDictionary[object, _RunSoFar] = weakref.WeakKeyDictionary()
# The outermost runs under way. A subagent's run has an identity of its own, but its caller's thread.
_by_thread: weakref.WeakValueDictionary[str, _RunSoFar] = weakref.WeakValueDictionary()


class Choices:
    """One face's options. Fixed ones are checked at once, and functions' results on each run."""

    def __init__(
        self, memory: object, policy: Policy, *, mode: ModeFrom, where: MetadataFrom, metadata: MetadataFrom
    ) -> None:
        self._memory_id = id(memory)
        self._policy = policy
        self._mode, self._where, self._metadata = mode, where, metadata
        for given, check in ((mode, _checked_mode), (where, self._checked_where), (metadata, self._checked_metadata)):
            if not callable(given):
                check(given)

    def mode(self, config: RunnableConfig) -> Mode:
        """The strictest that any face has chosen for this run."""
        return self._join_mode(_so_far(config), config)

    def of(self, config: RunnableConfig) -> Chosen:
        run = _so_far(config)
        mode = self._join_mode(run, config)
        if mode is Mode.OFF:
            return Chosen(mode)
        where, labels = run.where.get(self._memory_id), run.metadata.get(self._memory_id)
        if self._where is not None:
            where = run.where[self._memory_id] = self._checked_where(_value(self._where, config))
        if self._metadata is not None:
            labels = run.metadata[self._memory_id] = self._checked_metadata(_value(self._metadata, config))
        return Chosen(mode, where, labels)

    def _join_mode(self, run: _RunSoFar, config: RunnableConfig) -> Mode:
        run.mode = strictest(run.mode, _checked_mode(_value(self._mode, config)))
        return run.mode

    def _checked_where(self, where: object) -> Filter | None:
        return metadata.checked_filter(where, self._policy)

    def _checked_metadata(self, given: object) -> str | None:
        return metadata.stored(given, self._policy)


def is_incognito(config: RunnableConfig) -> bool:
    """For the store, which has no options of its own."""
    return _so_far(config).mode.is_incognito


def _so_far(config: RunnableConfig) -> _RunSoFar:
    identity = private.run_identity(config)
    if identity is None:
        return _RunSoFar()
    run = _by_run.setdefault(identity, _RunSoFar())
    thread_id = config.get("configurable", {}).get("thread_id")
    if thread_id is None:
        return run
    if not private.is_nested(config):
        _by_thread[str(thread_id)] = run
    elif outer := _by_thread.get(str(thread_id)):
        run.mode = strictest(run.mode, outer.mode)
    return run


def _value(given: object, config: RunnableConfig) -> object:
    return given(private.runtime_of(config)) if callable(given) else given


def _checked_mode(mode: object) -> Mode:
    return Mode(checks.choice(mode, "mode", [each.value for each in Mode]))
