"""What the loop asks of an extractor. It knows nothing else of how meaning is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import NamedTuple, Protocol

from .._core.attempts import Advice, Attempt
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.rows import Claim, RecordRow
from .._models.chat import Usage

# How the summary of a session begins when nothing in it was worth repeating.
EMPTY_SUMMARY_START = "The user talked about"


class FirstLook(NamedTuple):
    """What a user's message seems to say, before its session is consolidated."""

    claims: list[Claim]
    asks_to_remember: bool  # It asks to remember something, or plainly corrects something about the user.
    urgent: bool  # That, or one of its claims changes a fact. It should count from the next turn on.
    may_correct: bool  # It amends something, which may as well be the task at hand as a fact.
    objects: bool = False  # It finds fault with what was just done.


@dataclass(frozen=True, kw_only=True)
class ExtractionBatch:
    """The next messages of one session, and what is needed to read them."""

    labels: Labels
    messages: Sequence[RecordRow]  # In order of capture, edited and expired ones included.
    known: Sequence[RecordRow]  # The scope's facts, which the messages may repeat or correct.
    earlier_summary: str
    may_call_model: bool
    policy: Policy
    now: int
    zone: tzinfo | None = UTC  # The user's, in which the messages' dates are shown.
    is_last_attempt: bool = False  # An unusable reply will not be asked for again.
    last_said: RecordRow | None = None  # The session's message before these, which the first of them may answer.
    attempts: Sequence[Attempt] = ()  # The actions that were put right, for a model to word as lessons.


class Proposal(NamedTuple):
    """A model's claim, with its judgement of how the quote was said. A label that the reply lacks is ""."""

    claim: Claim
    said: str = ""  # One of `schema.SAID`.
    order: str = ""  # One of `schema.ORDERS`.
    context_quote: str = ""  # The question or proposal that the quote answers, or the words that offer a document.

    @property
    def is_own(self) -> bool:
        """Whether it is labelled as said in the user's own words."""
        return self.said in ("own", "other_person")


class Prompt(NamedTuple):
    """The assistant's question or proposal, from which a short answer or an assent takes its meaning."""

    message: RecordRow
    quote: str


class AcceptedClaim(NamedTuple):
    """A claim that has passed the origin checks."""

    claim: Claim
    message: RecordRow  # It holds the claim's quote.
    extractor: str  # The name under which the claim is cited.
    prompt: Prompt | None = None  # The fact cites this too.


class RefusedClaim(NamedTuple):
    """Something that did not become a fact, as `events()` shows it."""

    reason: str
    text: str = ""
    message_record_id: str | None = None
    action: str = "refused"  # Or "fallback", if the fact was kept in other words.


class Summary(NamedTuple):
    text: str
    extractor: str


class Rejection(NamedTuple):
    """Messages that a model will never take in one call, though it may take fewer."""

    messages: Sequence[RecordRow]  # At least two.
    too_large: bool  # If not, the fault is in what one of them says.
    reason: str


@dataclass(kw_only=True)
class Extraction:
    """What an extractor made of a batch."""

    read: Sequence[RecordRow]  # The batch's messages, or as many of the first as fit one call to a model.
    accepted: list[AcceptedClaim] = field(default_factory=list)
    refused: list[RefusedClaim] = field(default_factory=list)
    summary: Summary | None = None  # None leaves it to `summarise`, from the messages that stand at commit.
    keep_out_of_summary: bool = False
    rejection: Rejection | None = None  # If set, nothing was read.
    advice: dict[int, Advice] = field(default_factory=dict)  # By the `seq` of an attempt's first call.


class Extractor(Protocol):
    """Only `extract` may call a model. The rest is quick enough for the request path, and for a transaction."""

    @property
    def uses_model(self) -> bool:
        """Whether consolidating a session is slow and costs money."""

    def extract(self, batch: ExtractionBatch, usage: Usage) -> Extraction:
        """Read a batch. Calls to a model are added to `usage`, even if they fail."""

    def needs_known(self, messages: Sequence[RecordRow]) -> bool:
        """Whether reading these messages without a model takes the scope's facts."""

    def first_look(self, text: str) -> FirstLook:
        """Read one user message by itself."""

    def supports(self, text: str, statement: str) -> bool:
        """Whether the text says most of what the statement does, and all of its figures."""

    def describe(
        self, text: str, attribute: str | None = None, value: str | None = None, multiple: bool | None = None
    ) -> Claim:
        """A claim for a fact's text. What the caller leaves open is taken from the text, where it can be read."""

    def supported(
        self, text: str, messages: Sequence[RecordRow], known: Sequence[RecordRow], policy: Policy
    ) -> tuple[list[Claim], RecordRow]:
        """The claims for a fact that an agent asks for, and the latest of the user's messages that bears them out.

        `known` holds the fact to be replaced, if any. Raises `guards.Refusal` if no message bears it out.
        """

    def summarise(
        self, earlier: RecordRow | None, messages: Sequence[RecordRow], facts: Sequence[Claim | RecordRow]
    ) -> Summary:
        """A summary made of the earlier one's lines and the messages' sentences, less what these facts state."""
