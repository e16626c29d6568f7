"""Deletion on request. Each call makes the data invisible at once, and queues the purge of the files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._core.clock import AppClock
from ..._core.errors import InputError, LangMemError, StorageError, UnreadableError
from ..._core.labels import Labels
from ..._core.namespaces import ROOT
from ..._core.policy import Policy
from ..._core.records import Receipt
from ..._core.thread_work import ThreadWork
from ..._db import erasures, items, records, scopes
from ..._db.base import Database, Tx
from ..._db.erasures import Erasure
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from .. import entities
from ..consolidate.queue import JobQueue
from ..lessons.forgetting import shared_copies
from ..wakeup import Wakeup
from . import linked
from .purge import Purger
from .removal import Removal
from .sweep import Cause, Sweep
from .threads import LazyThreads

_PARAPHRASES = "Other messages that repeat or paraphrase it. forget_session() or erase() takes those too."
_OWN_SAVER = "Threads kept in a checkpointer of your own: {}. Pass it as checkpointer= to forget_session() or erase()."
_UNREADABLE = "Checkpoints that this process can't read. A process that has their serde= will finish the deletion."
_THREADS_NAMED = 20


class _Request:
    """One deletion, which may span scopes: what it has removed so far, and what it still owes to the threads."""

    def __init__(self, saver: Any = None) -> None:
        if saver is not None and not hasattr(saver, "delete_thread"):
            raise InputError(f"checkpointer= takes a LangGraph checkpointer, not a {type(saver).__name__}.")
        self.saver = saver  # The caller's own checkpointer.
        self.removed = Counter[str]()
        self.unreached: list[str] = []
        self.erasures: list[Erasure] = []
        self.affected_threads: set[str] = set()  # Those that are known to hold what was deleted.

    def add(
        self, sweep: Sweep, *, delete: Sequence[str] = (), exchanges: bool = False, speaker: str | None = None
    ) -> None:
        """Count a finished sweep, and queue in its transaction what is left to do. The options are `ThreadWork`'s."""
        bound = _bound_threads(sweep.tx, sweep.scope)
        self.affected_threads.update(delete, sweep.message_ids.keys() & bound)
        scrub = {}
        if sweep.rows or speaker:
            names = {*bound, *_recorded_threads(sweep), *sweep.readers}.difference(delete)
            scrub = {name: sorted(sweep.message_ids.get(name, ())) for name in names}
        work = ThreadWork(
            delete=list(delete), scrub=scrub, deleted_text=sweep.deleted_text, exchanges=exchanges, speaker=speaker
        )
        self.erasures.append(erasures.request(sweep.tx, work))
        self.removed += sweep.removed
        self.unreached += shared_copies(sweep.rows)


