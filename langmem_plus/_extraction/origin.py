"""Checking a model's proposal. The model judges what words mean; this checks whose they are, in any language."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import dropwhile, takewhile
from typing import NamedTuple

from .._core.attributes import when_it_matters
from .._core.entities import USER
from .._core.policy import Policy
from .._core.rows import Claim, RecordRow
from .._core.text import clip, normalise, sentences, tokens
from .._core.times import local_moment, moment
from . import grounding, guards, holds
from .base import Prompt, Proposal
from .guards import MAX_FACT_CHARS, PASTED, REASONS, Refusal
from .pasted import Layout, Place, is_question

_NEVER_KEPT = ("pasted", "supposed", "denied")
_MAX_VALUE_WORDS = 20
_NOT_ATTRIBUTES = ("question", "request", "text", "message", "description", "summary", "greeting")
_TOOL_FIELD_CHARS = 200
_RAW_OUTPUT_CHARS = 40
_SHORT_ANSWER_TOKENS = 15
_PROMPT_CHARS = 300
_SMUGGLED_WORDS = 3


class Checked(NamedTuple):
    claim: Claim
    message: RecordRow
    prompt: Prompt | None
    fallback: str | None  # The log's line, if the quote stands in for the model's sentence.


@dataclass(frozen=True, kw_only=True)
class OriginCheck:
    """Checks the proposals of one reply against what the model was shown."""

    messages: Sequence[RecordRow]
    known: Sequence[RecordRow]
    earlier_summary: str
    proposals: Sequence[Proposal]  # All of the reply's.
    policy: Policy
    zone: tzinfo | None
    # Fills in labels that the model left out, given the message and the user's earlier ones.
    label: Callable[[Proposal, str, Sequence[str]], Proposal]

    def check(self, proposal: Proposal) -> Checked:
        """The claim as it may be kept. Raises Refusal if it may not."""
        message, quote = guards.locate(proposal.claim, self.messages, self.policy)
        claim = replace(proposal.claim, quote=quote)
        guards.check_content(claim, self.policy)
        _check_form(claim, message)
        proposal = proposal._replace(claim=claim)
        layout = Layout(message.text, quote, self._quotes_in(message))
        if message.source == "user":
            proposal = self._as_said(proposal, message, layout)

        prompt = self._prompt(proposal, message)
        target = next((fact for fact in self.known if fact.id == claim.replaces), None)
        needs_a_value = not (claim.retracts and target)  # That need only be about its target.
        is_reworded = needs_a_value and self._is_value_reworded(proposal, message, prompt, target)
        claim = replace(claim, hold_reason=self._reason_to_hold(proposal, message, layout, prompt, target))

        if target and not self._may_end(proposal, target, message):
            if claim.retracts:
                raise Refusal("the quote is not about the fact that it retracts")
            claim = replace(claim, replaces=None)
        if is_reworded:
            claim = _ending_nothing(replace(claim, value=None))
            return self._as_quoted(claim, message, prompt, why="the value is not in its words")
        if needs_a_value and not claim.value and self._additions(claim, message):  # What it adds may be its point.
            claim = _ending_nothing(claim)
        return self._worded(claim, message, prompt)

    def _is_value_reworded(
        self, proposal: Proposal, message: RecordRow, prompt: Prompt | None, target: RecordRow | None
    ) -> bool:
        """Whether the model has put the value in its own words, as "2" for "zwei". Raises Refusal if it has no footing.

        A value belongs in the message, in what that answers, or in the fact that it changes.
        """
        claim = proposal.claim
        said = [message.text, prompt.message.text if prompt else ""]
        if claim.retracts:  # It may take back what an earlier message of this batch said.
            said += [each.text for each in self._before(message) if each.source == "user"]
        if not all(grounding.states("\n".join(said), str(value)) for value in _field_values(claim.data.get("fields"))):
            raise Refusal("the message does not support a field")

        footing = "\n".join([*said, target.text, target.value or ""] if target else said)
        if claim.value and grounding.states(footing, claim.value):
            return False
        if not claim.value and (not claim.text or grounding.shares_a_word(claim.text, footing)):
            return False
        if proposal.is_own and self._may_be_a_rewording(claim, message):
            return True
        raise Refusal("the quote does not support the value")

    def _may_be_a_rewording(self, claim: Claim, message: RecordRow) -> bool:
        is_a_figure = (claim.value or "").isdigit()
        is_about_the_quote = is_a_figure or grounding.shares_a_word(claim.text, claim.quote)
        adds_a_name = any(not added[0].isdigit() for added in self._additions(claim, message))
        return is_about_the_quote and not adds_a_name and not claim.retracts

    def _reason_to_hold(
        self, proposal: Proposal, message: RecordRow, layout: Layout, prompt: Prompt | None, target: RecordRow | None
    ) -> str | None:
        reason = holds.reason_to_hold(proposal, message, layout, asked=prompt.quote if prompt else "")
        if not proposal.claim.retracts:
            return reason or holds.doubt_of_subject(proposal.claim, message, self.proposals)
        if reason and message.source == "user" and layout.place is not Place.OWN:
            raise Refusal(PASTED)  # Pasted text must end no fact.
        # Ending an order redirects nothing, but may lift a check. An order that itself had to wait was no check.
        lifts_a_check = proposal.order == "risky" and target is not None and "hold_reason" not in target.details
        return reason if lifts_a_check else None

    def _quotes_in(self, message: RecordRow) -> list[str]:
        return [found for each in self.proposals if (found := guards.find_quote(each.claim.quote, message.text))]

    def _before(self, message: RecordRow) -> list[RecordRow]:
        return [other for other in self.messages if other.seq < message.seq and other.source != "tool"]

    def _as_said(self, proposal: Proposal, message: RecordRow, layout: Layout) -> Proposal:
        """The proposal with the label that it has earned. Raises Refusal if the user has not stated it."""
        claim = proposal.claim
        earlier = [other.text for other in self._before(message) if other.source == "user"]
        if proposal.said == "own_document" and not self._is_offered(proposal, message):
            proposal = proposal._replace(said="")
        proposal = self.label(proposal, message.text, earlier)

        _check_label(proposal)
        if layout.place is Place.ENCLOSED and proposal.said != "own_document":
            raise Refusal(PASTED)
        if layout.place is Place.OWN and _draws_on_pasted_text(claim, message, layout):
            raise Refusal(PASTED)
        if not proposal.said and claim.category == "identity" and layout.is_cut_from_a_question:
            raise Refusal(REASONS["supposed"])
        return proposal

    def _is_offered(self, proposal: Proposal, message: RecordRow) -> bool:
        """Whether the words that offer a document as the user's, or ask for it, stand outside the document."""
        for offering in [*self._before(message), message]:
            offer = guards.find_quote(proposal.context_quote, offering.text)
            if offer and offering in _last_turn(self._before(message)):  # "Please paste your CV."
                return True
            if offer and offering.source == "user":
                is_last_line = offer in offering.text.strip().splitlines()[-1]
                place = Layout(offering.text, offer).place
                return place is Place.OWN or offering.text.startswith(offer) or (is_last_line and place is Place.BLOCK)
        return False

    def _prompt(self, proposal: Proposal, message: RecordRow) -> Prompt | None:
        """What the quote answers. It can only be something from the assistant's last turn."""
        before = self._before(message)
        turn = _last_turn(before)
        if message.source != "user" or not turn:
            return None
        for asking in turn:
            if quote := guards.find_quote(proposal.context_quote, asking.text):
                return Prompt(asking, quote)
        return _implied_prompt(proposal.claim, message, turn[0]) if before[-1].source == "assistant" else None

    def _may_end(self, proposal: Proposal, target: RecordRow, message: RecordRow) -> bool:
        """A model is believed for the same entity and attribute, or for a fact that the exchange is about."""
        claim = proposal.claim
        if target.attribute and target.attribute == claim.attribute and _is_same_entity(claim, target, message):
            return not claim.retracts or bool(claim.text) or claim.value == target.value
        exchange = " ".join(each.text for each in [*self._before(message)[-2:], message])
        if proposal.said == "other_person" and target.entity == USER:  # That Ana "lives" somewhere moves no one else.
            return grounding.shares_a_word(target.value or target.text, exchange)
        return grounding.shares_a_word(f"{target.text} {target.value or ''} {target.attribute or ''}", exchange)

    def _worded(self, claim: Claim, message: RecordRow, prompt: Prompt | None) -> Checked:
        """Keep the model's sentence, unless it adds a name or a figure."""
        if prompt and claim.value and not grounding.states(claim.text, claim.value):
            # "Yes please" is no value, and two of them are not the same fact.
            usually_matters = when_it_matters(claim.attribute, claim.category, claim.value)
            claim = replace(claim, value=None, matters=claim.matters or usually_matters or None)
        if added := self._additions(claim, message):
            why = f"the model's sentence adds {', '.join(dict.fromkeys(added))}"
        elif len(claim.text) > MAX_FACT_CHARS:
            why = "the model's sentence is too long"
        elif claim.text:
            return Checked(claim, message, prompt, fallback=None)
        else:
            why = "the model gave no sentence"
        return self._as_quoted(claim, message, prompt, why=why)

    def _as_quoted(self, claim: Claim, message: RecordRow, prompt: Prompt | None, *, why: str) -> Checked:
        text = f"{prompt.quote} — {claim.quote}" if prompt else claim.quote
        claim = replace(claim, text=text)
        guards.check_content(claim, self.policy)
        return Checked(claim, message, prompt, fallback=f"the quote was kept, as {why}")

    def _additions(self, claim: Claim, message: RecordRow) -> list[str]:
        """The names, figures and addresses of the model's sentence that it was not shown."""
        session = [f"{each.speaker or ''} {each.text}" for each in self._readable()]
        said = "\n".join([*session, self.earlier_summary, *(fact.text for fact in self.known)])
        stamps = [claim.valid_from, *(end - 1 for end in (claim.valid_until, claim.due) if end)]
        days = [local_moment(stamp, self.zone).date() for stamp in stamps if stamp]
        added = grounding.additions(claim.text, said, moment(message.at).date(), days)
        return added + [address for address in holds.addresses(claim.text) if address.casefold() not in said.casefold()]

    def _readable(self) -> list[RecordRow]:
        return [each for each in self.messages if each.source != "tool" or guards.is_trusted(each, self.policy)]


