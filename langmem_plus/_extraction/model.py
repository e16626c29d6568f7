"""Extraction by a chat model: one call gives a batch's facts and the session's summary.

Nothing that comes back is trusted. The guards check every claim against the messages.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from .._core.errors import ModelError
from .._core.policy import Policy
from .._core.redact import redact
from .._core.rows import Claim
from .._core.text import clean, clip
from .._models.chat import Chat, Usage
from . import guards
from .base import AcceptedClaim, Extraction, ExtractionBatch, RefusedClaim, Summary
from .english import rules
from .english.extractor import BuiltInExtractor, apply_rules
from .prompt import Material, system_message
from .proposals import ProposalReader
from .schema import ProposedFact, TypedFact, reply_schema

_SUMMARY_CHARS = 1500
_REFUSED_TEXT_CHARS = 300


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

    def extract(self, batch: ExtractionBatch, usage: Usage) -> Extraction:
        if not batch.may_call_model:
            return super().extract(batch, usage)
        material = Material.select(batch)
        extraction = Extraction(read=material.covers)
        if not material.passages:
            return extraction

        reply = self._chat.structured([self._system, material.as_message()], self._schema, usage)
        claims, malformed = self._read_claims(reply, material)
        extraction.refused += [RefusedClaim(reason="malformed")] * malformed
        for claim in claims:
            self._check(claim, material, batch.policy, into=extraction)
        extraction.summary = self._read_summary(reply, batch.policy)

        # A plain correction or "remember that" must not be lost because the model passed over its message.
        cited = {accepted.message.seq for accepted in extraction.accepted}
        passed_over = [message for message in material.messages if message.seq not in cited]
        apply_rules(batch, passed_over, into=extraction, urgent_only=True)
        return extraction

    def _read_claims(self, reply: dict[str, Any], material: Material) -> tuple[list[Claim], int]:
        """The reply's claims, and how many of its facts were malformed. A reply with nothing usable is a failure."""
        if not isinstance(reply.get("facts"), list):
            raise ModelError("The chat model's reply had no list of facts.")
        claims: list[Claim] = []
        malformed = 0
        for item in reply["facts"]:
            try:
                claims += self._reader.claims(item, material)
            except (ValueError, TypeError):
                malformed += 1
        if malformed and not claims:
            raise ModelError("None of the facts in the chat model's reply had the form asked for.")
        return claims, malformed

    def _check(self, claim: Claim, material: Material, policy: Policy, *, into: Extraction) -> None:
        try:
            vetted, message = guards.vet(claim, material.messages, material.known, policy)
        except guards.Refusal as refusal:
            named = next((shown.id for shown in material.messages if shown.seq == claim.message), None)
            text = redact(clip(claim.text, _REFUSED_TEXT_CHARS), policy)
            into.refused.append(RefusedClaim(reason=str(refusal), text=text, message_record_id=named))
            return
        explicit = rules.is_urgent(message.text, []) or rules.may_correct(message.text)
        vetted = replace(vetted, explicit=explicit, matters=vetted.matters and redact(vetted.matters, policy))
        into.accepted.append(AcceptedClaim(claim=vetted, message=message, extractor=self._chat.name))

    def _read_summary(self, reply: dict[str, Any], policy: Policy) -> Summary | None:
        written = reply.get("summary")
        text = clean(written).strip() if isinstance(written, str) else ""
        if not text:
            return None
        return Summary(text=redact(clip(text, _SUMMARY_CHARS), policy), extractor=self._chat.name)
