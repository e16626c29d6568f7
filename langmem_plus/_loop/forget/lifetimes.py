"""Forgetting with time: archiving, fading and deleting as the policy says."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from ..._core.attributes import LASTING
from ..._core.clock import AppClock
from ..._core.errors import UnreadableError
from ..._core.policy import Policy
from ..._core.records import Maintenance
from ..._core.rows import RecordRow
from ..._core.times import DAY, real_now, span
from ..._core.trouble import log
from ..._db import erasures, items, logs, records, scopes, settings
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..consolidate.queue import JobQueue
from ..indexing import rewrite
from ..wakeup import Wakeup
from . import profile_note
from .removal import Removal
from .threads import LazyThreads

_MONTH = 30 * DAY
_LONG_AGO = -(2**62)


class _DryRun(Exception):
    """Rolls a transaction back, so that a dry run reports exactly what a real one would do."""


@dataclass(frozen=True, kw_only=True)
class Lifetimes:
    db: Database
    threads: LazyThreads
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue

    def maintain(self, dry_run: bool) -> Maintenance:
        policy, now, changes = self.policy, self.clock.now(), Counter[str]()
        edges = [
            _edge(now, each) for each in (policy.tool_output_lifetime, policy.message_lifetime, policy.summary_lifetime)
        ]
        with self.db.read(snapshot=False) as tx:
            due = [scopes.by_id(tx, scope) for scope in erasures.scopes_due(tx, now, max(edges), now - DAY)]
        for found in filter(None, due):
            self.queue.consolidate_pending(found.labels)
            with suppress(_DryRun), self.db.write() as tx:
                if head := scopes.lock_id(tx, found.id):
                    changes += _Ageing(self, tx, head, *edges).run()
                if dry_run:
                    raise _DryRun
        with self.db.write() as tx:
            expired = items.expired(tx, now)
            changes["store items expired"] = len(expired) if dry_run else items.delete_ids(tx, expired)
            if not dry_run:
                settings.put(tx, "maintained", real_now())
        if policy.max_checkpoints or policy.checkpoint_lifetime:
            since = now - span(policy.checkpoint_lifetime) if policy.checkpoint_lifetime else None
            try:
                changes["checkpoints deleted"] = self.threads().retain(policy.max_checkpoints, since, dry_run=dry_run)
            except UnreadableError as error:
                log.warning("Checkpoints were not pruned: %s", error)
        self.wakeup.records_changed()
        return Maintenance(dry_run, dict(sorted((+changes).items())))

    def is_due(self) -> bool:
        if self.policy.maintain_every is None:
            return False
        with self.db.read(snapshot=False) as tx:
            last = settings.get(tx, "maintained")
        if last is None:
            with self.db.write() as tx:
                last = settings.put_first(tx, "maintained", real_now())
        return bool(real_now() - last >= span(self.policy.maintain_every))


def fades(fact: RecordRow, policy: Policy) -> bool:
    lasting = fact.pinned or fact.source == "application" or fact.category in LASTING
    return not lasting and fact.importance < policy.important_from


def _edge(now: int, lifetime: timedelta | None) -> int:
    return _LONG_AGO if lifetime is None else now - span(lifetime)


class _Ageing:
    def __init__(
        self, lifetimes: "Lifetimes", tx: Tx, head: ScopeRow, tools: int, messages: int, summaries: int
    ) -> None:
        self._lifetimes, self._policy, self._now, self._tx, self._head = (
            lifetimes,
            lifetimes.policy,
            lifetimes.clock.now(),
            tx,
            head,
        )
        self._tools, self._messages, self._summaries = tools, messages, summaries
        self._changes = Counter[str]()
        self._doomed: list[RecordRow] = []
        self._folded: list[RecordRow] = []

    def run(self) -> Counter[str]:
        tx, head = self._tx, self._head
        watermarks = {session.name: session.watermark for session in scopes.sessions(tx, head.id)}
        for row in records.ageing(tx, head.id, self._now, max(self._tools, self._messages, self._summaries)):
            if row.expired(self._now):
                self._delete(row, "records expired")
            elif row.kind == "episode":
                self._age_message(row, summarised=row.seq <= watermarks.get(row.session or "", 0))
            elif row.kind == "summary":
                self._age_summary(row)
            else:
                self._age_fact(row)
        if self._folded:
            profile_note.fold(tx, head, self._folded)
        if self._doomed:
            removal = Removal(tx, head, self._lifetimes.policy, self._lifetimes.clock.now())
            removal.take_alone(self._doomed)
            removal.finish(derived=False, expired=True)
        elif self._folded or self._changes["tool outputs deleted"]:
            scopes.renew_epoch(tx, head)
        for change, count in (+self._changes).items():
            if not change.startswith("facts"):
                logs.add_event(tx, head.id, self._now, "maintained", f"{change}: {count}", None, None)
        logs.trim(tx, head.id, self._policy.max_log_entries)
        return self._changes

    def _delete(self, row: RecordRow, change: str) -> None:
        self._doomed.append(row)
        self._changes[change] += 1

    def _age_message(self, row: RecordRow, *, summarised: bool) -> None:
        old = row.at <= self._messages and summarised
        if old and self._policy.old_messages == "delete":
            return self._delete(row, "messages deleted")
        if row.source == "tool" and row.at <= self._tools and not row.details.get("output_deleted"):
            data = json.dumps(row.details | {"output_deleted": True}, ensure_ascii=False)
            row = rewrite(self._tx, self._head, row, f"{row.speaker or 'action'}: {row.outcome}", data=data)
            self._changes["tool outputs deleted"] += 1
        if old and row.state == "live":
            records.update(self._tx, self._head, row, state="archived")
            self._changes["messages archived"] += 1
        return None

    def _age_summary(self, row: RecordRow) -> None:
        if row.session is None or row.at > self._summaries or row.importance >= self._policy.important_from:
            return
        if self._policy.old_summaries == "delete":
            self._delete(row, "summaries deleted")
        elif row.state == "live":
            self._folded.append(records.update(self._tx, self._head, row, state="archived"))
            self._changes["summaries folded"] += 1

    def _age_fact(self, row: RecordRow) -> None:
        policy, elapsed = self._policy, self._now - (row.faded_at or row.confirmed_at or row.at)
        if row.state != "live" or elapsed < DAY or not fades(row, policy) or not policy.monthly_decay:
            return None
        confidence = (row.confidence or 0) * (1 - policy.monthly_decay) ** (elapsed / _MONTH)
        dormant = confidence < policy.dormant_below
        if dormant:
            logs.add_event(self._tx, self._head.id, self._now, "faded", f"confidence {confidence:.2f}", None, row.id)
        if dormant and policy.dormant_facts == "delete":
            self._doomed += (each for each in records.versions(self._tx, row) if each.id != row.id)
            return self._delete(row, "facts deleted")
        state = "dormant" if dormant else "live"
        records.update(self._tx, self._head, row, confidence=confidence, faded_at=self._now, state=state)
        self._changes["facts dormant" if dormant else "facts faded"] += 1
        return None
