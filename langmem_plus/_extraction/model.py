"""Extraction by a chat model: one call gives a batch's facts and the session's summary.

Nothing that comes back is trusted. `OriginCheck` checks every proposal against the messages.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import SystemMessage
from pydantic import BaseModel

from .._core.entities import NAMES, USER
from .._core.errors import ModelError
from .._core.policy import Policy
from .._core.redact import redact
from .._core.rows import Claim, RecordRow
from .._core.text import clean, clip, sentence_spans
from .._core.trouble import log
from .._models.chat import Chat, Usage
from .._models.failures import FailureKind, UnusableReplyError, classify, is_too_large, outline
from .._models.replies import without_reasoning
from .._models.tracing import call_config
from . import advice, grounding, holds
from .base import AcceptedClaim, Extraction, ExtractionBatch, Proposal, RefusedClaim, Rejection, Summary
from .english import labels, people
from .english.extractor import BuiltInExtractor, apply_rules
from .guards import PASTED, Refusal
from .origin import OriginCheck
from .prompt import LEAST_ROOM, Material, system_message
from .proposals import ProposalReader
from .schema import DISPENSABLE, ProposedFact, TypedFact, reply_schema

_AMPLE_ROOM = 3 * LEAST_ROOM
_ROOM_FOR_LESSONS = 12_000
_SUMMARY_CHARS = 1500
_REFUSED_TEXT_CHARS = 300
_CONTEXT_TOO_SMALL = "The chat model's context is too small for the instructions. With Ollama, raise num_ctx."


class ModelExtractor(BuiltInExtractor):
    """The model reads batches. Whatever can't wait for a model, or may not call one, is inherited from the rules."""

    uses_model = True

    def __init__(
        self, chat: Chat, instructions: str, schemas: Sequence[type[BaseModel]], profile: type[BaseModel] | None
    ) -> None:
        self._chat = chat
        self._reader = ProposalReader(schemas, profile)
        for without in ((), DISPENSABLE):
            self._system = system_message(instructions, self._reader.types, without)
            self._schema = reply_schema(TypedFact if self._reader.types else ProposedFact, without)
            self._room = chat.room_beside(self._system.text, json.dumps(self._schema))
            if self._room is None or self._room >= _AMPLE_ROOM:
                break

    def extract(self, batch: ExtractionBatch, usage: Usage) -> Extraction:
        if not batch.may_call_model:
            return super().extract(batch, usage)
        if self._room is not None and self._room < LEAST_ROOM:
            return self._read_by_rules(batch, batch.messages, why=_CONTEXT_TOO_SMALL)
        material = Material.select(batch, self._room)
        if not material.passages:
            return Extraction(read=material.covers)
        try:
            return self._read_by_model(batch, material, usage)
        except ModelError as error:
            kind = classify(error).kind
            if kind is FailureKind.LASTING:
                return self._after_lasting_failure(batch, material, error)
            if kind is FailureKind.UNUSABLE_REPLY and batch.is_last_attempt:
                return self._read_by_rules(batch, material.covers, why=outline(error))
            raise

    def _after_lasting_failure(self, batch: ExtractionBatch, material: Material, error: ModelError) -> Extraction:
        """Have several messages split, and read a single one by the rules."""
        log.warning(
            "The model can't read %d of the messages of scope %s: %s", len(material.covers), batch.labels, error
        )
        too_large = is_too_large(error)
        if len(material.passages) > 1:
            rejection = Rejection(messages=material.covers, too_large=too_large, reason=outline(error))
            return Extraction(read=[], rejection=rejection)
        extraction = self._read_by_rules(batch, material.covers, why=outline(error))
        # The summary goes into the session's later prompts, where these words would be refused again.
        extraction.keep_out_of_summary = not too_large
        return extraction

    def _read_by_rules(self, batch: ExtractionBatch, messages: Sequence[RecordRow], *, why: str) -> Extraction:
        extraction = super().extract(replace(batch, messages=messages), Usage())
        about = messages[0].id if len(messages) == 1 else None
        extraction.refused.append(RefusedClaim(reason=f"the built-in extractor served. {why}", message_record_id=about))
        return extraction

    def _read_by_model(self, batch: ExtractionBatch, material: Material, usage: Usage) -> Extraction:
        prompt = [self._system, material.as_message()]
        schema = self._schema
        # A small context is all taken by the facts, and its lessons keep their plain wording.
        has_room = self._room is None or self._room >= _ROOM_FOR_LESSONS
        attempts = advice.to_word(batch.attempts, material.covers) if has_room else []
        if attempts:
            system = SystemMessage(self._system.text + advice.INSTRUCTIONS)
            prompt = [system, advice.with_attempts(material.as_message(), attempts)]
            schema = advice.with_lessons(schema)
        said = [passage.text for passage in material.passages]
        config = call_config("extraction", batch.labels, batch.messages[0].session)
        reply, author = self._chat.structured(prompt, schema, usage, config, private=said)
        proposals, malformed = self._read_proposals(reply, material)
        extraction = Extraction(read=material.covers, refused=[RefusedClaim(reason="malformed")] * malformed)
        origin = OriginCheck(
            messages=material.messages,
            known=material.known,
            earlier_summary=material.earlier_summary,
            proposals=proposals,
            policy=batch.policy,
            zone=batch.zone,
            label=labels.fill_in,
        )
        for proposal in proposals:
            self._check(proposal, origin, author=author, into=extraction)
        advice.read(reply, attempts, batch.policy, author=author, into=extraction)
        extraction.summary = _read_summary(reply, extraction, batch.policy, author=author)

        # A plain correction or "remember that" must not be lost because the model passed over its message.
        judged = {accepted.message.seq for accepted in extraction.accepted}
        judged |= {proposal.claim.message or 0 for proposal in proposals if proposal.said and not proposal.is_own}
        passed_over = [message for message in material.messages if message.seq not in judged]
        apply_rules(batch, passed_over, into=extraction, urgent_only=True)
        return extraction

    def _read_proposals(self, reply: dict[str, Any], material: Material) -> tuple[list[Proposal], int]:
        """The reply's proposals, and how many of its facts were malformed. A reply with nothing usable is a failure."""
        if not isinstance(reply.get("facts"), list):
            raise UnusableReplyError("The chat model's reply had no list of facts.")
        proposals: list[Proposal] = []
        malformed = 0
        for item in reply["facts"]:
            try:
                proposals += self._reader.read(item, material)
            except (ValueError, TypeError):
                malformed += 1
        if malformed and not proposals:
            raise UnusableReplyError("None of the facts in the chat model's reply had the form asked for.")
        return proposals, malformed

    def _check(self, proposal: Proposal, origin: OriginCheck, *, author: str, into: Extraction) -> None:
        proposed, policy = proposal.claim, origin.policy
        logged = redact(clip(proposed.text or proposed.quote, _REFUSED_TEXT_CHARS), policy)
        try:
            claim, message, prompt, fallback = origin.check(proposal)
        except Refusal as refusal:
            named = next((shown.id for shown in origin.messages if shown.seq == proposed.message), None)
            into.refused.append(RefusedClaim(reason=str(refusal), text=logged, message_record_id=named))
            return
        if fallback:
            into.refused.append(RefusedClaim(fallback, logged, message_record_id=message.id, action="fallback"))
        claim = _with_names_as_said(claim, message)
        look = self.first_look(message.text)
        explicit = look.asks_to_remember or look.may_correct
        claim = replace(claim, explicit=explicit, matters=claim.matters and redact(claim.matters, policy))
        into.accepted.append(AcceptedClaim(claim=claim, message=message, extractor=author, prompt=prompt))


