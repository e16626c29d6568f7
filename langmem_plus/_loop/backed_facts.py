"""Facts that a model asks for, in a tool call or a store write. They stand only on the user's own words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.clock import AppClock
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.rows import Citation, Claim, RecordRow, record_id
from .._core.text import clip
from .._db import records, scopes
from .._db.base import Database, Tx
from .._db.scopes import ScopeRow
from .._extraction.guards import Refusal
from . import personal
from .capture.messages import IncomingMessage
from .capture.write import Batch, Capture
from .consolidate.direct import DirectWrites

RECENT_MESSAGES = 200  # How far back in a thread the user's words are looked for.
_REFUSED_TEXT_CHARS = 300


class _NotKept(Refusal):
    """The fact rests on a message that memory may not keep."""


def text_to_log(refused: str, refusal: Refusal) -> str:
    """What goes into the scope's events of a refused fact."""
    return "" if isinstance(refusal, _NotKept) else clip(refused, _REFUSED_TEXT_CHARS)


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """The thread in which a model asks for a fact. Its messages may or may not have been captured yet."""

    labels: Labels
    session: str
    user_messages: Sequence[IncomingMessage]
    personal: Labels | None = None  # The scope that takes the facts about the user, if that is another.
    metadata: str | None = None  # For a message that is not yet captured, as it is stored.


@dataclass(frozen=True, kw_only=True)
class Backing:
    """The claims that a user's message bears out, and that message: its row, or itself if it is not yet captured."""

    claims: Sequence[Claim]
    session: str
    message: RecordRow | IncomingMessage
    personal: Labels | None


@dataclass(frozen=True, kw_only=True)
class BackedFacts:
    """Checks a fact against the user's messages, and then writes it. The check is slow, so it holds no transaction."""

    db: Database
    policy: Policy
    clock: AppClock
    capture: Capture
    direct_writes: DirectWrites

    def find_backing(self, conversation: Conversation, text: str, *, replaces: RecordRow | None = None) -> Backing:
        """Find the latest user message that supports the text, or raise Refusal."""
        now = self.clock.now()
        captured = self._captured(conversation)
        from_user = [row for row in captured if row.source == "user" and not row.expired(now)]
        candidates = from_user[-RECENT_MESSAGES:]

        # The origin checks read rows, so a message that is not yet captured is shown to them as a draft of its row.
        drafted: dict[str, IncomingMessage] = {}
        for message in _not_among(captured, conversation.user_messages):
            draft = RecordRow(id=record_id(), scope=0, kind="episode", text=message.text, source="user", at=now)
            drafted[draft.id] = replace(message, metadata=conversation.metadata)
            candidates.append(draft)

        known = [replaces] if replaces else []
        claims, supporting = self.direct_writes.supported(text, candidates, known)
        said = drafted.get(supporting.id, supporting)
        return Backing(claims=claims, session=conversation.session, message=said, personal=conversation.personal)

    def write(self, tx: Tx, scope: ScopeRow, backing: Backing, *, extractor: str) -> RecordRow:
        """Write each claim as a fact and return the last, or raise Refusal if the message has gone meanwhile."""
        message = self._stored_message(tx, scope, backing)
        user_scope = _link_personal(tx, scope, backing)
        facts = []
        for claim in backing.claims:
            citation = Citation.to(message, claim.quote, extractor)
            home = user_scope if user_scope and personal.takes(tx, user_scope, claim, citation) else scope
            facts.append(self.direct_writes.write(tx, home, claim, citation))
        return facts[-1]

    def _captured(self, conversation: Conversation) -> list[RecordRow]:
        with self.db.read() as tx:
            scope = scopes.find(tx, conversation.labels)
            owner_id = scopes.thread_owner(tx, conversation.session)
            captured = records.episodes(tx, scope.id, conversation.session) if scope else []
        scope_id = scope.id if scope else None
        if owner_id not in (None, scope_id):
            raise Refusal("this thread belongs to another scope")
        return captured

    def _stored_message(self, tx: Tx, scope: ScopeRow, backing: Backing) -> RecordRow:
        """The row for the fact to cite. The message is captured here if no middleware or node has done so."""
        if isinstance(backing.message, IncomingMessage):
            rows = self.capture.write(tx, Batch(scope.labels, backing.session, [backing.message], thread=True))
        else:
            rows = list(records.by_seqs(tx, scope.id, [backing.message.seq]).values())
        if not rows:
            raise _NotKept("its message has been forgotten, or was said incognito")
        return rows[0]


def _link_personal(tx: Tx, scope: ScopeRow, backing: Backing) -> ScopeRow | None:
    session = scopes.find_session(tx, scope.id, backing.session) if backing.personal else None
    if session is None or backing.personal is None:
        return None
    personal.link(tx, session, backing.personal)
    return scopes.lock(tx, backing.personal)


def _not_among(captured: Sequence[RecordRow], messages: Sequence[IncomingMessage]) -> list[IncomingMessage]:
    ids = {row.message_id for row in captured}
    digests = {row.digest for row in captured}
    return [message for message in messages if message.id not in ids and message.digest not in digests]
