"""Whose memory a graph run uses, in which session, and who is speaking."""

import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.runtime import Runtime

from .._core import labels as names
from .._core.errors import InputError, ScopeError
from .._core.labels import Labels
from .._core.text import digest
from .._loop.capture.messages import IncomingMessage
from .._loop.capture.write import Batch
from .._scope import labels_of, listed

ScopeFrom = str | tuple[str, ...] | Callable[[Runtime[Any]], object]

# LangGraph has no public way to a run's checkpointer or channels, nor to its runtime from a config.
_RUNTIME, _CHECKPOINTER, _READ = "__pregel_runtime", "__pregel_checkpointer", "__pregel_read"
_CALLER = "00000000-0000-0000-0000-000000000000"  # The task id of what a caller's Command writes.
_SAVE_WAIT = 0.25
_RESUMED_WITHIN = 4  # checkpoints
# The human-role messages that each run under way held when memory first saw it, by the run's own stream writer.
_openings: weakref.WeakKeyDictionary[object, frozenset[str]] = weakref.WeakKeyDictionary()


def authenticated_user(runtime: Runtime[Any]) -> str:
    """For `scope_from=`: the user whom a LangGraph server authenticated, whatever the request claims."""
    user = runtime.server_info.user if runtime.server_info else None
    if user is None or not user.identity:
        raise ScopeError(
            "This run has no authenticated user. Configure auth on the server, or use scope_from='user_id'."
        )
    return str(user.identity)


class Resolver:
    """Finds a run's scope: fixed labels, or values from the runtime context and then from `configurable`."""

    def __init__(self, scope_from: ScopeFrom, scope: object) -> None:
        if scope is not None and scope_from != "user_id":
            raise InputError("Pass scope= for fixed labels or scope_from= to read them from each run, not both.")
        keys = () if callable(scope_from) else (scope_from,) if isinstance(scope_from, str) else scope_from
        if not callable(scope_from) and not (
            isinstance(keys, Sequence) and keys and all(isinstance(k, str) for k in keys)
        ):
            raise InputError(f"scope_from must be a name, a tuple of names or a callable, not {scope_from!r}.")
        self._fixed = None if scope is None else labels_of(scope)
        self._keys = keys
        self._function = scope_from if callable(scope_from) else None

    def labels(self, config: RunnableConfig) -> Labels:
        if self._fixed:
            return self._fixed
        configurable = config.get("configurable", {})
        runtime = configurable.get(_RUNTIME) or Runtime()
        if self._function:
            return labels_of(self._function(runtime))
        return names.labels(_look_up(key, runtime.context, configurable) for key in self._keys)


def _look_up(key: str, context: object, configurable: Mapping[str, Any]) -> object:
    value = context.get(key) if isinstance(context, Mapping) else getattr(context, key, None)
    value = configurable.get(key) if value is None else value
    if value is None:
        raise ScopeError(
            f"This run has no {key!r}, so there is no telling whose memory to use. Pass "
            f"config={{'configurable': {{{key!r}: ...}}}} or context={{{key!r}: ...}}, or fix the scope with scope=."
        )
    return value


