"""What the store is given."""

from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.policy import Policy
from ..._core.trouble import Trouble
from ..._db.base import Database
from ..._loop.forget.requests import Deletion
from ..._loop.vectors import Vectors
from ..._loop.wakeup import Wakeup
from .scope_namespace import ScopeNamespaces


@dataclass(frozen=True, kw_only=True)
class StoreParts:
    """The parts of a memory that its store uses."""

    db: Database
    policy: Policy
    clock: AppClock
    trouble: Trouble
    wakeup: Wakeup
    vectors: Vectors
    deletion: Deletion
    scope_namespaces: ScopeNamespaces
