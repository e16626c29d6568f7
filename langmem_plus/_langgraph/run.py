"""Whose memory a graph run uses, in which session, and who is speaking."""

import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime

from .._core import labels as names
from .._core.errors import InputError, ScopeError
from .._core.labels import Labels
from .._core.text import digest
from .._scope import labels_of, listed
from . import private
from .private import checkpointer_of, has_reducer, in_graph, read_channel
from .saved_input import saved_input
from .scope_keys import SCOPE_KEYS, in_context

__all__ = [
    "Resolver",
    "Run",
    "ScopeFrom",
    "authenticated_user",
    "checkpointer_of",
    "has_reducer",
    "in_graph",
    "personal_labels",
    "personal_resolver",
    "read_channel",
    "resolvers",
]

ScopeFrom = str | tuple[str, ...] | Callable[[Runtime[Any]], object]

_DEFAULT_SCOPE_FROM = "user_id"
_TEMPLATE = re.compile(r"\{\s*[A-Za-z_][\w.]*\s*\}")
# The human-role messages that each run under way held when memory first saw it, by the run's identity.
_openings: weakref.WeakKeyDictionary[object, frozenset[str]] = weakref.WeakKeyDictionary()


def authenticated_user(runtime: Runtime[Any]) -> str:
    """For `scope_from=`: the user whom a LangGraph server authenticated, whatever the request claims.

    Args:
        runtime: The run's, as `scope_from=` passes it.
    """
    user = runtime.server_info.user if runtime.server_info else None
    if user is None or not user.identity:
        raise ScopeError(
            "This run has no authenticated user. Configure auth on the server, or use scope_from='user_id'."
        )
    return str(user.identity)


class Resolver:
    """Finds a run's scope: fixed labels, or values from the runtime context and then from `configurable`."""

    def __init__(self, scope_from: ScopeFrom, scope: object) -> None:
        if scope is not None and scope_from != _DEFAULT_SCOPE_FROM:
            raise InputError("Pass scope= for fixed labels or scope_from= to read them from each run, not both.")
        self._source = scope_from if callable(scope_from) else _as_keys(scope_from)
        self._fixed = None if scope is None else labels_of(scope)
        SCOPE_KEYS.update(self.keys)

    @property
    def keys(self) -> tuple[str, ...]:
        """The names that it reads from a run. There are none for fixed labels, or for a function."""
        return () if self._fixed or callable(self._source) else tuple(self._source)

    def labels(self, config: RunnableConfig) -> Labels:
        if self._fixed:
            return self._fixed
        runtime = private.runtime_of(config)
        if callable(self._source):
            return labels_of(self._source(runtime))
        configurable = config.get("configurable", {})
        return names.labels(_look_up(key, runtime.context, configurable) for key in self._source)


def resolvers(shared: Sequence[object]) -> list[Resolver]:
    """For read-only scopes, each given as fixed labels or as a function of the runtime."""
    found = []
    for scope in listed(shared):
        if callable(scope):
            found.append(Resolver(scope, None))
        else:
            _refuse_template(labels_of(scope))
            found.append(Resolver(_DEFAULT_SCOPE_FROM, scope))
    return found


def personal_resolver(personal: ScopeFrom | None) -> Resolver | None:
    return None if personal is None else Resolver(personal, None)


def personal_labels(resolver: Resolver | None, config: RunnableConfig, own: Labels) -> Labels | None:
    """The run's personal scope, if it has one besides its own."""
    labels = resolver.labels(config) if resolver else None
    return None if labels == own else labels


def _refuse_template(labels: Labels) -> None:
    """Every tenant would read the one scope that is literally called "{org}"."""
    for label in labels:
        if _TEMPLATE.search(label):
            raise InputError(
                f"The label {label!r} looks like a template, but labels are taken as they are. Pass a function of the "
                "runtime instead, such as lambda runtime: (runtime.context.org, 'handbook')."
            )


def _as_keys(scope_from: object) -> Sequence[str]:
    keys = (scope_from,) if isinstance(scope_from, str) else scope_from
    if isinstance(keys, Sequence) and keys and all(isinstance(key, str) for key in keys):
        return keys
    raise InputError(f"scope_from must be a name, a tuple of names or a callable, not {scope_from!r}.")


def _look_up(key: str, context: object, configurable: Mapping[str, Any]) -> object:
    value = in_context(context, key)
    if value is None:
        value = configurable.get(key)
    if value is None:
        raise ScopeError(
            f"This run has no {key!r}, so there is no telling whose memory to use. Pass "
            f"config={{'configurable': {{{key!r}: ...}}}} or context={{{key!r}: ...}}, or fix the scope with scope=."
        )
    return value


@dataclass(frozen=True)
class Run:
    """One call of a graph, or of a node by itself, as memory sees it."""

    scope: Labels  # Empty if the run needs none, and names none.
    session: str
    config: RunnableConfig
    opening: frozenset[str] | None  # The human-role messages that the run began with, if that is known.

    @classmethod
    def of(
        cls, resolver: Resolver, config: RunnableConfig, messages: Sequence[BaseMessage], *, needs_scope: bool = True
    ) -> "Run":
        try:
            scope = resolver.labels(config)
        except ScopeError:
            if needs_scope:
                raise
            scope = ()
        thread_id = config.get("configurable", {}).get("thread_id")
        if thread_id is None:  # With no thread, a conversation is known by how it begins.
            first_text = next((message.text for message in messages if message.type == "human"), "")
            thread_id = f"run-{digest(scope, first_text)}"
        session = names.name(str(thread_id), "thread_id")
        return cls(scope=scope, session=session, config=config, opening=_opening(config, messages))

    @property
    def id(self) -> str | None:
        """The server's or the caller's id of the run, or else that of the current step in its trace."""
        run_id = (
            self.config.get("configurable", {}).get("run_id")
            or self.config.get("metadata", {}).get("run_id")
            or getattr(self.config.get("callbacks"), "parent_run_id", None)
        )
        return None if run_id is None else str(run_id)

    @property
    def checkpointed(self) -> bool:
        return bool(checkpointer_of(self.config))

    @property
    def nested(self) -> bool:
        """Whether this graph runs inside another."""
        return private.is_nested(self.config)

    def is_users(self, message: BaseMessage) -> bool:
        """Whether a human-role message comes from outside the run, and not from a supervisor, a critic or a tool."""
        if self.nested:
            return self._came_through_outer_graph(message)
        if self.opening is not None:
            return _key(message) in self.opening
        if not in_graph(self.config):  # A node called by itself has only its caller's messages.
            return True
        # Nothing identifies this run, so nothing is trusted without proof.
        given = saved_input(self.config, self.session)
        return given is not None and message.text.strip() in given

    def _came_through_outer_graph(self, message: BaseMessage) -> bool:
        if private.in_tool_call(self.config) or private.is_root_lost(self.config):
            return False
        given = saved_input(self.config, self.session)
        # An outer graph that saves nothing can't be asked, and usually just passes the user's messages on.
        return given is None or message.text.strip() in given


def _opening(config: RunnableConfig, messages: Sequence[BaseMessage]) -> frozenset[str] | None:
    identity = private.run_identity(config) if messages else None
    if identity is None:
        return None
    opening = _openings.get(identity)
    if opening is None:
        human = frozenset(_key(message) for message in messages if message.type == "human")
        opening = _openings.setdefault(identity, human)  # Of two parallel nodes, the first decides.
    return opening


def _key(message: BaseMessage) -> str:
    return message.id or message.text
