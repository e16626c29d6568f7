"""Locks among hosts that keep no transaction open, so that their holder may wait for an embedder.

On a connection of its own, a holder takes a session's advisory lock, which dies with it. Behind a pooler that would
stay with whoever gets the server's connection next, so there it takes a lease: a row of `settings`, which it keeps
renewing. Each kind looks for the other, since one memory may be reached both ways.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._core.errors import StorageError
from .._core.rows import new_id
from . import settings
from .base import Database, Tx

_LEASE_SECONDS = 30.0
_RENEWALS_PER_LEASE = 6


@contextmanager
def session_lock(tx: Tx, key: str) -> Iterator[bool]:
    """`tx` commits each statement by itself, on a connection that no pooler shares."""
    if not tx.value("SELECT pg_try_advisory_lock(hashtextextended(?, 0))", key):
        yield False
        return
    try:
        yield not _is_leased(tx, key)
    finally:
        tx.all("SELECT pg_advisory_unlock(hashtextextended(?, 0))", key)


@contextmanager
def lease(db: Database, key: str) -> Iterator[bool]:
    holder = new_id()
    with db.write() as tx:
        has_turn = tx.value("SELECT pg_try_advisory_xact_lock(hashtextextended(?, 0))", key)
        taken = has_turn and not _is_leased(tx, key)
        if taken:
            _extend(tx, key, holder)
    if not taken:
        yield False
        return

    ended = threading.Event()
    threading.Thread(target=_renew, args=(db, key, holder, ended), name="langmem_plus-lease", daemon=True).start()
    try:
        yield True
    finally:
        ended.set()
        with suppress(StorageError), db.write() as tx:  # If this fails, the lease runs out.
            if _is_held_by(tx, key, holder):
                settings.remove(tx, _setting(key))


def _renew(db: Database, key: str, holder: str, ended: threading.Event) -> None:
    while not ended.wait(_LEASE_SECONDS / _RENEWALS_PER_LEASE):
        with suppress(StorageError), db.write() as tx:
            if _is_held_by(tx, key, holder):
                _extend(tx, key, holder)


def _extend(tx: Tx, key: str, holder: str) -> None:
    settings.put(tx, _setting(key), {"holder": holder, "until": _server_time(tx) + _LEASE_SECONDS})


def _is_held_by(tx: Tx, key: str, holder: str) -> bool:
    stored = settings.lock(tx, _setting(key))
    return stored is not None and stored["holder"] == holder


def _is_leased(tx: Tx, key: str) -> bool:
    stored = settings.get(tx, _setting(key))
    return stored is not None and stored["until"] > _server_time(tx)


def _server_time(tx: Tx) -> float:
    """The one clock that all hosts share."""
    return float(tx.value("SELECT extract(epoch FROM clock_timestamp())"))


def _setting(key: str) -> str:
    return f"lease:{key}"
