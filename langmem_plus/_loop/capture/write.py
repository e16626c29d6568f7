"""Storing messages as episodes, once each, and queueing their session for consolidation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.attributes import STANDING, gist
from ..._core.clock import AppClock
from ..._core.deleted_text import MARK
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.rows import NOTABLE, Claim, RecordRow, new_id, record_id
from ..._core.terms import terms
from ..._core.times import real_now, span
from ..._db import jobs, logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow, SessionRow
from ..._extraction.base import Extractor
from ..consolidate.ledger import HELD, Ledger, entity_of
from ..indexing import store
from ..wakeup import Wakeup
from . import tombstones
from .messages import MEMORY_TOOLS, IncomingMessage

_VITAL = 0.8  # The importance of a message about the user's health.
_IMPORTANCE = {"user": 0.5, "assistant": 0.3, "tool": 0.2}
_OPEN_CALLS = 64
_WEIGHED_CHARS = 5000
_ANYONE = frozenset(terms("user like use"))


@dataclass
class Batch:
    """Messages of one session. Without `stable_ids`, a history sent again is known by its text, not its ids."""

    scope: Labels
    session: str
    messages: Sequence[IncomingMessage]
    at: int | None = None
    expires_at: int | None = None
    thread: bool = False
    stable_ids: bool = True
    use_model: bool = True


@dataclass(frozen=True, kw_only=True)
class Capture:
    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    extractor: Extractor

    def capture(self, batch: Batch, answered: tuple[int | None, Sequence[str]] = (None, ())) -> list[RecordRow]:
        """`answered` pairs a logged injection with the ids of the answers that saw it."""
        with self.db.write() as tx:
            rows = self.write(tx, batch)
            if answered[0] is not None:
                logs.link_answers(tx, answered[0], answered[1])
        if any(row.is_notable for row in rows) or self.extractor.uses_model:
            self.wakeup.job_due()
        else:
            self.wakeup.records_changed()
        return rows

    def write(self, tx: Tx, batch: Batch) -> list[RecordRow]:
        """Store the messages that are new or edited, and return them."""
        alive = unburied(tx, batch)
        if batch.messages and not alive and scopes.find(tx, batch.scope) is None:
            return []  # The last words of a run whose scope has just been erased must not make it again.
        head = scopes.lock(tx, batch.scope)
        alive = unburied(tx, batch) if tx.postgres else alive  # There an erasure can end while this waits for the lock.
        session = scopes.open_session(tx, head, batch.session, thread=batch.thread)
        messages = _without_repeats(tx, head, batch, _with_actions(tx, session, alive))
        ids = [said.id for said in messages if said.id]
        current = {row.message_id: row for row in records.by_message_ids(tx, head.id, batch.session, ids)}
        now, urgent, written = self.clock.now(), False, []
        for said in messages:
            earlier = current.get(said.id)
            if earlier and (earlier.digest == said.digest or earlier.details.get("output_deleted")):
                continue
            pressing, importance = self._weigh(tx, head, batch, said)
            row = RecordRow(
                id=record_id(),
                scope=head.id,
                kind="episode",
                text=said.text,
                source=said.source,
                at=next(time for time in (said.at, batch.at, now) if time is not None),
                session=batch.session,
                speaker=said.speaker,
                message_id=said.id or f"auto-{new_id()}",
                digest=said.digest,
                importance=importance,
                expires_at=batch.expires_at,
                outcome=said.outcome,
                data=json.dumps(said.data, ensure_ascii=False) if said.data else None,
                replaces=earlier and earlier.id,
            )
            current[row.message_id] = row = store(tx, head, row)
            if earlier:
                Ledger(tx, head, self.policy, self.clock.now()).message_edited(earlier, row)
            urgent |= pressing or earlier is not None
            written.append(row)
        if written:
            self._enqueue(tx, head, session, batch, urgent)
        return written

    def _enqueue(self, tx: Tx, head: ScopeRow, session: SessionRow, batch: Batch, urgent: bool) -> None:
        now = real_now()
        needs_model = batch.use_model and self.extractor.uses_model
        if needs_model and not session.watermark:
            queued = jobs.of_scope(tx, head.id)
            if all(job.session != session.id for job in queued):  # A new session ends the scope's others.
                jobs.hasten(tx, [job.id for job in queued], now)
        due = now if urgent else now + span(self.policy.idle_after)
        jobs.enqueue(tx, head.id, session.id, due, needs_model=needs_model, urgent=urgent)

    def _weigh(self, tx: Tx, head: ScopeRow, batch: Batch, said: IncomingMessage) -> tuple[bool, float]:
        """Whether a message must count from the next turn on, and its importance, by which it serves meanwhile."""
        if said.source != "user" or not (batch.thread or (self.extractor.uses_model and batch.use_model)):
            return False, _IMPORTANCE[said.source]
        look = self.extractor.first_look(said.text)
        claims = look.claims
        entity = entity_of("user", said.speaker, head.labels)
        urgent = look.urgent or any(_contradicts(tx, head, entity, claim) for claim in claims)
        urgent = urgent or (look.may_correct and _fact_is_in_play(tx, head, batch.session, said.text))
        categories = {claim.category for claim in claims}
        if urgent or not categories.isdisjoint(STANDING):
            return urgent, NOTABLE
        return False, _VITAL if "health" in categories else _IMPORTANCE["user"]


def unburied(tx: Tx, batch: Batch) -> list[IncomingMessage]:
    """The batch less deleted messages, and less whatever answers a deleted user message."""
    place = batch.scope, batch.session
    latest = max((index for index, said in enumerate(batch.messages) if said.source == "user"), default=0)
    marks: list[list[str]] = []
    for index, said in enumerate(batch.messages):
        marks.append([tombstones.by_id(*place, said.id, said.digest)] if said.id else [])
        if not (said.id and batch.stable_ids):
            marks[-1] += (tombstones.by_text(*place, said.digest, expired=each) for each in {False, index < latest})
    buried = records.buried(tx, (mark for each in marks for mark in each))
    alive, skipping = [], False
    for said, own in zip(batch.messages, marks, strict=True):
        dead = said.text == MARK or not buried.isdisjoint(own)
        skipping = dead if said.source == "user" else skipping
        if not dead and not skipping:
            alive.append(said)
    return alive


def _with_actions(tx: Tx, session: SessionRow, messages: Sequence[IncomingMessage]) -> list[IncomingMessage]:
    """The messages to store, each tool result with its call, which may have come in an earlier batch."""
    calls = json.loads(session.open_calls or "{}")
    kept = []
    for said in messages:
        calls.update(said.calls)
        if said.source == "tool":
            said.data = calls.pop(said.answers, None) or said.data or {"action": said.speaker, "arguments": None}
            said.speaker = said.data["action"]
        if said.text and not (said.source == "tool" and said.speaker in MEMORY_TOOLS):
            kept.append(said)
    still_open = json.dumps(dict(list(calls.items())[-_OPEN_CALLS:]), ensure_ascii=False) if calls else None
    if still_open != session.open_calls:
        scopes.update_session(tx, session.id, open_calls=still_open)
    return kept


def _without_repeats(tx: Tx, head: ScopeRow, batch: Batch, messages: list[IncomingMessage]) -> list[IncomingMessage]:
    """Where ids can't tell: less the start of the batch that repeats the session's end, or any batch seen before."""
    if batch.stable_ids and all(said.id for said in messages):
        return messages
    stored = records.digests(tx, head.id, batch.session)
    wanted = [(said.digest, batch.at if said.at is None else said.at) for said in messages]
    digests, repeated = [digest for digest, _ in wanted], 0
    for start in (index for index, (digest, _) in enumerate(stored) if digests[:1] == [digest]):
        run = stored[start : start + len(wanted)]
        if [digest for digest, _ in run] == digests[: len(run)]:
            # A lone message that matches an earlier one is said again, unless its time shows it to be the same.
            timed = wanted[0][1] is not None and len(wanted) == 1
            if run == wanted if timed else (len(run) > 1 or start + len(run) == len(stored)):
                repeated = max(repeated, len(run))
    return [said for index, said in enumerate(messages) if index >= repeated or (said.id and batch.stable_ids)]


def _fact_is_in_play(tx: Tx, head: ScopeRow, session: str, text: str) -> bool:
    """Whether this message or the one before it touches on a fact. If not, "that's wrong" is about the task."""
    earlier = records.last_said(tx, head.id, session)
    said = set(terms(f"{text[:_WEIGHED_CHARS]} {earlier.text[:_WEIGHED_CHARS] if earlier else ''}"))
    named = (terms(f"{fact.value or fact.text} {fact.attribute or ''}") for fact in records.facts_in(tx, head.id, HELD))
    return any(not (said - _ANYONE).isdisjoint(words) for words in named)


def _contradicts(tx: Tx, head: ScopeRow, entity: str, claim: Claim) -> bool:
    held = records.facts_on(tx, head.id, entity, [claim.attribute]) if claim.single and claim.attribute else []
    return any(fact.state == "live" and gist(fact.value or "") != gist(claim.value or "") for fact in held)