def _with_names_as_said(claim: Claim, message: RecordRow) -> Claim:
    """An entity has only the further names that the message gives it. The user needs none."""
    names = claim.data.get(NAMES) or people.names_in(message.text, claim.entity)
    said = [name for name in names if name.casefold() in message.text.casefold()]
    data = {key: value for key, value in claim.data.items() if key != NAMES}
    return replace(claim, data=data | {NAMES: said} if said and claim.entity.casefold() != USER else data)


def _read_summary(reply: dict[str, Any], extraction: Extraction, policy: Policy, *, author: str) -> Summary | None:
    """The next session's brief shows the summary, so it must not carry what was kept out of the facts."""
    written = reply.get("summary")
    text = clean(without_reasoning(written)).strip() if isinstance(written, str) else ""
    kept_out = [refused.text for refused in extraction.refused if refused.reason == PASTED]
    kept_out += [accepted.claim.text for accepted in extraction.accepted if accepted.claim.hold_reason]
    parts = [text[start:end] for start, end in sentence_spans(text)]
    text = "".join(part for part in parts if not _carries(part, kept_out)).strip()
    if not text:
        return None
    return Summary(text=redact(clip(text, _SUMMARY_CHARS), policy), extractor=author)


def _carries(sentence: str, kept_out: Sequence[str]) -> bool:
    """Whether a sentence repeats one of these, or names an address that may be a planted order's."""
    if any(address in text for address in holds.addresses(sentence) for text in kept_out):
        return True
    return any(grounding.states(sentence, text) for text in kept_out)