@dataclass(frozen=True, kw_only=True)
class Deletion:
    """Forgets a record, a session, a source or whole scopes, and gives a receipt."""

    db: Database
    threads: LazyThreads
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    extractor: Extractor
    queue: JobQueue
    purger: Purger

    def forget(self, labels: Labels, record_id: str) -> Receipt:
        self.queue.consolidate_pending(labels)
        request = _Request()
        with self.db.write() as tx:
            removal = self._choose(tx, labels, record_id)
            _follow_links(tx, request, removal)
            request.add(removal.finish(Cause.REQUEST), exchanges=removal.takes_exchanges)
        request.unreached.append(_PARAPHRASES)
        return self._complete(request, purge=False)

    def _choose(self, tx: Tx, labels: Labels, record_id: str) -> Removal:
        scope = _lock(tx, labels)
        if scope and (found := entities.by_id(tx, scope, record_id, self.clock.now())):
            removal = self._removal(tx, scope)
            removal.take_entity(*found)
            return removal
        scope, row = records.get(tx, labels, record_id, None)
        removal = self._removal(tx, scope)
        if row.kind == "fact":
            removal.take_fact(row)
        elif row.kind == "episode":
            removal.take_message(row)
        else:
            removal.take([row])
        return removal

    def forget_session(self, labels: Labels, name: str, saver: object) -> Receipt:
        request = _Request(saver)
        threads = self._own_threads(labels, saver, only=name)
        _delete_from_own_saver(request, threads)
        with self.db.write() as tx:
            if scope := _lock(tx, labels):
                removal = self._removal(tx, scope)
                removal.take_session(name)
                _follow_links(tx, request, removal)
                request.add(removal.finish(Cause.REQUEST), delete=threads)
        return self._complete(request, purge=False)

    def forget_source(self, all_labels: Sequence[Labels], source: str) -> Receipt:
        request = _Request()
        for labels in all_labels:
            with self.db.write() as tx:
                if scope := _lock(tx, labels):
                    removal = self._removal(tx, scope)
                    removal.take_speaker(source)
                    _follow_links(tx, request, removal)
                    # Even with no record to take, the threads may keep what has long expired here.
                    request.add(removal.finish(Cause.REQUEST), speaker=source)
        request.unreached.append(_PARAPHRASES)
        return self._complete(request, purge=False)

    def erase(
        self, all_labels: Sequence[Labels], purge: bool, saver: object, prefixes: Sequence[Sequence[str]]
    ) -> Receipt:
        """Delete whole scopes, and the store's plain documents under `prefixes`."""
        paths = [_document_path(prefix) for prefix in prefixes or ()]
        request = _Request(saver)
        for labels in all_labels:
            self._read_projects_first(labels)
            self._erase_scope(request, labels)
        if paths:
            with self.db.write() as tx:
                request.removed["store items"] += sum(items.delete_under(tx, path) for path in paths)
                erasures.request(tx, ThreadWork())
        return self._complete(request, purge=purge)

    def _read_projects_first(self, labels: Labels) -> None:
        """What a project has yet to hand to a personal scope would stay in the project once that scope is gone."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            is_personal = scope is not None and bool(scopes.projects_of(tx, scope.id))
        if is_personal:
            self.queue.consolidate_pending(labels)

    def _erase_scope(self, request: _Request, labels: Labels) -> None:
        threads = self._own_threads(labels, request.saver)
        _delete_from_own_saver(request, threads)
        with self.db.write() as tx:
            scope = _lock(tx, labels)
            if scope is None:
                return
            threads = list(dict.fromkeys([*threads, *_bound_threads(tx, scope)]))  # One may have begun just now.
            removal = self._removal(tx, scope)
            removal.take_everything()
            _follow_links(tx, request, removal)
            sweep = removal.finish(Cause.ERASURE)
            erasures.delete_scope(tx, scope.id)
            request.add(sweep, delete=threads)

    def _removal(self, tx: Tx, scope: ScopeRow) -> Removal:
        return Removal(tx, scope, self.policy, self.clock.now(), self.extractor)

    def _own_threads(self, labels: Labels, saver: object, only: str | None = None) -> list[str]:
        """The scope's threads: those that are bound to it, and those whose messages it recorded."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:
                return []
            sessions = [session for session in scopes.sessions(tx, scope.id) if only in (None, session.name)]
            unbound = [session.name for session in sessions if scopes.thread_owner(tx, session.name) is None]
        bound = [session.name for session in sessions if session.thread]
        return bound + self._same_conversations(scope, unbound, saver)

    def _same_conversations(self, scope: ScopeRow, names: list[str], saver: object) -> list[str]:
        """A session that was only recorded may share its name with someone else's thread, so a message must match."""
        threads = self.threads()
        if saver is None:
            existing = threads.with_copies(names)
            names = [name for name in names if name in existing]
        same = []
        for name in names:
            with self.db.read(snapshot=False) as tx:
                messages = [(row.message_id or "", row.text) for row in records.episodes(tx, scope.id, name)]
            if threads.holds(name, messages) or (saver is not None and threads.holds(name, messages, saver)):
                same.append(name)
        return same

    def _complete(self, request: _Request, *, purge: bool) -> Receipt:
        """Do what had to wait for the transactions to commit, and write the receipt."""
        if request.saver is None:
            self._name_threads_kept_elsewhere(request)
        try:
            for erasure in request.erasures:
                request.removed += self.purger.apply_to_threads(erasure)
        except UnreadableError:
            request.unreached.append(_UNREADABLE)
        self.wakeup.records_changed()
        purged = purge and self._purge_now()
        removed = {what: count for what, count in sorted(request.removed.items()) if count}
        return Receipt(removed=removed, purged=bool(purged), unreached=request.unreached + self.purger.limits())

    def _name_threads_kept_elsewhere(self, request: _Request) -> None:
        affected = sorted(request.affected_threads)
        ours = self.threads().with_copies(affected)
        if elsewhere := [name for name in affected if name not in ours]:
            request.unreached.append(_OWN_SAVER.format(", ".join(map(repr, elsewhere[:_THREADS_NAMED]))))

    def _purge_now(self) -> bool:
        try:
            return self.purger.purge()
        except LangMemError as error:
            raise StorageError(
                f"It is deleted and invisible, but the purge failed and will be retried: {error}"
            ) from error


def _lock(tx: Tx, labels: Labels) -> ScopeRow | None:
    """Begin a write to a scope, without making one that isn't there."""
    scope = scopes.find(tx, labels)
    return linked.lock(tx, scope) if scope else None


def _follow_links(tx: Tx, request: _Request, removal: Removal) -> None:
    for beside in linked.removals_beside(tx, removal):
        request.add(beside.finish(Cause.REQUEST), exchanges=True)


def _bound_threads(tx: Tx, scope: ScopeRow) -> list[str]:
    return [session.name for session in scopes.sessions(tx, scope.id) if session.thread]


def _recorded_threads(sweep: Sweep) -> list[str]:
    """Sessions that lost a message and that no scope has bound. A thread of that name may hold the message."""
    names = [session.name for session in scopes.sessions(sweep.tx, sweep.scope.id)]
    return [name for name in names if name in sweep.message_ids and scopes.thread_owner(sweep.tx, name) is None]


def _delete_from_own_saver(request: _Request, threads: Sequence[str]) -> None:
    if request.saver is None:
        return
    for name in threads:
        request.saver.delete_thread(name)
    request.removed["threads in your checkpointer"] += len(threads)


def _document_path(prefix: Sequence[str]) -> str:
    is_namespace = bool(prefix) and not isinstance(prefix, str) and all(map(_is_label, prefix))
    if not is_namespace or prefix[0] == ROOT:
        raise InputError(
            f"store_prefixes takes namespaces of plain documents, such as [('docs', 'ada')], not {prefix!r}."
        )
    return items.path(prefix)


def _is_label(label: object) -> bool:
    return isinstance(label, str) and label != "" and "." not in label
