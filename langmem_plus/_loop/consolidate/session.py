"""Consolidating one batch of a session's messages: a read, extraction outside any transaction, then one commit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import tzinfo

from ..._core.attempts import Attempt
from ..._core.clock import AppClock
from ..._core.dates import find_period
from ..._core.policy import Policy
from ..._core.rows import Citation, Claim, RecordRow
from ..._core.spans import traced
from ..._core.times import local_moment, real_now, span
from ..._db import jobs, logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.jobs import Job
from ..._db.scopes import ScopeRow, SessionRow
from ..._extraction.base import AcceptedClaim, Extraction, ExtractionBatch, Extractor, RefusedClaim, Summary
from ..._models.chat import Usage
from .. import personal
from ..lessons import counting, finding
from ..lessons.keeping import Keeper
from ..model_usage import calls_today, count_usage
from ..user_zone import local_now
from . import summary
from .ledger import HELD, Change, Ledger
from .splitting import Split

_BATCH_MESSAGES = 400
_CAP_REACHED = RefusedClaim(reason="the cap on model calls was reached, so the built-in extractor served")
_OVERTURNING = (Change.REPLACED, Change.RETRACTED, Change.DISPUTED, Change.SETTLED)


@dataclass(frozen=True, kw_only=True)
class _Snapshot:
    """What was read before extraction. The commit checks that it still holds."""

    scope: ScopeRow
    session: SessionRow
    personal: ScopeRow | None
    unread: list[RecordRow]
    last_said: RecordRow | None  # The message before the unread ones.
    known: list[RecordRow]
    earlier_summary: RecordRow | None
    zone: tzinfo | None
    last_seq: int  # The last record of any session that had been captured by then.
    wants_model: bool
    calls_today: int
    work: list[RecordRow]  # If there are actions to learn from: the unread messages, after those that led to them.
    attempts: list[Attempt]


@dataclass(frozen=True, kw_only=True)
class Consolidator:
    """Turns a session's unread messages into facts and a summary, and moves the session's watermark past them."""

    db: Database
    policy: Policy
    clock: AppClock
    extractor: Extractor
    # By job, until it is done. Another process that takes a job over only has to find its split again.
    _splits: dict[int, Split] = field(default_factory=dict, init=False)

    def consolidate_next(self, job: Job, calls_made: int = 0) -> bool:
        """Consolidate the next batch of the job's session. Returns whether the job is done.

        A batch that the model rejects stays unread, and the next ones are smaller. So each try counts as a call.
        """
        is_done = self._consolidate_batch(job, calls_made)
        if is_done:
            self._splits.pop(job.id, None)
        return is_done

    def _consolidate_batch(self, job: Job, calls_made: int) -> bool:
        split = self._splits.get(job.id)
        with self.db.read() as tx:
            snapshot = self._read(tx, job)
        if snapshot is None:
            return True
        extraction = self._extract(job, snapshot, split, calls_made)
        if extraction.rejection:
            if split is None:
                self._log_split(snapshot, extraction.rejection.reason)
            self._splits[job.id] = Split.after(extraction.rejection)
            return False
        with self.db.write() as tx:
            return self._commit(tx, job, snapshot, extraction)

    def _read(self, tx: Tx, job: Job) -> _Snapshot | None:
        """None if the session has been deleted."""
        scope = scopes.by_id(tx, job.scope)
        session = scopes.session_by_id(tx, job.session)
        if scope is None or session is None:
            return None
        unread = records.episodes_after(tx, scope.id, session.name, session.watermark, _BATCH_MESSAGES)
        wants_model = bool(job.needs_model and unread)
        wants_known = wants_model or self.extractor.needs_known(unread)
        user_scope = scopes.by_id(tx, session.personal) if session.personal else None
        holders = [user_scope, scope] if user_scope else [scope]
        work = [] if self.policy.lessons == "off" else finding.with_earlier(tx, unread, self.clock.now())
        return _Snapshot(
            work=work,
            attempts=finding.attempts_in(work, session.watermark, self.extractor),
            personal=user_scope,
            scope=scope,
            session=session,
            unread=unread,
            known=_known_facts(tx, holders) if wants_known else [],
            last_said=records.last_said(tx, scope.id, session.name, unread[0].seq) if wants_known else None,
            earlier_summary=records.summary_of(tx, scope.id, session.name),
            zone=local_now(tx, user_scope or scope, self.clock.today()).tzinfo,
            last_seq=records.last_seq(tx),
            wants_model=wants_model,
            calls_today=calls_today(tx, scope.id) if wants_model else 0,
        )

    def _extract(self, job: Job, snapshot: _Snapshot, split: Split | None, calls_made: int) -> Extraction:
        capped = snapshot.wants_model and self._is_capped(calls_made, snapshot.calls_today)
        batch = ExtractionBatch(
            labels=snapshot.scope.labels,
            messages=split.next_batch(snapshot.unread) if split and not capped else snapshot.unread,
            known=snapshot.known,
            earlier_summary=snapshot.earlier_summary.text if snapshot.earlier_summary else "",
            may_call_model=snapshot.wants_model and not capped,
            policy=self.policy,
            now=self.clock.now(),
            zone=snapshot.zone,
            is_last_attempt=job.attempts + 1 >= self.policy.max_attempts,
            last_said=snapshot.last_said,
            attempts=snapshot.attempts,
        )
        usage = Usage()
        try:
            with traced("extract", batch.labels, snapshot.session.name) as trace:
                extraction = self.extractor.extract(batch, usage)
                trace.count(messages=len(extraction.read), facts=len(extraction.accepted), **asdict(usage))
        finally:  # A call that fails is paid for too.
            count_usage(self.db, snapshot.scope.id, usage)
        if capped:
            extraction.refused.append(_CAP_REACHED)
        return extraction

    def _is_capped(self, calls_for_job: int, calls_for_day: int) -> bool:
        if calls_for_job >= self.policy.max_calls_per_job:
            return True
        daily_cap = self.policy.max_calls_per_day
        return daily_cap is not None and calls_for_day >= daily_cap

    def _commit(self, tx: Tx, job: Job, snapshot: _Snapshot, extraction: Extraction) -> bool:
        """Save the extraction, unless it is out of date. Returns whether the job is done."""
        scope = scopes.lock_id(tx, job.scope)
        session = scopes.session_by_id(tx, job.session)
        if scope is None or session is None:
            return True
        if session.watermark != snapshot.session.watermark:
            return False  # Another worker got here first: read again.
        user_scope = personal.lock_linked(tx, session)
        if _epochs(scope, user_scope) != _epochs(snapshot.scope, snapshot.personal):
            return False  # Something was forgotten meanwhile, and the extraction may repeat it: read again.

        if standing := self._still_standing(tx, scope, extraction.read):
            self._save(tx, replace(snapshot, scope=scope, personal=user_scope), extraction, standing)
            self._learn(tx, scope, snapshot, extraction, last_read=standing[-1].seq)
        watermark = max((message.seq for message in extraction.read), default=session.watermark)
        scopes.update_session(tx, session.id, watermark=watermark)

        rest = records.episodes_after(tx, scope.id, session.name, watermark, _BATCH_MESSAGES)
        if not rest:
            jobs.finish(tx, job.id)
            return True
        if job.needs_model and _can_wait(rest, snapshot):
            return jobs.put_off(tx, job.id, real_now() + span(self.policy.idle_after))
        return False

    def _still_standing(self, tx: Tx, scope: ScopeRow, messages: Sequence[RecordRow]) -> list[RecordRow]:
        """The messages as they are now, less any that were edited or expired during extraction."""
        reread = records.by_seqs(tx, scope.id, [message.seq for message in messages])
        now = self.clock.now()
        return [reread[seq] for seq in sorted(reread) if reread[seq].is_current(now)]

    def _save(self, tx: Tx, snapshot: _Snapshot, extraction: Extraction, standing: list[RecordRow]) -> None:
        """The snapshot's scopes are locked."""
        scope, session = snapshot.scope, snapshot.session
        ledger = Ledger(tx, scope, self.policy, self.clock.now())
        users_ledger = Ledger(tx, snapshot.personal, self.policy, ledger.now) if snapshot.personal else None
        must_be_seen = _merge_claims(ledger, users_ledger, extraction.accepted, standing, snapshot.zone)
        ledger.revive_mentioned(standing)
        if users_ledger:
            users_ledger.revive_mentioned(standing)
            scopes.renew_brief(tx, users_ledger.scope)
        for refused in extraction.refused:
            self._log_refusal(tx, scope, session, refused)
        if not extraction.keep_out_of_summary:
            new_summary = extraction.summary or self._summarise(snapshot, extraction, standing)
            summary.write(tx, scope, session.name, new_summary, standing)
        # A session's own ordinary statements are in its window, so its brief stays as it is.
        scopes.renew_brief(tx, scope, except_for=None if must_be_seen else session.id)

    def _learn(self, tx: Tx, scope: ScopeRow, snapshot: _Snapshot, extraction: Extraction, *, last_read: int) -> None:
        if work := [message for message in snapshot.work if message.seq <= last_read]:
            counting.count_results(tx, scope, work, snapshot.session.watermark, self.policy)
            attempts = [attempt for attempt in snapshot.attempts if attempt.worked.seq <= last_read]
            Keeper(tx, scope, self.policy, self.clock.now()).keep(attempts, extraction.advice)

    def _log_split(self, snapshot: _Snapshot, why: str) -> None:
        event = RefusedClaim(reason=f"the messages were split into smaller batches. {why}")
        with self.db.write() as tx:
            scope = scopes.lock_id(tx, snapshot.scope.id)
            session = scopes.session_by_id(tx, snapshot.session.id)
            if scope and session:
                self._log_refusal(tx, scope, session, event)

    def _log_refusal(self, tx: Tx, scope: ScopeRow, session: SessionRow, refused: RefusedClaim) -> None:
        logs.add_event(
            tx,
            scope.id,
            at=self.clock.now(),
            action=refused.action,
            reason=refused.reason,
            session=session.name,
            record_id=refused.message_record_id,
            text=refused.text,
        )

    def _summarise(self, snapshot: _Snapshot, extraction: Extraction, standing: list[RecordRow]) -> Summary:
        # After an edit, the earlier summary may repeat words that were taken back.
        was_edited = any(message.replaces for message in standing)
        earlier = None if was_edited else snapshot.earlier_summary
        stated = [accepted.claim for accepted in extraction.accepted if not accepted.claim.retracts]
        return self.extractor.summarise(earlier, standing, stated)


