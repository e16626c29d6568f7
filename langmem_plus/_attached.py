"""A memory opened by a tool, beside the application that owns it."""

from typing import Any

from ._core.errors import StorageError
from ._core.policy import Policy
from ._db import records, scopes, settings
from ._db.location import is_postgres, open_location
from ._memory import Memory
from ._models.embedder import Embedder, Profile
from ._scope import Scope


class _Attached(Memory):
    def _store_setup(self) -> None:
        """The application's settings stand."""


def attach(location: str, *, create: bool = False, **options: Any) -> Memory:
    """Open with the stored policy. An embedder that only the application can make is left out, never replaced."""
    options = {"worker": False, **({"chroma": None} if is_postgres(location) else {}), **options}
    try:
        opened = open_location(location, create=False)
    except StorageError:
        if not create:
            raise
        return Memory(location, **options)
    try:
        with opened.records.read() as tx:
            policy, setup, profile = (settings.get(tx, name) for name in ("policy", "setup", "embedder"))
    finally:
        opened.close()
    setup = setup or {}
    is_local = (Profile(*profile).name if profile else setup.get("embedder")) == Embedder("local", 0).name
    defaults: dict[str, Any] = {
        "embeddings": "local" if is_local else None,
        "chroma": "embedded" if setup.get("embedded") else None,
    }
    known = {name: value for name, value in (policy or {}).items() if name in Policy.model_fields}
    return _Attached(location, policy=Policy.model_validate(known), **defaults | options)


def ids_beginning(scope: Scope, start: str) -> list[str]:
    with scope._use_cases.db.read(snapshot=False) as tx:
        head = scopes.find(tx, scope.labels)
        return records.ids_beginning(tx, head.id, start) if head else []
