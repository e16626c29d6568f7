"""Deletion on request. Each call makes the data invisible at once, and queues the purge of the files."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..._core.clock import AppClock
from ..._core.deleted_text import MARK
from ..._core.errors import InputError, LangMemError, StorageError
from ..._core.labels import Labels
from ..._core.namespaces import ROOT
from ..._core.policy import Policy
from ..._core.records import Receipt, Record
from ..._core.redact import redact
from ..._core.thread_work import OtherThreads, ThreadWork
from ..._db import erasures, items, records, scopes, searches
from ..._db.base import Database, Tx
from ..._db.erasures import Erasure
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from .. import entities
from ..consolidate.queue import JobQueue
from ..lessons.forgetting import shared_copies
from ..wakeup import Wakeup
from . import linked, unbound
from .purge import Purger
from .removal import Removal
from .sweep import Cause, Sweep
from .threads import LazyThreads
from .unbound import ScopeKeys

_PARAPHRASES = "Other messages that repeat or paraphrase it. forget_session() or erase() takes those too."
_OWN_SAVER = "Threads kept in a checkpointer of your own: {}. Pass it as checkpointer= to forget_session() or erase()."
_UNREADABLE = (
    "Checkpoints that this process can't read. A process that has their serde= will finish the deletion. "
    "If they are damaged, delete_thread() takes their threads: {}."
)
_MIXED = "Threads that another scope has used too: {}. The checkpointer's delete_thread() takes one."
_DOCUMENTS = "Plain documents in the store, such as Deep Agents' files, under {}. Pass the scope's as store_prefixes=."
_READERS = "Answers that repeat it in the scopes that were given it through shared=, of which there are {}."
_OLDER_THREADS = "Until the purge, any copy that your own code has put into an older thread. flush() takes it now."
_SEARCHED_AT_ONCE = 20  # Threads.
_NAMED = 20  # Of threads or namespaces, in one line of a receipt.


class _Undo(Exception):
    """Rolls a dry run's transaction back."""


