"""A memory as the command line and the inspector use it: opened beside its application, and with more to ask of it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ._core.errors import InputError, StorageError
from ._core.records import Receipt
from ._db.addresses import is_postgres
from ._db.cipher import key_of
from ._memory import Memory
from ._runtime import upkeep
from ._runtime.doctor import Check
from ._scope import Scope
from ._transfer.restore import header_of
from ._use_cases import UseCases


class _Attached(Memory):
    def _store_setup(self) -> None:
        """The application's settings stand."""


class Operator:
    """All that the command line and the inspector need beyond the public API. They have no other way in.

    The static methods work on a location or a file, and the rest on an open memory.
    """

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._use_cases = memory._use_cases
        self._worker = memory._worker

    @staticmethod
    def attach(location: str, *, create: bool = False, **options: Any) -> Memory:
        """Open with the stored settings. An embedder that only the application can make is left out, never replaced."""
        options.setdefault("worker", False)
        options["key"] = key_of(options.get("key"))  # Stretched once, for both openings.
        if is_postgres(location):
            options.setdefault("chroma", None)
        try:
            stored = upkeep.stored_settings(location, options["key"])
        except StorageError:
            if not create:
                raise
            return Memory(location, **options)
        options.setdefault("embeddings", "local" if stored.local_embedder else None)
        options.setdefault("chroma", "embedded" if stored.embedded_chroma else None)
        return _Attached(location, **options)

    @staticmethod
    def move(folder: str | None, url: str, report: Callable[[str], None], key: str | None = None) -> dict[str, int]:
        """Copy a folder's memory into Postgres. Reports each table as it begins, and returns their row counts."""
        if folder is None or not is_postgres(url):
            raise InputError("Give the folder with --memory, and a postgresql:// URL to move it to.")
        return upkeep.move(folder, url, report, key_of(key))

    @staticmethod
    def change_key(folder: str | None, old: str | None, new: str | None) -> bool:
        """Put a folder under the key `new`, or under none. False if it is so already."""
        if folder is None:
            raise InputError("Say which folder, with --memory or $LANGMEM_PLUS_MEMORY.")
        return upkeep.change_key(folder, key_of(old), key_of(new))

    @staticmethod
    def export_header(path: Path) -> dict[str, Any] | None:
        """The first line of an export, which names its scope. None for any other JSON file."""
        return header_of(path)

    @property
    def use_cases(self) -> UseCases:
        """For the inspector, and for a face that the command line starts."""
        return self._use_cases

    @property
    def has_embedder(self) -> bool:
        return self._use_cases.upkeep.has_embedder

    @property
    def has_chroma(self) -> bool:
        return self._use_cases.upkeep.has_chroma

    def examine(self) -> list[Check]:
        """The health checks. The first is of the databases' integrity, and the rest run only if it passes."""
        return self._use_cases.upkeep.examine()

    def repair(self) -> None:
        """Rebuild a damaged index and retry failed work. Raises `JobError` if some fails again."""
        self._use_cases.upkeep.repair()
        self.memory.flush()

    def rebuild_index(self) -> None:
        """Fill Chroma anew from the stored vectors, with a progress bar."""
        self._use_cases.upkeep.rebuild_index()
        self.memory.flush(progress=True)

    def purged(self, receipt: Receipt) -> Receipt:
        """Purge the files now, since a tool has no worker to leave that to. Gives the receipt with the result."""
        return self._use_cases.upkeep.purged(receipt)

    def serve(self) -> None:
        """Do the background work until interrupted."""
        self._worker.serve()

    def export_lines(self, scope: Scope, format: str) -> Iterator[dict[str, Any]]:
        """`Scope.export`, a line at a time."""
        return scope._export_lines(format)

    def ids_beginning(self, scope: Scope, start: str) -> list[str]:
        """Enough of the ids that begin so to tell whether there are none, one or several."""
        return self._use_cases.audit.ids_beginning(scope.labels, start)
