"""The English rules as an `Extractor`."""

from collections.abc import Sequence

from ..._core.attributes import entity_of
from ..._core.policy import Policy
from ..._core.rows import Claim, RecordRow
from ..._models import extractive
from ..._models.chat import Usage
from .. import direct, guards, summary
from ..base import AcceptedClaim, Extraction, ExtractionBatch, FirstLook, RefusedClaim, Summary
from . import rules, vetting
from .rules import KnownFact

_CORRECTABLE_CLAIMS = 5  # How far back in its own batch a correction can reach.


class BuiltInExtractor:
    """Reads statements about oneself by pattern. `Extractor` documents the methods."""

    uses_model = False

    def extract(self, batch: ExtractionBatch, usage: Usage) -> Extraction:
        extraction = Extraction(read=batch.messages)
        current = [message for message in batch.messages if message.is_current(batch.now)]
        apply_rules(batch, current, into=extraction)
        return extraction

    def needs_known(self, messages: Sequence[RecordRow]) -> bool:
        return any(rules.needs_known(message.text) for message in messages)

    def first_look(self, text: str) -> FirstLook:
        claims = rules.extract(text)
        return FirstLook(
            claims=claims,
            asks_to_remember=rules.is_urgent(text, []),
            urgent=rules.is_urgent(text, claims),
            may_correct=rules.may_correct(text),
        )

    def supports(self, text: str, statement: str) -> bool:
        return vetting.supports(text, statement)

    def describe(
        self, text: str, attribute: str | None = None, value: str | None = None, multiple: bool | None = None
    ) -> Claim:
        return direct.describe(text, attribute, value, multiple)

    def supported(
        self, text: str, messages: Sequence[RecordRow], known: Sequence[RecordRow], policy: Policy
    ) -> tuple[list[Claim], RecordRow]:
        return direct.supported(text, messages, known, policy)

    def summarise(
        self, earlier: RecordRow | None, messages: Sequence[RecordRow], facts: Sequence[Claim | RecordRow]
    ) -> Summary:
        return Summary(text=summary.summarise(earlier, messages, facts), extractor=extractive.NAME)


def apply_rules(
    batch: ExtractionBatch, messages: Sequence[RecordRow], *, into: Extraction, urgent_only: bool = False
) -> None:
    """Add what the rules find in the user's messages to an extraction."""
    for message in messages:
        if message.source != "user":
            continue
        for claim in _claims_in(message, batch, into.accepted):
            if urgent_only and not rules.is_urgent("", [claim]):
                continue
            try:
                vetting.check_content(claim, batch.policy)
            except guards.Refusal as refusal:
                into.refused.append(RefusedClaim(reason=str(refusal), text=claim.text, message_record_id=message.id))
            else:
                into.accepted.append(AcceptedClaim(claim=claim, message=message, extractor=rules.NAME))


def _claims_in(message: RecordRow, batch: ExtractionBatch, accepted: Sequence[AcceptedClaim]) -> list[Claim]:
    entity = entity_of("user", message.voice, batch.labels)
    known = [KnownFact.of(fact) for fact in batch.known if fact.entity == entity]
    known += _not_yet_stored(accepted, message.voice, batch.known)
    subject = "User"
    if entity != "user" and message.speaker:
        subject = message.speaker
    return rules.extract(message.text, known, subject)


def _not_yet_stored(
    accepted: Sequence[AcceptedClaim], voice: str | None, stored: Sequence[RecordRow]
) -> list[KnownFact]:
    """A speaker's latest one-valued claims, so that their later messages in the batch can correct them."""
    stored_values = {fact.value for fact in stored}
    return [
        KnownFact.of(item.claim)
        for item in accepted[-_CORRECTABLE_CLAIMS:]
        if item.message.voice == voice and item.claim.single and item.claim.value not in stored_values
    ]