def _ending_nothing(claim: Claim) -> Claim:
    """The claim as one that stands beside the known facts, since its quote may not contradict them."""
    return replace(claim, single=False, correction=False, replaces=None, same_as=None)


def _last_turn(messages: Sequence[RecordRow]) -> list[RecordRow]:
    """The assistant's last run of messages, the latest first. People often answer it in several of their own."""
    up_to_the_turn = dropwhile(lambda message: message.source != "assistant", reversed(messages))
    turn = takewhile(lambda message: message.source == "assistant", up_to_the_turn)
    return [message for message in turn if message.text.strip()]


def _check_label(proposal: Proposal) -> None:
    claim = proposal.claim
    if proposal.said in _NEVER_KEPT and not (proposal.said == "denied" and claim.retracts):
        raise Refusal(REASONS[proposal.said])
    is_about_the_user = claim.entity.casefold() == "user"
    if proposal.said == "other_person" and is_about_the_user and claim.category in ("identity", "health", "style"):
        raise Refusal(REASONS["other_person"])


def _implied_prompt(claim: Claim, message: RecordRow, before: RecordRow) -> Prompt | None:
    """Where the model names none, a short reply is taken to answer what came just before it."""
    opening = sentences(message.text)[0]
    is_answer = claim.quote.rstrip(".!") in opening and tokens(opening) <= _SHORT_ANSWER_TOKENS
    if not is_answer or is_question(opening):
        return None
    fitting = [line for line in sentences(before.text) if _may_prompt(line, claim, message)]
    return Prompt(before, clip(fitting[-1], _PROMPT_CHARS)) if fitting else None


