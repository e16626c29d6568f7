"""Forgetting with time: archiving, fading and deleting as the policy says."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from ..._core.attributes import OF_PEOPLE
from ..._core.clock import AppClock
from ..._core.entities import USER
from ..._core.policy import Policy
from ..._core.records import Maintenance
from ..._core.rows import RecordRow
from ..._core.times import DAY, real_now, span
from ..._db import ageing, items, logs, records, scopes, settings
from ..._db.ageing import Due, LogMarks
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from ..consolidate.queue import JobQueue
from ..indexing import rewrite
from ..wakeup import Wakeup
from . import profile_note
from .removal import Removal
from .sweep import Cause
from .threads import LazyThreads

_MONTH = 30 * DAY
_PAUSE_IN_A_PROJECT = _MONTH  # A project counts as in use for this long after its last message.


class _Change(StrEnum):
    """The keys of `Maintenance.changes`."""

    RECORDS_EXPIRED = "records expired"
    TOOL_OUTPUTS_DELETED = "tool outputs deleted"
    MESSAGES_ARCHIVED = "messages archived"
    MESSAGES_DELETED = "messages deleted"
    SUMMARIES_FOLDED = "summaries folded"
    SUMMARIES_DELETED = "summaries deleted"
    FACTS_FADED = "facts faded"
    FACTS_DORMANT = "facts dormant"
    FACTS_DELETED = "facts deleted"
    ITEMS_EXPIRED = "store items expired"
    CHECKPOINTS_DELETED = "checkpoints deleted"


# Fading would fill the log daily, and a fact that goes dormant gets an event of its own.
_NOT_LOGGED = (_Change.FACTS_FADED, _Change.FACTS_DORMANT, _Change.FACTS_DELETED)


class _DryRun(Exception):
    """Rolls a transaction back, so that a dry run reports exactly what a real one would do."""


@dataclass(frozen=True, kw_only=True)
class Lifetimes:
    """Applies the policy's lifetimes to records, store items and checkpoints."""

    db: Database
    threads: LazyThreads
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    extractor: Extractor
    queue: JobQueue
    _looked_at: dict[str, LogMarks] = field(default_factory=dict, init=False)

    def maintain(self, dry_run: bool) -> Maintenance:
        now = self.clock.now()
        changes = Counter[_Change]()
        due, log_marks = self._scopes_due(now)
        for scope in due:
            changes += self._age_scope(scope, now, dry_run=dry_run)
        if not dry_run:
            self._looked_at["logs"] = log_marks
        changes[_Change.ITEMS_EXPIRED] = self._expire_items(now, dry_run=dry_run)
        changes[_Change.CHECKPOINTS_DELETED] = self._prune_checkpoints(now, dry_run=dry_run)
        if changes.total():
            self.wakeup.records_changed()
        return Maintenance(dry_run, {change.value: count for change, count in sorted(changes.items()) if count})

    def maintain_on_schedule(self) -> None:
        """For the worker. The next period starts now, in every process."""
        self.maintain(dry_run=False)
        with self.db.write() as tx:
            settings.put(tx, "maintained", real_now())

    def is_due(self) -> bool:
        if self.policy.maintain_every is None:
            return False
        with self.db.read(snapshot=False) as tx:
            last = settings.get(tx, "maintained")
        if last is None:  # A new memory's first period starts now.
            with self.db.write() as tx:
                last = settings.put_first(tx, "maintained", real_now())
        return bool(real_now() - last >= span(self.policy.maintain_every))

    def _scopes_due(self, now: int) -> tuple[list[ScopeRow], LogMarks]:
        with self.db.read(snapshot=False) as tx:
            since = self._looked_at.get("logs", LogMarks())
            scope_ids, log_marks = ageing.scopes_with_long_logs(tx, self.policy.max_log_entries, since)
            scope_ids |= ageing.scopes_due(tx, self.policy, now)
            return [scope for scope_id in sorted(scope_ids) if (scope := scopes.by_id(tx, scope_id))], log_marks

    def _age_scope(self, scope: ScopeRow, now: int, *, dry_run: bool) -> Counter[_Change]:
        self.queue.consolidate_pending(scope.labels)
        changes = Counter[_Change]()
        with suppress(_DryRun), self.db.write() as tx:
            if locked := scopes.lock_id(tx, scope.id):
                changes = _Ageing(tx, locked, self.policy, now, self.extractor).run()
            if dry_run:
                raise _DryRun
        return changes

    def _expire_items(self, now: int, *, dry_run: bool) -> int:
        with self.db.read(snapshot=False) as tx:
            expired = items.expired(tx, now)
        if dry_run or not expired:
            return len(expired)
        with self.db.write() as tx:
            return items.delete_ids(tx, items.expired(tx, now))  # One may have been renewed meanwhile.

    def _prune_checkpoints(self, now: int, *, dry_run: bool) -> int:
        count, lifetime = self.policy.max_checkpoints, self.policy.checkpoint_lifetime
        if not count and not lifetime:
            return 0
        since = now - span(lifetime) if lifetime else None
        return self.threads().retain(count, since, dry_run=dry_run)


def _fading_since(fact: RecordRow) -> int:
    return fact.faded_at or fact.confirmed_at or fact.at


