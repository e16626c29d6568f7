"""What an operator asks of a memory."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from .._core.errors import InputError, StorageError
from .._core.policy import Policy
from .._core.records import Receipt
from .._db import moving, rekeying, settings
from .._db.addresses import is_postgres
from .._db.base import Database
from .._db.cipher import Key
from .._db.codecs.embedder_profile import EMBEDDER_PROFILE
from .._db.codecs.setup import SETUP, Setup
from .._db.codecs.stored_policy import STORED_POLICY
from .._db.location import folder_of, open_location
from .._db.sqlite_errors import WrongKeyError
from .._index.chroma_sync import ChromaSync
from .._index.embedded import EmbeddedChroma
from .._index.tables import Tables
from .._loop.forget.purge import Purger
from .._loop.vectors import Vectors
from .._models.embedder import Embedder
from .doctor import Check, Doctor


@dataclass(frozen=True, kw_only=True)
class Upkeep:
    """Looks after a memory as a whole: its health, its indexes and its stored settings."""

    db: Database
    policy: Policy
    vectors: Vectors
    tables: Tables
    chroma_sync: ChromaSync
    purger: Purger
    doctor: Doctor

    @property
    def has_embedder(self) -> bool:
        return self.vectors.embedder is not None

    @property
    def has_chroma(self) -> bool:
        return self.chroma_sync.chroma is not None

    def check_embedder(self) -> None:
        """Refuse an embedder whose name shows that it did not make the stored vectors."""
        self.vectors.check_name()

    def examine(self) -> list[Check]:
        return self.doctor.examine()

    def repair(self) -> None:
        """Set up the mending. A flush then carries it out."""
        self.doctor.repair()

    def purged(self, receipt: Receipt) -> Receipt:
        """Purge the files now, and give a deletion's receipt with the result."""
        return self.purger.purged(receipt)

    def rebuild_index(self) -> None:
        """Start Chroma anew. A flush then fills it from the stored vectors."""
        self.chroma_sync.rebuild()

    def change_embedder(self, embeddings: object) -> None:
        """Take another embedder. A flush then makes its vectors."""
        self.vectors.change(Embedder(embeddings, self.policy.embedder_timeout.total_seconds()))
        self.tables.clear()

    def close_indexes(self) -> None:
        if self.chroma_sync.chroma:
            self.chroma_sync.chroma.close()
        self.tables.clear()

    def store_settings(self) -> None:
        """Leave the policy with the data, so that scripts and the command line apply the same lifetimes and vectors."""
        embedder = self.vectors.embedder
        chroma = self.chroma_sync.chroma
        setup = Setup(embedder=embedder.name if embedder else None, embedded_chroma=bool(chroma and chroma.embedded))
        self._store("policy", STORED_POLICY.to_json(self.policy))
        self._store("setup", SETUP.to_json(setup))

    def _store(self, name: str, value: object) -> None:
        with self.db.read(snapshot=False) as tx:
            if settings.get(tx, name) == value:  # The usual start takes no write lock.
                return
        with self.db.write() as tx:
            settings.put(tx, name, value)


class StoredSettings(NamedTuple):
    local_embedder: bool
    embedded_chroma: bool


def stored_policy(db: Database) -> Policy:
    with db.read(snapshot=False) as tx:
        return STORED_POLICY.from_json(settings.get(tx, "policy") or {})


def stored_settings(location: str, key: Key | None) -> StoredSettings:
    """What the application left with its memory. Raises `StorageError` if there is no memory."""
    with closing(open_location(location, create=False, key=key)) as opened, opened.records.read() as tx:
        setup = SETUP.from_json(settings.get(tx, "setup") or {})
        profile = settings.get(tx, "embedder")
    # The profile is of the embedder that made the vectors, so it counts for more than the last start's setup.
    embedder = EMBEDDER_PROFILE.from_json(profile).name if profile else setup.embedder
    return StoredSettings(
        local_embedder=embedder == Embedder("local", timeout=0).name,
        embedded_chroma=setup.embedded_chroma,
    )


def move(folder: str, url: str, report: Callable[[str], None], key: Key | None) -> dict[str, int]:
    """Copy a folder's memory into Postgres. Reports each table as it begins, and returns their row counts."""
    with closing(open_location(folder, create=False, key=key)) as source, closing(open_location(url)) as target:
        return moving.move(source, target, report)


def change_key(location: str, old: Key | None, new: Key | None) -> bool:
    """Put a folder under the key `new`, or under none. False if it is so already, as when a killed change is repeated.

    `old` is not needed for a folder in the clear.
    """
    if is_postgres(location):
        raise InputError("A key encrypts a folder. For a memory in Postgres, encrypt the server's storage.")
    try:
        open_location(location, create=False, key=new).close()
    except WrongKeyError:
        pass
    else:
        return False
    folder = folder_of(location).resolve()
    current = old if rekeying.is_encrypted(folder) else None
    open_location(folder, create=False, key=current).close()
    try:
        rekeying.change_key(folder, current, new, remove_chroma=lambda: EmbeddedChroma(folder / "chroma").reset(None))
    except OSError as error:
        raise StorageError(f"Can't change the key of {folder}: {error.strerror}. Mend that, and try again.") from error
    return True