def _known_facts(tx: Tx, holders: Sequence[ScopeRow]) -> list[RecordRow]:
    return [fact for scope in holders for fact in records.facts_in(tx, scope.id, (*HELD, "scheduled"))]


def _epochs(*read: ScopeRow | None) -> list[int]:
    return [scope.epoch for scope in read if scope]


def _merge_claims(
    ledger: Ledger,
    users_ledger: Ledger | None,
    accepted: Sequence[AcceptedClaim],
    standing: Sequence[RecordRow],
    zone: tzinfo | None,
) -> bool:
    """Merge claims in the order said. Returns whether even their own session must get a new brief."""
    standing_seqs = {message.seq for message in standing}
    must_be_seen = False
    for claim, message, extractor, prompt in sorted(accepted, key=lambda found: (found.message.at, found.message.seq)):
        if message.seq not in standing_seqs:
            continue
        dated = replace(claim, valid_from=claim.valid_from or _holds_from(claim, message, zone))
        citation = Citation.to(message, claim.quote, extractor)
        if users_ledger and personal.takes(ledger.tx, users_ledger.scope, dated, citation):
            merged = users_ledger.merge(dated, citation)
        else:
            merged = ledger.merge(dated, citation)
        if prompt and not claim.retracts:
            _cite_prompt(ledger.tx, merged.fact, Citation.to(prompt.message, prompt.quote, extractor), answer=message)
        if claim.explicit or merged.change in _OVERTURNING or message.replaces:
            must_be_seen = True
    return must_be_seen


def _cite_prompt(tx: Tx, fact: RecordRow, question: Citation, *, answer: RecordRow) -> None:
    """A fact that cites an answer cites its question too, which is no confirmation."""
    cited = {citation.episode for citation in records.citations_of(tx, [fact.seq])}
    if answer.seq in cited and question.episode not in cited:
        records.add_citations(tx, [question._replace(record=fact.seq)])


def _holds_from(claim: Claim, message: RecordRow, zone: tzinfo | None) -> int | None:
    """The start of a past period that the quote names, such as "last week"."""
    period = find_period(claim.quote, local_moment(message.at, zone))
    if period and period.end <= message.at:
        return period.start
    return None


def _can_wait(rest: Sequence[RecordRow], snapshot: _Snapshot) -> bool:
    """The reply that came while the model read a correction is worth no call of its own."""
    came_meanwhile = rest[0].seq > snapshot.last_seq
    is_pressing = any(message.is_notable or message.replaces is not None for message in rest)
    return came_meanwhile and not is_pressing
