"""Extraction by a chat model: one call gives a batch's facts and the session's summary.

Nothing that comes back is trusted. The guards check every claim against the messages.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from .._core.errors import ModelError
from .._core.policy import Policy
from .._core.redact import redact
from .._core.rows import Claim, RecordRow
from .._core.text import clean, clip
from .._core.trouble import log
from .._models.chat import Chat, Usage
from .._models.failures import FailureKind, UnusableReplyError, classify, is_too_large, outline
from .._models.replies import without_reasoning
from . import guards
from .base import AcceptedClaim, Extraction, ExtractionBatch, RefusedClaim, Rejection, Summary
from .english import rules, vetting
from .english.extractor import BuiltInExtractor, apply_rules
from .prompt import LEAST_ROOM, Material, system_message
from .proposals import ProposalReader
from .schema import ProposedFact, TypedFact, reply_schema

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
        self._system = system_message(instructions, self._reader.types)
        self._schema = reply_schema(TypedFact if self._reader.types else ProposedFact)
        self._room = chat.room_beside(self._system.text, json.dumps(self._schema))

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
        said = [passage.text for passage in material.passages]
        reply, author = self._chat.structured(prompt, self._schema, usage, private=said)
        claims, malformed = self._read_claims(reply, material)
        extraction = Extraction(read=material.covers, refused=[RefusedClaim(reason="malformed")] * malformed)
        for claim in claims:
            self._check(claim, material, batch.policy, author=author, into=extraction)
        extraction.summary = self._read_summary(reply, batch.policy, author=author)

        # A plain correction or "remember that" must not be lost because the model passed over its message.
        cited = {accepted.message.seq for accepted in extraction.accepted}
        passed_over = [message for message in material.messages if message.seq not in cited]
        apply_rules(batch, passed_over, into=extraction, urgent_only=True)
        return extraction

    def _read_claims(self, reply: dict[str, Any], material: Material) -> tuple[list[Claim], int]:
        """The reply's claims, and how many of its facts were malformed. A reply with nothing usable is a failure."""
        if not isinstance(reply.get("facts"), list):
            raise UnusableReplyError("The chat model's reply had no list of facts.")
        claims: list[Claim] = []
        malformed = 0
        for item in reply["facts"]:
            try:
                claims += self._reader.claims(item, material)
            except (ValueError, TypeError):
                malformed += 1
        if malformed and not claims:
            raise UnusableReplyError("None of the facts in the chat model's reply had the form asked for.")
        return claims, malformed

    def _check(self, claim: Claim, material: Material, policy: Policy, *, author: str, into: Extraction) -> None:
        try:
            vetted, message = vetting.vet(claim, material.messages, material.known, policy)
        except guards.Refusal as refusal:
            named = next((shown.id for shown in material.messages if shown.seq == claim.message), None)
            text = redact(clip(claim.text, _REFUSED_TEXT_CHARS), policy)
            into.refused.append(RefusedClaim(reason=str(refusal), text=text, message_record_id=named))
            return
        explicit = rules.is_urgent(message.text, []) or rules.may_correct(message.text)
        vetted = replace(vetted, explicit=explicit, matters=vetted.matters and redact(vetted.matters, policy))
        into.accepted.append(AcceptedClaim(claim=vetted, message=message, extractor=author))

    def _read_summary(self, reply: dict[str, Any], policy: Policy, *, author: str) -> Summary | None:
        written = reply.get("summary")
        text = clean(without_reasoning(written)).strip() if isinstance(written, str) else ""
        if not text:
            return None
        return Summary(text=redact(clip(text, _SUMMARY_CHARS), policy), extractor=author)
