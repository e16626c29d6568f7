"""What becomes of facts when the messages behind them are edited, or are left on a branch that the user gave up."""

from collections.abc import Sequence

from ..._core.rows import Citation, RecordRow
from ..._core.text import normalise
from ..._db import records, scopes
from .. import personal
from .versions import HELD, OPEN, Versions

_EDITED = "its message was edited"


def message_edited(versions: Versions, old: RecordRow, new: RecordRow) -> None:
    """Retire a message's old version, and the facts that only its removed words supported."""
    for _, record in _citing(versions, [old]):
        citations = records.citations_of(versions.tx, [record.seq])
        records.replace_citations(versions.tx, record.seq, [_carried_over(each, old, new) for each in citations])
    discard(versions, [old], new.at)


def discard(versions: Versions, messages: Sequence[RecordRow], at: int) -> None:
    """Retire messages, and undo what they alone did: the facts that they stated, replaced or retracted."""
    for message in messages:
        versions.update(message, state="superseded", valid_to=at)
    # The latest goes first, so that each brings back the one before it.
    for its_versions, fact in _citing(versions, messages):
        if fact.kind == "fact":
            _undo(its_versions, fact, at)
    scopes.renew_brief(versions.tx, versions.scope)


def take_back(versions: Versions, messages: Sequence[RecordRow]) -> None:
    """The user has returned to a branch: its messages count again, and so do the facts that went with them."""
    for message in messages:
        versions.update(message, state="live", valid_to=None)
    discarded_at = {message.valid_to for message in messages}
    for its_versions, fact in reversed(_citing(versions, messages)):
        had_held = fact.valid_to in discarded_at
        if fact.kind == "fact" and fact.state == "retracted" and had_held:
            its_versions.reinstate(fact, confidence=fact.confidence or 0, reason="its branch was taken up again")
    scopes.renew_brief(versions.tx, versions.scope)


def _undo(versions: Versions, fact: RecordRow, at: int) -> None:
    citations = records.citations_of(versions.tx, [fact.seq])
    standing = _still_standing(versions, citations)
    if not standing and fact.state in OPEN:
        versions.end(fact, "retracted", at, _EDITED)
        versions.settle(fact)
        if fact.state in HELD:
            versions.resume(_last_supported(versions, fact.replaces), at, "the message that replaced it was edited")
    elif standing and fact.state == "retracted":
        retraction = citations[-1]
        if retraction not in standing and retraction.at == fact.valid_to:
            records.replace_citations(versions.tx, fact.seq, standing)
            lasting = versions.update(fact, state="superseded")
            versions.resume(lasting.id, at, "the message that retracted it was edited")


def _last_supported(versions: Versions, fact_id: str | None) -> str | None:
    """This fact or, if it came from discarded messages too, the one that it replaced."""
    for fact in records.by_ids(versions.tx, versions.scope.id, [fact_id] if fact_id else []):
        if _still_standing(versions, records.citations_of(versions.tx, [fact.seq])):
            return fact.id
        return _last_supported(versions, fact.replaces)
    return None


def _still_standing(versions: Versions, citations: Sequence[Citation]) -> list[Citation]:
    """The assistant's question is cited with a short answer, but supports nothing without it."""
    cited = records.cited_messages(versions.tx, citations)
    gone = {seq for seq, message in cited.items() if message.state == "superseded"}
    return [each for each in citations if each.episode not in gone and each.source != "assistant"]


def _citing(versions: Versions, messages: Sequence[RecordRow]) -> list[tuple[Versions, RecordRow]]:
    """The records that cite any of a session's messages, the latest first, each with the versions of its scope."""
    tx = versions.tx
    seqs = {citation.record for citation in records.citations_from(tx, [each.seq for each in messages])}
    if not seqs:
        return []
    holders = [versions]
    session = scopes.find_session(tx, versions.scope.id, messages[0].session or "")
    if linked := personal.lock_linked(tx, session):
        holders.append(Versions(tx, linked, versions.policy, versions.now))
        scopes.renew_brief(tx, linked)
    found = [(holder, row) for holder in holders for row in records.by_seqs(tx, holder.scope.id, seqs).values()]
    return sorted(found, key=lambda pair: pair[1].seq, reverse=True)


def _carried_over(citation: Citation, old: RecordRow, new: RecordRow) -> Citation:
    """The citation, moved to the message's new version if its quote is still there."""
    if citation.episode == old.seq and normalise(citation.quote) in normalise(new.text):
        return citation._replace(episode=new.seq)
    return citation