class _Request:
    """One deletion, which may span scopes: what it has removed so far, and what it still owes to the threads."""

    def __init__(self, saver: Any = None, *, dry_run: bool = False) -> None:
        if saver is not None and not hasattr(saver, "delete_thread"):
            raise InputError(f"checkpointer= takes a LangGraph checkpointer, not a {type(saver).__name__}.")
        self.saver = saver  # The caller's own checkpointer.
        self.dry_run = dry_run
        self.removed = Counter[str]()
        self.records: list[Record] = []
        self.passages: list[str] = []
        self.unreached: list[str] = []
        self.erasures: list[Erasure] = []
        self.affected_threads: set[str] = set()  # Those that are known to hold what was deleted.
        self.swept: set[int] = set()  # Scopes.
        self.readers: set[int] = set()  # The scopes whose models were given it from another scope.

    def queue(self, tx: Tx, work: ThreadWork) -> None:
        searches.forget_threads(tx, work.delete)
        self.erasures.append(erasures.request(tx, work))

    def add(
        self, sweep: Sweep, *, delete: Sequence[str] = (), exchanges: bool = False, speaker: str | None = None
    ) -> None:
        """Count a finished sweep, and queue in its transaction what is left to do. The options are `ThreadWork`'s."""
        if sweep.was_unseen and speaker is None:
            bound = self._latest_threads(sweep)
        else:
            bound = erasures.bound_threads(sweep.tx, sweep.scope.id)
        self.affected_threads.update(delete, sweep.changed_sessions.intersection(bound))
        scrub = {}
        if sweep.rows or sweep.cut_ids or speaker:
            names = {*bound, *_recorded_threads(sweep), *sweep.readers}.difference(delete)
            scrub = {name: sorted(sweep.message_ids.get(name, ())) for name in names}
        work = ThreadWork(
            delete=list(delete),
            scrub=scrub,
            cut={name: sorted(ids) for name, ids in sweep.cut_ids.items() if name in scrub},
            deleted_text=replace(sweep.deleted_text, clean_blocks=sorted(sweep.clean_blocks)),
            exchanges=exchanges,
            speaker=speaker,
            found_by_search=sorted(sweep.found_by_search.intersection(scrub)),
        )
        self.queue(sweep.tx, work)
        self.removed += sweep.removed
        self.records += sweep.gone
        self.passages += [sentence for cut in sweep.cuts for sentence in cut.sentences]
        self.unreached += shared_copies(sweep.rows)
        self.swept.add(sweep.scope.id)
        self.readers |= sweep.other_readers

    def _latest_threads(self, sweep: Sweep) -> list[str]:
        """Only the application can have copied an unseen fact, so the search of older threads is left to the purge."""
        tx, scope = sweep.tx, sweep.scope
        some = erasures.some_bound_threads(tx, scope.id, _SEARCHED_AT_ONCE + 1)
        if len(some) <= _SEARCHED_AT_ONCE:
            return some
        latest = erasures.threads_last_used(tx, scope.id, _SEARCHED_AT_ONCE)
        others = OtherThreads(scope_token=scope.token, last_session=erasures.last_session_id(tx), searched=latest)
        erasures.request(tx, ThreadWork(others=others, deleted_text=sweep.deleted_text))
        self.unreached.append(_OLDER_THREADS)
        return latest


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

    @cached_property
    def scope_keys(self) -> set[ScopeKeys]:
        """Each `scope_from=` that a face of this process has."""
        return set()

    def store_scope_keys(self, keys: ScopeKeys) -> None:
        with self.db.read(snapshot=False) as tx:
            is_stored = keys in unbound.stored_keys(tx)
        if not is_stored:
            with self.db.write() as tx:
                unbound.store_keys(tx, keys)

    def forget(self, labels: Labels, record_id: str, *, dry_run: bool = False, exchange: bool = True) -> Receipt:
        """A dry run does the very same work and undoes it, so that it can't differ from the real thing."""
        self.queue.consolidate_pending(labels)
        request = _Request(dry_run=dry_run)
        with suppress(_Undo), self.db.write() as tx:
            removal = self._choose(tx, labels, record_id, exchange=exchange)
            _follow_links(tx, request, removal, exchanges=exchange)
            request.add(removal.finish(Cause.REQUEST), exchanges=removal.takes_exchanges)
            if dry_run:
                raise _Undo
        request.unreached.append(_PARAPHRASES)
        return self._with_texts(self._complete(request, purge=False), request)

    def _with_texts(self, receipt: Receipt, request: _Request) -> Receipt:
        listed = {MARK, *(record.text for record in request.records)}
        # A thread has its messages as they were said, with the secrets that a receipt must not spread.
        passages = dict.fromkeys(redact(passage, self.policy) for passage in request.passages)
        return replace(receipt, records=request.records, passages=[text for text in passages if text not in listed])

    def _choose(self, tx: Tx, labels: Labels, record_id: str, *, exchange: bool) -> Removal:
        scope = _lock(tx, labels)
        if scope and (found := entities.by_id(tx, scope, record_id, self.clock.now())):
            removal = self._removal(tx, scope)
            removal.take_entity(*found, exchange=exchange)
            return removal
        scope, row = records.get(tx, labels, record_id, None)
        removal = self._removal(tx, scope)
        if row.kind == "fact":
            removal.take_fact(row, exchange=exchange)
        elif row.kind == "episode":
            removal.take_message(row)
        else:
            removal.take([row])
        return removal

    def forget_session(self, labels: Labels, name: str, saver: object, *, dry_run: bool = False) -> Receipt:
        request = _Request(saver, dry_run=dry_run)
        strays = self._unbound_threads(request, lambda found: found == labels, only=name)
        threads = list(dict.fromkeys([*self._own_threads(labels, saver, only=name), *strays]))
        _delete_from_own_saver(request, threads)
        with suppress(_Undo), self.db.write() as tx:
            if scope := _lock(tx, labels):
                removal = self._removal(tx, scope)
                removal.take_session(name)
                _follow_links(tx, request, removal)
                request.add(removal.finish(Cause.REQUEST), delete=threads)
            elif threads:
                request.queue(tx, ThreadWork(delete=threads))
            if dry_run:
                raise _Undo
        receipt = self._complete(request, purge=False)
        return self._with_texts(receipt, request) if dry_run else receipt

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
        self,
        all_labels: Sequence[Labels],
        purge: bool,
        saver: object,
        prefixes: Sequence[Sequence[str]],
        *,
        under: Labels | None = None,
    ) -> Receipt:
        """Delete whole scopes, and the store's plain documents under `prefixes`.

        `under` is the tenant, if these are all of one's scopes. It may have users of whom there is only a thread.
        """
        wanted = set(all_labels)

        def is_erased(labels: Labels) -> bool:
            return labels in wanted or (under is not None and labels[: len(under)] == under)

        paths = [_document_path(prefix) for prefix in prefixes or ()]
        request = _Request(saver)
        if strays := self._unbound_threads(request, is_erased):  # First, while the logs that tell of them are there.
            with self.db.write() as tx:
                request.queue(tx, ThreadWork(delete=strays))
        for labels in all_labels:
            self._read_projects_first(labels)
            self._erase_scope(request, labels)
        if paths:
            with self.db.write() as tx:
                request.removed["store items"] += sum(items.delete_under(tx, path) for path in paths)
                erasures.request(tx, ThreadWork())
        self._name_documents_left(request, {labels[-1] for labels in all_labels})
        return self._complete(request, purge=purge)

    def _unbound_threads(
        self, request: _Request, is_wanted: Callable[[Labels], bool], only: str | None = None
    ) -> list[str]:
        """The threads of the wanted scopes in which no run captured, such as one that a guardrail ended."""
        threads = self.threads()
        names = threads.names() if only is None else [only]
        with self.db.read(snapshot=False) as tx:
            bound = erasures.bound_among(tx, names)
        origins = threads.origins([name for name in names if name not in bound])
        with self.db.read() as tx:
            all_keys = (unbound.stored_keys(tx) | self.scope_keys) or {unbound.DEFAULT_KEYS}
            found = unbound.of_scopes(tx, origins, all_keys, is_wanted)
        if found.mixed:
            request.unreached.append(_MIXED.format(_listed(found.mixed)))
        return found.own

    def _name_documents_left(self, request: _Request, labels: set[str]) -> None:
        """Nothing says whose they are. A namespace with the scope's label is named, and others by their root."""
        with self.db.read(snapshot=False) as tx:
            namespaces = map(items.labels, items.namespaces(tx, "", self.clock.now()))
        plain = [namespace for namespace in namespaces if namespace and namespace[0] != ROOT]
        likely = sorted(namespace for namespace in plain if not labels.isdisjoint(namespace))
        roots = sorted({namespace[:1] for namespace in plain if labels.isdisjoint(namespace)})
        if plain:
            request.unreached.append(_DOCUMENTS.format(_listed([*likely, *roots])))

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
            threads = list(dict.fromkeys([*threads, *erasures.bound_threads(tx, scope.id)]))  # One may be new.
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
            recorded = [session.name for session in sessions if scopes.thread_owner(tx, session.name) is None]
        bound = [session.name for session in sessions if session.thread]
        return bound + self._same_conversations(scope, recorded, saver)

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
        if readers := request.readers - request.swept:
            request.unreached.append(_READERS.format(len(readers)))
        unreadable = set()
        for erasure in request.erasures:
            losses = self.purger.apply_to_threads(erasure, dry_run=request.dry_run)
            request.removed += losses.removed
            request.passages += losses.passages
            unreadable.update(losses.unreadable)
        if unreadable:
            request.unreached.append(_UNREADABLE.format(_listed(sorted(unreadable))))
        if not request.dry_run:
            self.wakeup.records_changed()
        purged = purge and self._purge_now()
        removed = {what: count for what, count in sorted(request.removed.items()) if count}
        unreached = request.unreached + self.purger.limits()
        return Receipt(removed=removed, purged=bool(purged), unreached=unreached, dry_run=request.dry_run)

    def _name_threads_kept_elsewhere(self, request: _Request) -> None:
        affected = sorted(request.affected_threads)
        ours = self.threads().with_copies(affected)
        if elsewhere := [name for name in affected if name not in ours]:
            request.unreached.append(_OWN_SAVER.format(_listed(elsewhere)))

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


def _follow_links(tx: Tx, request: _Request, removal: Removal, *, exchanges: bool = True) -> None:
    for beside in linked.removals_beside(tx, removal):
        request.add(beside.finish(Cause.REQUEST), exchanges=exchanges)


def _listed(names: Sequence[object]) -> str:
    listed = ", ".join(map(repr, names[:_NAMED]))
    return listed if len(names) <= _NAMED else f"{listed} and {len(names) - _NAMED} more"


def _recorded_threads(sweep: Sweep) -> list[str]:
    """Sessions that lost a message and that no scope has bound. A thread of that name may hold the message."""
    changed = sorted(sweep.changed_sessions)
    own = [name for name in changed if scopes.find_session(sweep.tx, sweep.scope.id, name)]
    return [name for name in own if scopes.thread_owner(sweep.tx, name) is None]


def _delete_from_own_saver(request: _Request, threads: Sequence[str]) -> None:
    if request.saver is None:
        return
    for name in () if request.dry_run else threads:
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
