"""A fact that the model asks for, in a tool call or a store write. It stands only on the user's own words."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from .._core.labels import Labels
from .._core.rows import Claim, Link, Row
from .._db import records, scopes
from .._db.base import Tx
from .._db.scopes import Head
from .._loop.capture import write
from .._loop.capture.messages import Said, as_message, read_one
from .._loop.consolidate import direct
from .._loop.consolidate.guards import Refusal
from .._loop.engine import Engine
from .run import Resolver, Run, read_channel
from .turns import is_user_message

_RECENT = 200


class Backed(NamedTuple):
    claims: list[Claim]
    run: Run
    message: Row
    uncaptured: Said | None


def thread_of(config: RunnableConfig) -> list[BaseMessage]:
    """The running graph's `messages`, if it has such a key."""
    try:
        return [as_message(each) for each in read_channel(config, "messages") or ()]
    except KeyError:
        return []


def back(engine: Engine, labels: Labels, config: RunnableConfig, text: str, known: Sequence[Row] = ()) -> Backed:
    """Find the user message in this thread that supports the text, or raise Refusal."""
    messages = thread_of(config)
    run = Run.of(Resolver("user_id", labels), config, messages)
    with engine.db.read() as tx:
        head, owner = scopes.find(tx, labels), scopes.thread_owner(tx, run.session)
        captured = records.episodes(tx, head.id, run.session) if head else []
    if owner is not None and (head is None or owner != head.id):
        raise Refusal("this thread belongs to another scope")
    stored = {row.message_id for row in captured} | {row.digest for row in captured}
    said = (
        read_one(each, engine.policy) for each in messages[-_RECENT:] if is_user_message(each) and run.is_users(each)
    )
    fresh = [each for each in said if each and each.id not in stored and each.digest not in stored]
    unsaved = [Row("", 0, "episode", each.text, "user", engine.now(), seq=-n) for n, each in enumerate(fresh, 1)]
    spoken = [row for row in captured if row.source == "user" and not row.expired(engine.now())]
    claims, message = direct.supported(text, [*spoken[-_RECENT:], *unsaved], known, engine.policy)
    return Backed(claims, run, message, fresh[-message.seq - 1] if message.seq < 0 else None)


def promote(engine: Engine, tx: Tx, head: Head, backed: Backed, extractor: str) -> Row:
    """Write the fact, first capturing its message if no middleware or node has."""
    if backed.uncaptured:
        found = write.write(engine, tx, write.Batch(head.labels, backed.run.session, [backed.uncaptured], thread=True))
    else:
        found = list(records.by_seqs(tx, head.id, [backed.message.seq]).values())
    if not found:
        raise Refusal("its message has been forgotten")
    facts = [direct.write(engine, tx, head, each, Link.to(found[0], each.quote, extractor)) for each in backed.claims]
    return facts[-1]
