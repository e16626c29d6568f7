"""A fact that the model asks for, in a tool call or a store write. It stands only on the user's own words."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from .._core.labels import Labels
from .._core.rows import Citation, Claim, RecordRow
from .._db import records, scopes
from .._db.base import Tx
from .._db.scopes import ScopeRow
from .._extraction.guards import Refusal
from .._loop.capture import write
from .._loop.capture.messages import IncomingMessage, as_message, read_one
from .._loop.consolidate import direct
from .._use_cases import UseCases
from .run import Resolver, Run, read_channel
from .turns import is_user_message

_RECENT = 200


class Backed(NamedTuple):
    claims: list[Claim]
    run: Run
    message: RecordRow
    uncaptured: IncomingMessage | None


def thread_of(config: RunnableConfig) -> list[BaseMessage]:
    """The running graph's `messages`, if it has such a key."""
    try:
        return [as_message(each) for each in read_channel(config, "messages") or ()]
    except KeyError:
        return []


def back(
    use_cases: UseCases, labels: Labels, config: RunnableConfig, text: str, known: Sequence[RecordRow] = ()
) -> Backed:
    """Find the user message in this thread that supports the text, or raise Refusal."""
    messages = thread_of(config)
    run = Run.of(Resolver("user_id", labels), config, messages)
    with use_cases.db.read() as tx:
        head, owner = scopes.find(tx, labels), scopes.thread_owner(tx, run.session)
        captured = records.episodes(tx, head.id, run.session) if head else []
    if owner is not None and (head is None or owner != head.id):
        raise Refusal("this thread belongs to another scope")
    stored = {row.message_id for row in captured} | {row.digest for row in captured}
    said = (
        read_one(each, use_cases.policy) for each in messages[-_RECENT:] if is_user_message(each) and run.is_users(each)
    )
    fresh = [each for each in said if each and each.id not in stored and each.digest not in stored]
    unsaved = [
        RecordRow("", 0, "episode", each.text, "user", use_cases.clock.now(), seq=-n) for n, each in enumerate(fresh, 1)
    ]
    spoken = [row for row in captured if row.source == "user" and not row.expired(use_cases.clock.now())]
    claims, message = direct.supported(text, [*spoken[-_RECENT:], *unsaved], known, use_cases.policy)
    return Backed(claims, run, message, fresh[-message.seq - 1] if message.seq < 0 else None)


def promote(use_cases: UseCases, tx: Tx, head: ScopeRow, backed: Backed, extractor: str) -> RecordRow:
    """Write the fact, first capturing its message if no middleware or node has."""
    if backed.uncaptured:
        found = use_cases.capture.write(
            tx, write.Batch(head.labels, backed.run.session, [backed.uncaptured], thread=True)
        )
    else:
        found = list(records.by_seqs(tx, head.id, [backed.message.seq]).values())
    if not found:
        raise Refusal("its message has been forgotten")
    facts = [
        use_cases.direct_writes.write(tx, head, each, Citation.to(found[0], each.quote, extractor))
        for each in backed.claims
    ]
    return facts[-1]
