"""Deletion on request. Each call makes the data invisible at once, and queues the purge of the files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._core.clock import AppClock
from ..._core.deleted_text import DeletedText
from ..._core.errors import InputError, LangMemError, StorageError, UnreadableError
from ..._core.labels import Labels
from ..._core.namespaces import ROOT, namespace_of
from ..._core.policy import Policy
from ..._core.records import Receipt
from ..._db import erasures, items, jobs, logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..consolidate.queue import JobQueue
from ..wakeup import Wakeup
from .purge import Purger
from .removal import Removal
from .threads import LazyThreads, ThreadWork

_PARAPHRASES = "Other messages that repeat or paraphrase it. forget_session() or erase() takes those too."
_OWN_SAVER = "Threads kept in a checkpointer of your own: {}. Pass it as checkpointer= to forget_session() or erase()."
_UNREADABLE = "Checkpoints that this process can't read. A process that has their serde= will finish the deletion."


class _Request:
    """One deletion, which may span scopes, and its receipt."""

    def __init__(self, deletion: "Deletion", saver: Any = None) -> None:
        if saver is not None and not hasattr(saver, "delete_thread"):
            raise InputError(f"checkpointer= takes a LangGraph checkpointer, not a {type(saver).__name__}.")
        self.deletion, self.saver = deletion, saver
        self.removed = Counter[str]()
        self.unreached: list[str] = []
        self._erasures: list[tuple[int, ThreadWork]] = []
        self._touched: set[str] = set()

    def own_threads(self, labels: Labels, only: str | None = None) -> list[str]:
        """The scope's threads, after deleting them from the caller's checkpointer.

        A session that was only recorded may share its name with someone else's thread, so its messages must match.
        """
        threads = self.deletion.threads()
        with self.deletion.db.read() as tx:
            head = scopes.find(tx, labels)
            sessions = [each for each in scopes.sessions(tx, head.id) if only in (None, each.name)] if head else []
            unbound = [each.name for each in sessions if scopes.thread_owner(tx, each.name) is None]
        ours = threads.with_copies(unbound)
        names = [each.name for each in sessions if each.thread]
        for name in (name for name in unbound if head and (self.saver is not None or name in ours)):
            with self.deletion.db.read(snapshot=False) as tx:
                said = [(row.message_id or "", row.text) for row in records.episodes(tx, head.id if head else 0, name)]
            if threads.holds(name, said) or (self.saver is not None and threads.holds(name, said, self.saver)):
                names.append(name)
        for name in names if self.saver is not None else ():
            self.saver.delete_thread(name)
        self.removed["threads in your checkpointer"] += len(names) if self.saver is not None else 0
        return names

    def close(
        self,
        tx: Tx,
        head: ScopeRow,
        removal: Removal,
        delete: Sequence[str] = (),
        *,
        exchanges: bool = False,
        speaker: str | None = None,
    ) -> None:
        """Note what is left to do outside this transaction."""
        sessions = scopes.sessions(tx, head.id)
        mine = {each.name for each in sessions if each.thread or scopes.thread_owner(tx, each.name) is None}
        self._touched |= {*delete, *(each.name for each in sessions if each.thread and each.name in removal.messages)}
        readable = {each.name for each in sessions if each.thread} | (mine & set(removal.messages)) | removal.readers
        scrub = {name: sorted(removal.messages.get(name, ())) for name in readable - set(delete)}
        work = ThreadWork(
            list(delete), scrub if removal.gone or speaker else {}, removal.deleted_text, exchanges, speaker
        )
        self._erasures.append((erasures.request(tx, work.encode()), work))
        self.removed += removal.removed

    def receipt(self, purge: bool) -> Receipt:
        deletion = self.deletion
        if self.saver is None and (
            elsewhere := self._touched - set(deletion.threads().with_copies(sorted(self._touched)))
        ):
            self.unreached.append(_OWN_SAVER.format(", ".join(map(repr, sorted(elsewhere)[:20]))))
        try:
            for erasure, work in self._erasures:
                self.removed += deletion.purger.apply_to_threads(erasure, work)
        except UnreadableError:
            self.unreached.append(_UNREADABLE)
        deletion.wakeup.records_changed()
        purged = False
        if purge:
            try:
                purged = deletion.purger.purge()
            except LangMemError as error:
                raise StorageError(
                    f"It is deleted and invisible, but the purge failed and will be retried: {error}"
                ) from error
        return Receipt(dict(sorted((+self.removed).items())), purged, self.unreached + deletion.purger.limits())


@dataclass(frozen=True, kw_only=True)
class Deletion:
    db: Database
    threads: LazyThreads
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    purger: Purger

    def forget(self, labels: Labels, record_id: str) -> Receipt:
        self.queue.consolidate_pending(labels)
        request = _Request(self)
        with self.db.write() as tx:
            head, row = records.get(tx, labels, record_id, None, lock=True)
            removal = Removal(tx, head, self.policy, self.clock.now())
            if row.kind == "fact":
                removal.take_fact(row)
            elif row.kind == "episode":
                versions = records.by_message_ids(tx, head.id, row.session or "", [row.message_id or ""])
                copied = DeletedText([each.text for each in versions])
                calls = [each for each in records.exchange(tx, row) if each.data and copied.copies(each.data)]
                removal.take_messages([*versions, *calls])
            else:
                removal.take_alone([row])
            removal.finish()
            request.close(tx, head, removal, exchanges=row.kind == "fact")
        request.unreached.append(_PARAPHRASES)
        return request.receipt(purge=False)

    def forget_session(self, labels: Labels, name: str, saver: object) -> Receipt:
        request = _Request(self, saver)
        threads = request.own_threads(labels, name)
        with self.db.write() as tx:
            if head := _lock(tx, labels):
                removal = Removal(tx, head, self.policy, self.clock.now())
                request.removed["jobs"] += sum(job.session_name == name for job in jobs.of_scope(tx, head.id))
                request.removed["injections"] += erasures.delete_session(tx, head.id, name)
                removal.messages[name] = set()
                removal.take_messages(records.of_session(tx, head.id, name), lambda citation: citation.session == name)
                removal.finish()
                request.close(tx, head, removal, threads)
        return request.receipt(purge=False)

    def forget_source(self, all_labels: Sequence[Labels], source: str) -> Receipt:
        request = _Request(self)
        for labels in all_labels:
            with self.db.write() as tx:
                if head := _lock(tx, labels):
                    removal = Removal(tx, head, self.policy, self.clock.now())
                    removal.take_messages(
                        records.from_speaker(tx, head.id, source), lambda citation: citation.speaker == source
                    )
                    if removal.gone or removal.messages:
                        removal.finish()
                    request.close(tx, head, removal, speaker=source)  # Threads keep what has long expired here.
        request.unreached.append(_PARAPHRASES)
        return request.receipt(purge=False)

    def erase(
        self, all_labels: Sequence[Labels], purge: bool, saver: object, prefixes: Sequence[Sequence[str]]
    ) -> Receipt:
        prefixes = prefixes or ()
        for prefix in prefixes:
            if (
                isinstance(prefix, str)
                or not prefix
                or prefix[0] == ROOT
                or not all(isinstance(x, str) and x and "." not in x for x in prefix)
            ):
                raise InputError(
                    f"store_prefixes takes namespaces of plain documents, such as [('docs', 'ada')], not {prefix!r}."
                )
        request = _Request(self, saver)
        for labels in all_labels:
            threads = request.own_threads(labels)
            with self.db.write() as tx:
                if head := _lock(tx, labels):
                    self._erase_scope(tx, head, request, threads)
        with self.db.write() as tx:
            request.removed["store items"] += sum(items.delete_under(tx, items.path(prefix)) for prefix in prefixes)
            if prefixes:
                erasures.request(tx, None)
        return request.receipt(purge)

    def _erase_scope(self, tx: Tx, head: ScopeRow, request: _Request, threads: Sequence[str]) -> None:
        bound = [each.name for each in scopes.sessions(tx, head.id) if each.thread]  # One may have begun just now.
        removal = Removal(tx, head, self.policy, self.clock.now())
        request.removed["jobs"] += len(jobs.of_scope(tx, head.id))
        request.removed["injections"] += logs.clear(tx, head.id)
        stored = items.in_namespace(tx, items.path(namespace_of(head.labels)))
        request.removed["store items"] += items.delete_ids(tx, [item.id for item in stored])
        removal.take_alone(records.everything(tx, head.id))
        removal.finish(derived=False)
        erasures.delete_scope(tx, head.id)
        request.close(tx, head, removal, list(dict.fromkeys([*threads, *bound])))


def _lock(tx: Tx, labels: Labels) -> ScopeRow | None:
    head = scopes.find(tx, labels)
    return scopes.lock_id(tx, head.id) if head else None
