"""Deleting on request."""

from collections.abc import Sequence

from .._core import labels as names
from .._core.process import memory_pool
from .._core.records import Receipt
from .base import ScopeBase


class Forgetting(ScopeBase):
    """Deleting on request."""

    def forget(self, id: str, *, dry_run: bool = False, exchange: bool = True) -> Receipt:
        """Delete a record and what was derived from it. A fact takes its earlier versions and its exchange along.

        It is invisible at once. The worker purges the files soon after, and `Memory.flush()` waits for that.

        Args:
            id: The record's id. An entity's takes all its facts, and the messages that use any of its names.
            dry_run: Change nothing, and give the receipt that lists what would go.
            exchange: False takes only the sentences that state the fact, and leaves the rest of their messages.
        """
        return self._use_cases.deletion.forget(self._labels, id, dry_run=dry_run, exchange=exchange)

    def forget_session(self, session: object, *, checkpointer: object = None, dry_run: bool = False) -> Receipt:
        """Delete a session, its thread, and the facts that have no other source.

        Args:
            session: The session's name, which for a graph is its thread_id.
            checkpointer: A checkpointer of your own, from which the thread should go too.
            dry_run: Change nothing, and give the receipt that lists what would go.
        """
        name = names.name(session, "session")
        return self._use_cases.deletion.forget_session(self._labels, name, checkpointer, dry_run=dry_run)

    def forget_source(self, name: str) -> Receipt:
        """Delete all that came from one tool or speaker, and the facts that have no other source.

        Args:
            name: The tool's or speaker's name.
        """
        return self._use_cases.deletion.forget_source([self._labels], names.name(name, "name"))

    def erase(
        self, *, purge: bool = True, checkpointer: object = None, store_prefixes: Sequence[Sequence[str]] = ()
    ) -> Receipt:
        """Delete all that is held on this scope, threads included. On return, none of it is in the memory's files.

        Args:
            purge: False leaves the costly rewriting of the files to the worker. The data is invisible either way.
            checkpointer: A checkpointer of your own, from which the scope's threads should go too.
            store_prefixes: Namespaces of plain documents in the store that should go too.
        """
        return self._use_cases.deletion.erase([self._labels], purge, checkpointer, store_prefixes)

    aforget = memory_pool.twin(forget)
    aforget_session = memory_pool.twin(forget_session)
    aerase = memory_pool.twin(erase)
    aforget_source = memory_pool.twin(forget_source)