@dataclass(frozen=True)
class Run:
    scope: Labels
    session: str
    config: RunnableConfig
    opening: frozenset[str] | None

    @classmethod
    def of(cls, resolver: Resolver, config: RunnableConfig, messages: Sequence[BaseMessage]) -> "Run":
        scope = resolver.labels(config)
        thread = config.get("configurable", {}).get("thread_id")
        if thread is None:  # With no thread, a conversation is known by how it begins.
            first = next((message.text for message in messages if message.type == "human"), "")
            thread = f"run-{digest(scope, first)}"
        return cls(scope, names.name(str(thread), "thread_id"), config, _opening(config, messages))

    @property
    def id(self) -> str | None:
        """The server's or the caller's id of the run, or else that of the current step in its trace."""
        given = self.config.get("configurable", {}).get("run_id") or self.config.get("metadata", {}).get("run_id")
        found = given or getattr(self.config.get("callbacks"), "parent_run_id", None)
        return None if found is None else str(found)

    @property
    def checkpointed(self) -> bool:
        return bool(checkpointer_of(self.config))

    @property
    def nested(self) -> bool:
        """Whether this graph runs inside another. One given a thread of its own still inherits the outer metadata."""
        own = self.config.get("configurable", {}).get("checkpoint_ns") or ""
        return "|" in own or (self.config.get("metadata", {}).get("checkpoint_ns") or own) != own

    def batch(self, messages: Sequence[IncomingMessage] = (), *, binds: bool = False) -> Batch:
        return Batch(self.scope, self.session, messages, thread=binds, stable_ids=self.checkpointed)

    def is_users(self, message: BaseMessage) -> bool:
        """Whether a human-role message comes from outside the run, and not from a supervisor, a critic or a tool."""
        if not self.nested:
            return self.opening is None or (message.id or message.text) in self.opening
        if "lc_tool_call_id" in self.config.get("metadata", {}):
            return False
        given = self._root_input()
        return given is None or any(message.text.strip() == text.strip() for text in _strings(given))

    def _root_input(self) -> object:
        """What the outermost graph was last invoked or just resumed with, if its checkpointer can tell."""
        configurable = self.config["configurable"]
        saver, step = checkpointer_of(self.config), configurable.get("checkpoint_map", {}).get("")
        if not saver or not step or configurable.get("__pregel_durability") == "exit":
            return None
        root = {"thread_id": self.session, "checkpoint_ns": ""}
        deadline = time.monotonic() + _SAVE_WAIT
        try:
            while saver.get_tuple({"configurable": root | {"checkpoint_id": step}}) is None:
                if time.monotonic() > deadline:
                    return None
                time.sleep(0.005)
            inputs = list(saver.list({"configurable": root}, filter={"source": "input"}, limit=1))
            given = inputs[0].checkpoint["channel_values"].get("__start__") if inputs else None
            if given is None:
                return None
            recent = list(saver.list({"configurable": root}, limit=_RESUMED_WITHIN))
        except NotImplementedError:  # An async-only saver.
            return None
        writes = (write for saved in recent for write in saved.pending_writes or ())
        commanded = [value for task, channel, value in writes if channel == "__resume__" or task == _CALLER]
        return [given, commanded]


def _opening(config: RunnableConfig, messages: Sequence[BaseMessage]) -> frozenset[str] | None:
    writer = getattr(config.get("configurable", {}).get(_RUNTIME), "stream_writer", None)
    if not messages or "<locals>" not in getattr(writer, "__qualname__", ""):  # Any other writer outlives its run.
        return None
    if (known := _openings.get(writer)) is None:
        known = _openings.setdefault(writer, frozenset(m.id or m.text for m in messages if m.type == "human"))
    return known


def checkpointer_of(config: RunnableConfig) -> Any:
    return config.get("configurable", {}).get(_CHECKPOINTER)


def in_graph(config: RunnableConfig) -> bool:
    return _READ in config.get("configurable", {})


def read_channel(config: RunnableConfig, key: str) -> Any:
    """A key of the running graph's state. Raises KeyError if the state does not declare it."""
    return config["configurable"][_READ](key)


def has_reducer(config: RunnableConfig, key: str) -> bool:
    """Whether a write to this key is merged into its value, rather than replacing it."""
    reader = config.get("configurable", {}).get(_READ)
    channels = next((each for each in getattr(reader, "args", ()) if isinstance(each, Mapping) and key in each), {})
    return not isinstance(channels.get(key), LastValue)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, BaseMessage):
        yield value.text
    elif isinstance(value, Mapping | list | tuple):
        if isinstance(value, Mapping) and isinstance(value.get("content"), list):
            yield "".join(b if isinstance(b, str) else b.get("text", "") for b in value["content"])
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
    elif hasattr(value, "__dict__"):
        yield from _strings(vars(value))


def resolvers(shared: Sequence[object]) -> list[Resolver]:
    """For read-only scopes, each given as fixed labels or as a function of the runtime."""
    return [Resolver(each, None) if callable(each) else Resolver("user_id", each) for each in listed(shared)]
