"""The options that may differ from run to run: `mode`, `where` and `metadata`.

What one face chooses holds for the rest of its run, so that a tool, a later node or the store can't undo it by default.
"""

import inspect
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import set_config_context
from langgraph.runtime import Runtime

from .._core import checks, metadata
from .._core.errors import InputError
from .._core.filters import Filter
from .._core.metadata import Metadata
from .._core.modes import Mode, strictest
from .._core.policy import Policy
from . import private

T = TypeVar("T")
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
    """One face's options. Fixed ones are checked at once, and functions' results on each run.

    Without `passes_on`, its `where` and `metadata` are for its own work alone, as a tool's are.
    """

    def __init__(
        self,
        memory: object,
        policy: Policy,
        *,
        mode: ModeFrom,
        where: MetadataFrom,
        metadata: MetadataFrom,
        passes_on: bool = True,
    ) -> None:
        self._memory_id = id(memory)
        self._policy = policy
        self._passes_on = passes_on
        self._mode, self._where, self._metadata = mode, where, metadata
        for given, check in ((mode, _checked_mode), (where, self._checked_where), (metadata, self._checked_metadata)):
            if inspect.iscoroutinefunction(given):
                raise InputError(
                    "mode=, where= and metadata= take no async function. Await it before the run, and pass its "
                    "result in the run's context."
                )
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
        where = self._own_or_passed_on(self._where, self._checked_where, run.where, config)
        labels = self._own_or_passed_on(self._metadata, self._checked_metadata, run.metadata, config)
        return Chosen(mode, where, labels)

    def _own_or_passed_on(
        self, own: MetadataFrom, check: Callable[[object], T], by_memory: dict[int, T], config: RunnableConfig
    ) -> T | None:
        if own is None:
            return by_memory.get(self._memory_id)
        value = check(value_for_run(own, config))
        if self._passes_on:
            by_memory[self._memory_id] = value
        return value

    def _join_mode(self, run: _RunSoFar, config: RunnableConfig) -> Mode:
        run.mode = strictest(run.mode, _checked_mode(value_for_run(self._mode, config)))
        return run.mode

    def _checked_where(self, where: object) -> Filter | None:
        return metadata.checked_filter(where, self._policy)

    def _checked_metadata(self, given: object) -> str | None:
        return metadata.stored(given, self._policy)


def is_off(config: RunnableConfig) -> bool:
    """For the retriever, which has no mode of its own."""
    return _so_far(config).mode is Mode.OFF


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


def value_for_run(given: object, config: RunnableConfig) -> object:
    """An option as it was given, or what its function makes of this run."""
    if not callable(given):
        return given
    runtime = private.runtime_of(config)
    try:
        # The function may call `get_config()`, which outside a graph is the only way to a run's values.
        with set_config_context(config) as context:
            return context.run(given, runtime)
    except (AttributeError, TypeError) as error:
        if runtime.context is None:
            error.add_note(
                "This run has no context. In a graph, pass context= to invoke(). In a chain, read "
                "langgraph.config.get_config()['configurable'] instead of runtime.context."
            )
        raise


def _checked_mode(mode: object) -> Mode:
    return Mode(checks.choice(mode, "mode", [each.value for each in Mode]))