class _Ageing:
    """One pass over one scope's records, in the caller's transaction."""

    def __init__(self, tx: Tx, scope: ScopeRow, policy: Policy, now: int, extractor: Extractor) -> None:
        self._tx = tx
        self._extractor = extractor
        self._scope = scope
        self._policy = policy
        self._now = now
        self._watermarks = {session.name: session.watermark for session in scopes.sessions(tx, scope.id)}
        self._changes = Counter[_Change]()
        self._to_delete: list[RecordRow] = []
        self._to_fold: list[RecordRow] = []

    def run(self) -> Counter[_Change]:
        steps = {  # A lesson has none: it sinks by not helping, and not with age.
            Due.EXPIRED: lambda row: self._delete(row, _Change.RECORDS_EXPIRED),
            Due.MESSAGE: self._age_message,
            Due.TOOL_OUTPUT: self._age_tool_output,
            Due.SUMMARY: self._age_summary,
            Due.FACT: self._age_fact,
        }
        for due, age in steps.items():
            going = {row.seq for row in self._to_delete}
            for row in ageing.records_due(self._tx, self._scope.id, due, self._policy, self._now):
                if row.seq not in going:
                    age(row)
        self._fold_and_delete()
        for change, count in self._changes.items():
            if change not in _NOT_LOGGED:
                self._log(action="maintained", reason=f"{change}: {count}")
        logs.trim(self._tx, self._scope.id, self._policy.max_log_entries)
        return self._changes

    def _fold_and_delete(self) -> None:
        if self._to_fold:
            profile_note.fold(self._tx, self._scope, self._to_fold)
        if self._to_delete:
            removal = Removal(self._tx, self._scope, self._policy, self._now, self._extractor)
            removal.take(self._to_delete)
            removal.finish(Cause.LIFETIME)  # This raises the epoch too.
        elif self._to_fold or self._changes[_Change.TOOL_OUTPUTS_DELETED]:
            scopes.renew_epoch(self._tx, self._scope)

    def _delete(self, row: RecordRow, change: _Change) -> None:
        self._to_delete.append(row)
        self._changes[change] += 1

    def _log(self, *, action: str, reason: str, record_id: str | None = None) -> None:
        logs.add_event(self._tx, self._scope.id, at=self._now, action=action, reason=reason, record_id=record_id)

    def _age_message(self, message: RecordRow) -> None:
        is_summarised = message.seq <= self._watermarks.get(message.session or "", 0)
        if not is_summarised:
            return
        if self._policy.old_messages == "delete":
            self._delete(message, _Change.MESSAGES_DELETED)
        else:
            records.update(self._tx, self._scope, message, state="archived")
            self._changes[_Change.MESSAGES_ARCHIVED] += 1

    def _age_tool_output(self, action: RecordRow) -> None:
        """An old output goes. That the call was made, with what and how it ended, stays."""
        if action.details.get("output_deleted"):  # Format 1 noted that only here.
            records.update(self._tx, self._scope, action, faded_at=self._now)
            return
        self._changes[_Change.TOOL_OUTPUTS_DELETED] += 1
        data = json.dumps(action.details | {"output_deleted": True}, ensure_ascii=False)
        text = f"{action.speaker or 'action'}: {action.outcome}"
        rewrite(self._tx, self._scope, action, text, data=data, faded_at=self._now)

    def _age_summary(self, summary: RecordRow) -> None:
        if self._policy.old_summaries == "delete":
            self._delete(summary, _Change.SUMMARIES_DELETED)
        else:
            self._to_fold.append(records.update(self._tx, self._scope, summary, state="archived"))
            self._changes[_Change.SUMMARIES_FOLDED] += 1

    def _age_fact(self, fact: RecordRow) -> None:
        if self._is_about_the_project(fact):
            fact = self._paused(fact)
        confidence = self._faded_confidence(fact)
        if confidence is None:
            return
        if confidence >= self._policy.dormant_below:
            records.update(self._tx, self._scope, fact, confidence=confidence, faded_at=self._now)
            self._changes[_Change.FACTS_FADED] += 1
            return
        self._log(action="faded", reason=f"confidence {confidence:.2f}", record_id=fact.id)
        if self._policy.dormant_facts == "delete":
            self._to_delete += records.versions(self._tx, fact)
            self._delete(fact, _Change.FACTS_DELETED)
        else:
            records.update(self._tx, self._scope, fact, confidence=confidence, faded_at=self._now, state="dormant")
            self._changes[_Change.FACTS_DORMANT] += 1

    @cached_property
    def _last_used(self) -> int:
        return records.last_message_time(self._tx, self._scope.id)

    @cached_property
    def _is_a_project(self) -> bool:
        return bool(scopes.personal_scopes_of(self._tx, self._scope.id))

    def _is_about_the_project(self, fact: RecordRow) -> bool:
        if fact.category in ("open", "plan"):  # These go stale, however busy the project is.
            return False
        is_about_a_thing = fact.entity not in (USER, (fact.speaker or "").casefold()) and fact.category not in OF_PEOPLE
        return fact.category == "decision" or is_about_a_thing or self._is_a_project

    def _paused(self, fact: RecordRow) -> RecordRow:
        """The fact, set to fade only from when the project goes out of use."""
        out_of_use_at = self._last_used + _PAUSE_IN_A_PROJECT
        if out_of_use_at <= _fading_since(fact):
            return fact
        return records.update(self._tx, self._scope, fact, faded_at=out_of_use_at)

    def _faded_confidence(self, fact: RecordRow) -> float | None:
        """The fact's confidence as of now, or None while its fading is paused."""
        elapsed = self._now - _fading_since(fact)
        if elapsed < DAY:
            return None
        decay = self._policy.decay_by_category.get(fact.category or "", self._policy.monthly_decay)
        return float((fact.confidence or 0) * (1 - decay) ** (elapsed / _MONTH))