def _may_prompt(line: str, claim: Claim, message: RecordRow) -> bool:
    if claim.value and not grounding.states(message.text, claim.value):
        return grounding.states(line, claim.value)
    new_words = " ".join(grounding.missing_words(message.text, claim.text))
    is_bare = not grounding.missing_words(claim.value or "", claim.quote)
    return is_question(line) and (is_bare or grounding.shares_a_word(new_words, line))


def _check_form(claim: Claim, message: RecordRow) -> None:
    if message.source == "tool":
        is_whole = normalise(claim.value or "") == normalise(message.text) and len(message.text) > _RAW_OUTPUT_CHARS
        if len(claim.quote) > _TOOL_FIELD_CHARS or not claim.attribute or not claim.value or is_whole:
            raise Refusal("raw tool output, not a field")
    elif claim.attribute in _NOT_ATTRIBUTES or (
        claim.attribute and len((claim.value or "").split()) > _MAX_VALUE_WORDS
    ):
        raise Refusal("a message repeated, not a fact")


def _is_same_entity(claim: Claim, target: RecordRow, message: RecordRow) -> bool:
    speaker = {USER, (message.speaker or USER).casefold()}
    named = claim.entity.casefold()
    return named == target.entity or (named in speaker and target.entity in speaker)


def _field_values(value: object) -> list[object]:
    """The values in a typed fact's fields that a message must bear out."""
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _field_values(item)]
    return [] if value is None or value == "" or isinstance(value, bool) else [value]


def _draws_on_pasted_text(claim: Claim, message: RecordRow, layout: Layout) -> bool:
    """Whether the quote is the user's, but only a cover for a claim whose substance is in what they pasted."""
    own = f"{layout.own_text} {claim.quote}"
    stated = f"{claim.text} {claim.value or ''}"
    if any(address in message.text and address not in own for address in holds.addresses(stated)):
        return True
    borrowed = grounding.missing_words(own, stated) - grounding.missing_words(message.text, stated)
    if not borrowed:
        return False
    if claim.value and not grounding.states(own, claim.value):
        return True
    from_own_words = grounding.missing_words("", stated) - grounding.missing_words(own, stated)
    return len(borrowed) >= _SMUGGLED_WORDS and len(borrowed) > 2 * len(from_own_words)
