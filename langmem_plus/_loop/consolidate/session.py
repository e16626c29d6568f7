"""Consolidating one stretch of a session: extraction outside any transaction, then one commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..._core.clock import AppClock
from ..._core.dates import find_period
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.rows import Citation, Claim, RecordRow
from ..._core.terms import terms
from ..._core.text import clip
from ..._core.times import DAY, moment, real_now, span
from ..._db import jobs, logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.jobs import Job
from ..._db.scopes import ScopeRow, SessionRow
from ..._extraction import guards
from ..._extraction.base import Extractor
from ..._extraction.english import rules
from ..._extraction.model import ModelExtractor, Passage
from ..._models import extractive
from ..._models.chat import Usage
from ..model_usage import count_usage
from . import summary
from .ledger import HELD, Ledger, entity_of

_MESSAGES = 400
_KNOWN_FACTS = 40
_ASSISTANT_CHARS = 800
_SUMMARY_CHARS = 1500


@dataclass
class _ExtractionBatch:
    head: ScopeRow
    session: SessionRow
    messages: list[RecordRow]
    known: list[RecordRow]
    earlier: RecordRow | None
    newest: int  # The last message of any session that had been captured when this was read.
    accepted: list[tuple[Claim, RecordRow, str]] = field(default_factory=list)
    refused: list[tuple[str, str, str | None]] = field(default_factory=list)
    summary: str = ""
    summariser: str = extractive.NAME


@dataclass(frozen=True, kw_only=True)
class Consolidator:
    db: Database
    policy: Policy
    clock: AppClock
    extractor: Extractor

    def consolidate_next(self, job: Job, calls_made: int = 0) -> bool:
        """Consolidate the next stretch of the job's session. Returns whether the job is done."""
        with self.db.read() as tx:
            head, session = scopes.by_id(tx, job.scope), scopes.session_by_id(tx, job.session)
            if head is None or session is None:
                return True
            unread = records.episodes_after(tx, head.id, session.name, session.watermark, _MESSAGES)
            wants_model = bool(job.needs_model and unread)
            wants_known = wants_model or any(rules.needs_known(row.text) for row in unread)
            known = records.facts_in(tx, head.id, HELD) if wants_known else []
            stretch = _ExtractionBatch(
                head, session, unread, known, records.summary_of(tx, head.id, session.name), records.last_seq(tx)
            )
            calls_today = jobs.usage(tx, head.id, real_now() // DAY)[0] if wants_model else 0
        daily = self.policy.max_calls_per_day
        capped = calls_made >= self.policy.max_calls_per_job or (daily is not None and calls_today >= daily)
        if wants_model and isinstance(self.extractor, ModelExtractor) and not capped:
            self._ask_model(self.extractor, stretch)
        else:
            self._apply_rules(stretch, self._current(stretch.messages))
            if wants_model:
                stretch.refused.append(
                    ("the cap on model calls was reached, so the built-in extractor served", "", None)
                )
        with self.db.write() as tx:
            return self._commit(tx, job, stretch)

    def _current(self, messages: Sequence[RecordRow]) -> list[RecordRow]:
        now = self.clock.now()
        return [message for message in messages if message.state != "superseded" and not message.expired(now)]

    def _apply_rules(
        self, stretch: _ExtractionBatch, messages: Sequence[RecordRow], *, urgent_only: bool = False
    ) -> None:
        for message in (message for message in messages if message.source == "user"):
            entity = entity_of("user", message.voice, stretch.head.labels)
            known = [*(fact for fact in stretch.known if fact.entity == entity), *_provisional(stretch, message.voice)]
            for claim in rules.extract(message.text, known, "User" if entity == "user" else message.speaker or "User"):
                try:
                    guards.check_content(claim, self.policy)
                except guards.Refusal as refusal:
                    stretch.refused.append((str(refusal), claim.text, message.id))
                else:
                    if not urgent_only or rules.is_urgent("", [claim]):
                        stretch.accepted.append((claim, message, rules.NAME))

    def _ask_model(self, extractor: ModelExtractor, stretch: _ExtractionBatch) -> None:
        policy, room, passages = self.policy, self.policy.chunk_chars, list[Passage]()
        for index, message in enumerate(stretch.messages):
            passage = _passage(message, guards.is_trusted(message, policy), policy.chunk_chars)
            room -= len(passage.text) + 80
            if room < 0 and index:
                del stretch.messages[index:]
                break
            passages += [passage] if self._current([message]) else []
        if not passages:
            return
        messages = [passage.row for passage in passages]
        words = set(terms(" ".join(passage.text for passage in passages if passage.trusted)))
        live = (fact for fact in stretch.known if not fact.expired(self.clock.now()))
        known = sorted(live, key=lambda fact: (len(words & set(terms(fact.text))), fact.single, fact.seq))[
            -_KNOWN_FACTS:
        ]
        usage = Usage()
        try:
            extraction = extractor.extract(passages, known, stretch.earlier.text if stretch.earlier else "", usage)
        finally:
            count_usage(self.db, stretch.head.id, usage)
        stretch.refused += [("malformed", "", None)] * extraction.malformed
        for claim in extraction.claims:
            try:
                vetted, message = guards.vet(claim, messages, known, policy)
            except guards.Refusal as refusal:
                source = next((message.id for message in messages if message.seq == claim.message), None)
                stretch.refused.append((str(refusal), redact(clip(claim.text, 300), policy), source))
            else:
                vetted = replace(vetted, explicit=rules.is_urgent(message.text, []) or rules.may_correct(message.text))
                stretch.accepted.append((vetted, message, extractor.chat.name))
        # A plain correction or "remember that" must not be lost because the model passed over its message.
        cited = {message.seq for _, message, _ in stretch.accepted}
        self._apply_rules(stretch, [message for message in messages if message.seq not in cited], urgent_only=True)
        if extraction.summary:
            stretch.summary = redact(clip(extraction.summary, _SUMMARY_CHARS), policy)
            stretch.summariser = extractor.chat.name

    def _commit(self, tx: Tx, job: Job, stretch: _ExtractionBatch) -> bool:
        head, session = scopes.lock_id(tx, job.scope), scopes.session_by_id(tx, job.session)
        if head is None or session is None:
            return True
        if session.watermark != stretch.session.watermark or head.epoch != stretch.head.epoch:
            return False  # Another worker got here first, or something was forgotten meanwhile: read again.
        seqs = [message.seq for message in stretch.messages]
        if messages := self._current([row for _, row in sorted(records.by_seqs(tx, head.id, seqs).items())]):
            self._save(tx, head, stretch, messages)
        watermark = max(seqs, default=session.watermark)
        scopes.update_session(tx, session.id, watermark=watermark)
        rest = records.episodes_after(tx, head.id, session.name, watermark, _MESSAGES)
        if not rest:
            jobs.finish(tx, job.id)
            return True
        # The reply that came while the model read a correction is worth no call of its own.
        can_wait = job.needs_model and rest[0].seq > stretch.newest and not any(map(_is_pressing, rest))
        return bool(can_wait) and jobs.put_off(tx, job.id, real_now() + span(self.policy.idle_after))

    def _save(self, tx: Tx, head: ScopeRow, stretch: _ExtractionBatch, messages: list[RecordRow]) -> None:
        ledger, name, noticed = Ledger(tx, head, self.policy, self.clock.now()), stretch.session.name, False
        standing = {message.seq for message in messages}
        for claim, message, extractor in sorted(stretch.accepted, key=lambda each: (each[1].at, each[1].seq)):
            if message.seq in standing:
                claim = replace(claim, valid_from=claim.valid_from or _holds_from(claim, message))
                change = ledger.merge(claim, Citation.to(message, claim.quote, extractor)).change
                noticed |= (
                    claim.explicit
                    or change in ("replaced", "retracted", "disputed", "settled")
                    or bool(message.replaces)
                )
        ledger.revive_mentioned(messages)
        for reason, text, source in stretch.refused:
            logs.add_event(tx, head.id, self.clock.now(), "refused", reason, name, source, text)
        earlier = None if any(message.replaces for message in messages) else stretch.earlier
        text = stretch.summary or summary.extract(
            earlier, messages, [claim for claim, _, _ in stretch.accepted if not claim.retracts]
        )
        summary.save(tx, head, name, text, messages, stretch.summariser)
        # A session's own ordinary statements are in its window, so its brief stays as it is.
        scopes.renew_brief(tx, head, except_for=None if noticed else stretch.session.id)


def _provisional(stretch: _ExtractionBatch, voice: str | None) -> list[RecordRow]:
    """A speaker's latest claims as if they were facts already, so that their later messages can correct them."""
    return [
        RecordRow(
            "", 0, "fact", claim.text, "user", 0, attribute=claim.attribute, value=claim.value, single=1
        )._replace(category=claim.category, importance=claim.importance)
        for claim, message, _ in stretch.accepted[-5:]
        if message.voice == voice and claim.single and all(claim.value != fact.value for fact in stretch.known)
    ]


def _passage(message: RecordRow, trusted: bool, chars: int) -> Passage:
    if message.source == "tool" and not trusted:  # Its output could only tempt the model; the outcome is enough.
        return Passage(message, f"({message.outcome})", False)
    limit = chars if trusted else _ASSISTANT_CHARS
    text = message.text
    return Passage(
        message, text if len(text) <= limit else f"{text[: limit * 3 // 4]} … {text[-limit // 4 :]}", trusted
    )


def _is_pressing(message: RecordRow) -> bool:
    return message.is_notable or message.replaces is not None


def _holds_from(claim: Claim, message: RecordRow) -> int | None:
    period = find_period(claim.quote, moment(message.at))
    return period.start if period and period.end <= message.at else None
