"""Facts that change by themselves: a change dated ahead, a temporary state, and a plan with a date.

The dates are columns of the fact. Whoever next reads or writes the scope has `Ledger.catch_up` apply those that have
come, dated as they were due, so the outcome doesn't depend on when that is.
"""

from collections.abc import Sequence

from ..._core.rows import Claim, RecordRow
from ..._db import records
from .compare import Statement
from .versions import HELD, Versions


def schedule(
    versions: Versions, statement: Statement, same: Sequence[RecordRow], rivals: Sequence[RecordRow]
) -> RecordRow:
    """Keep a change until its date. It takes the place of one for the same day, or of itself on another."""
    if known := _already_scheduled(statement, same):
        versions.cite(statement, known)
        return known

    called_off = _called_off_by(statement, same, rivals)
    for fact in called_off:
        versions.end(fact, "retracted", statement.citation.at, "called off before it began")

    kin = next((fact for fact in (*rivals, *same) if fact.state in (*HELD, "scheduled")), None)
    draft = versions.draft(statement, "scheduled", kin)
    scheduled = versions.insert(statement, draft._replace(replaces=_to_replace(statement.claim, rivals, called_off)))
    versions.log("scheduled", "it takes effect on a later date", scheduled)
    return scheduled


def _already_scheduled(statement: Statement, same: Sequence[RecordRow]) -> RecordRow | None:
    dates = (statement.holds_from, statement.claim.valid_until)
    return next((fact for fact in _scheduled(same) if (fact.valid_from, fact.ends_at) == dates), None)


def _called_off_by(statement: Statement, same: Sequence[RecordRow], rivals: Sequence[RecordRow]) -> list[RecordRow]:
    """The same change on other dates, the change that the statement names, and any other for the same day."""
    displaced = [
        fact
        for fact in _scheduled(rivals)
        if fact.id == statement.claim.replaces or fact.valid_from == statement.holds_from
    ]
    return _scheduled(same) + displaced


def _to_replace(claim: Claim, rivals: Sequence[RecordRow], called_off: Sequence[RecordRow]) -> str | None:
    """The id of the fact that a change will end: the one that it corrects, or that a change called off would have."""
    corrected = [fact.id for fact in rivals if fact.state in HELD and claim.correction]
    inherited = [fact.replaces for fact in called_off if fact.replaces]
    return next(iter(corrected + inherited), None)


def _scheduled(facts: Sequence[RecordRow]) -> list[RecordRow]:
    return [fact for fact in facts if fact.state == "scheduled"]


def schedule_end(versions: Versions, fact: RecordRow, at: int) -> RecordRow:
    versions.log("scheduled", "it ends on a later date", fact)
    return versions.update(fact, ends_at=at)


def pause(versions: Versions, fact: RecordRow, retraction: Statement) -> RecordRow:
    """End a fact that is only off for a while, and schedule its return."""
    paused = versions.end(fact, "superseded", retraction.citation.at, "paused")
    returning = versions.copy(paused, valid_from=retraction.claim.valid_until or versions.now)
    versions.update(returning, state="scheduled", replaces=None, confirmed_at=retraction.citation.at)
    return paused


def run_out(versions: Versions, fact: RecordRow) -> None:
    """End a fact whose time is up. A past plan is archived: it is still found, as something that was planned."""
    if fact.ends_at is not None:
        ended = versions.end(fact, "superseded", fact.ends_at, "its time is over")
        versions.settle(fact)
        versions.resume(fact.resumes, ended.valid_to or fact.ends_at, "the temporary state is over")
    elif fact.category == "open":  # Work that is late is still to be done.
        versions.log("overdue", "its date has passed, and it stays open", fact)
        versions.update(fact, due=None)
    else:
        versions.log("archived", "its date has passed", fact)
        versions.update(fact, state="archived", valid_to=max(fact.due or 0, fact.valid_from or 0))


def suspended_by(temporary: Claim, old: RecordRow) -> str | None:
    """The fact that holds again after a temporary state. One that corrects another such state inherits its fact."""
    if old.ends_at is not None and temporary.correction:
        return old.resumes
    return old.id


def keep_from_resuming(versions: Versions, fact: RecordRow) -> None:
    """A fact that is retracted while a temporary state stands in for it does not come back."""
    for version in records.versions(versions.tx, fact):
        if version.resumes == fact.id:
            versions.update(version, resumes=None)


def new_dates(claim: Claim, fact: RecordRow) -> dict[str, int | None]:
    """The dates that a repeat moves. Only a correction makes a lasting fact temporary, or calls its end off."""
    dates: dict[str, int | None] = {}
    if claim.due is not None:
        dates["due"] = claim.due
    if claim.valid_until is not None and (fact.ends_at is not None or claim.correction):
        dates["ends_at"] = claim.valid_until
    elif claim.replaces == fact.id and fact.resumes is None:
        dates["ends_at"] = None
    return dates


def held_at(facts: Sequence[RecordRow], time: int, now: int) -> list[RecordRow]:
    """The versions that held at a time or, if it lies ahead, that will hold unless something else is said."""
    begun = [fact for fact in facts if _spans(fact, time)]
    if time <= now:
        return begun
    by_id = {fact.id: fact for fact in facts}
    foreseen = _with_changes_made(begun, time)
    resumed = [by_id[fact.resumes] for fact in foreseen if _is_over(fact, time) and fact.resumes in by_id]
    return [fact for fact in (*foreseen, *resumed) if not _is_over(fact, time)]


def _spans(fact: RecordRow, time: int) -> bool:
    if fact.state in ("disputed", "pending", "rejected"):
        return False
    start = fact.at if fact.valid_from is None else fact.valid_from
    had_ended = fact.valid_to is not None and fact.valid_to <= time
    return start <= time and not had_ended


def _is_over(fact: RecordRow, time: int) -> bool:
    end = fact.ends_at or fact.due
    return end is not None and end <= time


def _displaces(change: RecordRow, fact: RecordRow) -> bool:
    same_attribute = (change.entity, change.attribute) == (fact.entity, fact.attribute)
    return change.replaces == fact.id or bool(same_attribute and change.single and fact.single)


def _with_changes_made(begun: Sequence[RecordRow], time: int) -> list[RecordRow]:
    """The facts once each scheduled one has taken the place of what it displaces."""
    facts = [fact for fact in begun if fact.state != "scheduled"]
    for change in sorted(begun, key=lambda fact: fact.valid_from or 0):
        if change.state == "scheduled" and not _is_over(change, time):
            facts = [*(fact for fact in facts if not _displaces(change, fact)), change]
    return facts
