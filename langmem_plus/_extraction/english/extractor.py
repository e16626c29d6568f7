"""The English rules as an `Extractor`."""

from collections import Counter
from collections.abc import Sequence

from ..._core.attributes import entity_of
from ..._core.entities import NAMES, USER, Entities
from ..._core.policy import Policy
from ..._core.rows import Claim, RecordRow
from ..._core.text import sentences
from ..._models import extractive
from ..._models.chat import Usage
from .. import direct, guards, summary
from ..base import AcceptedClaim, Extraction, ExtractionBatch, FirstLook, Prompt, RefusedClaim, Summary
from ..pasted import Layout
from . import people, rules, vetting, work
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
        said = [message.text for message in messages if message.source == "user"]
        cues = (rules.needs_known, work.may_change_a_fact, people.may_tell_of_someone)
        return any(cue(text) for text in said for cue in cues)

    def first_look(self, text: str) -> FirstLook:
        claims = rules.extract(text)
        return FirstLook(
            claims=claims,
            asks_to_remember=rules.is_urgent(text, []),
            urgent=rules.is_urgent(text, claims),
            may_correct=rules.may_correct(text),
            objects=rules.objects(text),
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
        found: list[tuple[Claim, Prompt | None]] = [
            (claim, None) for claim in _claims_in(message, batch, into.accepted)
        ]
        # Where several people speak, "my sister" and "we" differ from one to the next.
        if not urgent_only and entity_of(USER, message.voice, batch.labels) == USER:
            found += _beyond_the_user(message, batch, into.accepted)
        for claim, prompt in found:
            if urgent_only and not _is_plain_request(claim, message):
                continue
            try:
                vetting.check_content(claim, batch.policy)
            except guards.Refusal as refusal:
                into.refused.append(RefusedClaim(reason=str(refusal), text=claim.text, message_record_id=message.id))
            else:
                into.accepted.append(AcceptedClaim(claim, message, rules.NAME, prompt))


def _is_plain_request(claim: Claim, message: RecordRow) -> bool:
    """A model passes over pasted text too, so the rules overrule its silence only where nothing can be pasted."""
    opens_the_message = claim.quote in sentences(message.text)[0]
    is_plain = opens_the_message or Layout(message.text, claim.quote).is_first_hand
    return is_plain and rules.is_urgent("", [claim])


def _claims_in(message: RecordRow, batch: ExtractionBatch, accepted: Sequence[AcceptedClaim]) -> list[Claim]:
    entity = entity_of("user", message.voice, batch.labels)
    known = [KnownFact.of(fact) for fact in batch.known if fact.entity == entity]
    known += _not_yet_stored(accepted, message.voice, batch.known)
    subject = "User"
    if entity != "user" and message.speaker:
        subject = message.speaker
    return rules.extract(message.text, known, subject)


def _beyond_the_user(
    message: RecordRow, batch: ExtractionBatch, accepted: Sequence[AcceptedClaim]
) -> list[tuple[Claim, Prompt | None]]:
    """The claims about other people and about the work."""
    found: list[tuple[Claim, Prompt | None]] = []
    if people.may_tell_of_someone(message.text):
        found += [(claim, None) for claim in people.extract(message.text, _unambiguous_names(batch, accepted))]
    if not work.may_change_a_fact(message.text):
        return found
    answer = _answer_before(message, batch)
    known = [*map(KnownFact.of, batch.known), *(KnownFact.of(item.claim) for item in accepted)]
    for claim, proposal in work.extract(message.text, answer.text if answer else "", known):
        found.append((claim, Prompt(answer, proposal) if answer and proposal else None))
    return found


def _answer_before(message: RecordRow, batch: ExtractionBatch) -> RecordRow | None:
    earlier = [each for each in [batch.last_said, *batch.messages] if each and each.seq < message.seq]
    before = next((each for each in reversed(earlier) if each.source != "tool"), None)
    return before if before and before.source == "assistant" else None


def _unambiguous_names(batch: ExtractionBatch, accepted: Sequence[AcceptedClaim]) -> set[str]:
    entities = Entities(batch.known).all
    names = Counter(name.casefold() for each in entities for name in (each.bare_name, *each.other_names))
    for item in accepted:
        if introduced := item.claim.data.get(NAMES):
            names.update({name.casefold() for name in (item.claim.entity, *introduced)} - names.keys())
    return {name for name, count in names.items() if count == 1}


def _not_yet_stored(
    accepted: Sequence[AcceptedClaim], voice: str | None, stored: Sequence[RecordRow]
) -> list[KnownFact]:
    """A speaker's latest one-valued claims and orders, so that their later messages in the batch can correct them."""
    stored_values = {fact.value for fact in stored}
    return [
        KnownFact.of(item.claim)
        for item in accepted[-_CORRECTABLE_CLAIMS:]
        if item.message.voice == voice and _is_correctable(item.claim) and item.claim.value not in stored_values
    ]


def _is_correctable(claim: Claim) -> bool:
    is_order_in_force = claim.category == "style" and not claim.retracts and not claim.hold_reason
    return claim.single or is_order_in_force
