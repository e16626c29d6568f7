"""Memory for LangGraph agents that takes corrections, shows its sources and forgets on request."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core.errors import (
    BudgetError,
    EmbedderMismatchError,
    InputError,
    JobError,
    LangMemError,
    ModelError,
    NotFoundError,
    ScopeError,
    StorageError,
)
from ._core.imported import Imported
from ._core.records import (
    Conflict,
    Considered,
    Context,
    Entity,
    Event,
    Evidence,
    FailedJob,
    Hit,
    Injection,
    Maintenance,
    Receipt,
    Record,
    Session,
    Stats,
    Why,
)

if TYPE_CHECKING:
    from ._core.policy import Policy
    from ._langgraph.nodes import MemoryState, model_messages
    from ._langgraph.run import authenticated_user
    from ._memory import Memory
    from ._models.minilm import LocalEmbeddings
    from ._scope import Scope

__all__ = [
    "BudgetError",
    "Conflict",
    "Considered",
    "Context",
    "EmbedderMismatchError",
    "Entity",
    "Event",
    "Evidence",
    "FailedJob",
    "Hit",
    "Imported",
    "Injection",
    "InputError",
    "JobError",
    "LangMemError",
    "LocalEmbeddings",
    "Maintenance",
    "Memory",
    "MemoryState",
    "ModelError",
    "NotFoundError",
    "Policy",
    "Receipt",
    "Record",
    "Scope",
    "ScopeError",
    "Session",
    "Stats",
    "StorageError",
    "Why",
    "authenticated_user",
    "model_messages",
]

# These bring in LangChain, LangGraph or NumPy, so each is imported when it is first used.
_LAZY = {
    "LocalEmbeddings": "_models.minilm",
    "Memory": "_memory",
    "MemoryState": "_langgraph.nodes",
    "Policy": "_core.policy",
    "Scope": "_scope",
    "authenticated_user": "_langgraph.run",
    "model_messages": "_langgraph.nodes",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
