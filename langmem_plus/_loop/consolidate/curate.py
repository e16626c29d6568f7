"""Changes that a person makes to facts: correcting, rolling back, resolving a conflict, pinning."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..._core.errors import InputError
from ..._core.labels import Labels
from ..._core.redact import redact
from ..._core.rows import Link, Row, record_id
from ..._db import records, scopes
from ..._db.base import Tx
from ..._db.scopes import Head
from ..engine import Engine, store
from . import direct
from .ledger import ENDED, HELD, Ledger
from .queue import settled


@contextmanager
def _editing(engine: Engine, labels: Labels, fact_id: str, *also: str) -> Iterator[tuple[Tx, Head, Row]]:
    settled(engine, labels)
    with engine.db.write() as tx:
        head, fact = records.get(tx, labels, fact_id, engine.now(), lock=True)
        if fact.kind not in ("fact", *also):
            raise InputError(f"{fact_id} is a record of kind {fact.kind!r}, and only facts can be changed.")
        yield tx, head, fact
        scopes.renew_brief(tx, head)
    engine.wake()


def rollback(engine: Engine, labels: Labels, fact_id: str) -> Row:
    """Bring back the version before a current fact, or an ended version itself, as a new version."""
    with _editing(engine, labels, fact_id) as (tx, head, fact):
        versions = [each for each in records.versions(tx, fact) if not each.expired(engine.now())]
        earlier = [each for each in versions[: versions.index(fact)] if each.state == "superseded"]
        replaced = [each for each in versions if each.id == fact.replaces]
        first = [each for each in earlier if each.digest != fact.digest and each.valid_from != fact.valid_from][-1:]
        unrelated = fact.replaces is None and not any(each.digest == fact.digest for each in earlier)
        wanted = [fact] if fact.state in ENDED else replaced or (first if unrelated else [])
        if not wanted:
            raise InputError(f"Fact {fact_id} has no earlier version. To remove it, call forget().")
        return _reinstate(engine, tx, head, wanted[0], "rollback")


def resolve(engine: Engine, labels: Labels, fact_id: str) -> Row:
    with _editing(engine, labels, fact_id) as (tx, head, fact):
        if fact.state in ENDED or all(each.state != "disputed" for each in records.versions(tx, fact)):
            raise InputError(f"Fact {fact_id} is in no open conflict. Take the id from conflicts().")
        return _reinstate(engine, tx, head, fact, "resolve")


def correct(engine: Engine, labels: Labels, fact_id: str, text: str) -> Row:
    """Supersede one fact by a person's wording of it, whether or not it has an attribute."""
    with _editing(engine, labels, fact_id) as (tx, head, fact):
        text = redact(text, engine.policy)
        claim = direct.describe(text, fact.attribute, None, not fact.single)
        claim.entity, claim.category = fact.entity or "user", fact.category or claim.category
        claim.replaces, claim.confidence, claim.importance = fact.id, 1.0, fact.importance
        return direct.write(engine, tx, head, claim, Link.direct(text, engine.now(), "correction"))


def pin(engine: Engine, labels: Labels, fact_id: str, pinned: bool) -> Row:
    with _editing(engine, labels, fact_id, "summary") as (tx, head, fact):
        if fact.kind == "summary":
            return records.update(tx, head, fact, pinned=int(pinned), importance=1.0 if pinned else 0.5, state="live")
        if fact.state not in HELD:
            raise InputError(f"Fact {fact_id} is {fact.state}, so it can't be pinned. Roll it back first.")
        return records.update(tx, head, fact, pinned=int(pinned), state="live" if pinned else fact.state)


def _reinstate(engine: Engine, tx: Tx, head: Head, fact: Row, how: str) -> Row:
    """Make a version the one that holds from now on. An ended one is copied, so that the timeline stays true."""
    ledger, now = Ledger(engine, tx, head), engine.now()
    slot = records.facts_on(tx, head.id, fact.entity or "", [fact.attribute]) if fact.single and fact.attribute else []
    for rival in {*records.versions(tx, fact), *(each for each in slot if each.single)}:
        if rival.state not in ENDED and rival.id != fact.id:
            ledger.end(rival, "superseded", now, how)
    links = records.links_of(tx, [fact.seq]) if fact.state in ENDED else []
    if fact.state in ENDED:
        fact = store(tx, head, fact._replace(id=record_id(), valid_from=now, valid_to=None))
    confidence = max(fact.confidence or 0, engine.policy.min_confidence) if how == "rollback" else 1.0
    changes = {"confidence": confidence, "confirmed_at": now, "turn": ledger.present(), "faded_at": None}
    fact = records.update(
        tx, head, fact, state="live", valid_from=now if fact.state == "disputed" else fact.valid_from, **changes
    )
    links.append(Link.direct(fact.text, now, how))
    records.add_links(tx, (link._replace(record=fact.seq) for link in links))
    return fact
