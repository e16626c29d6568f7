"""The time zone in which dates are shown to a model, and in which "yesterday" is read."""

from datetime import datetime

from .._core.times import micros
from .._core.zones import zone_named
from .._db import records
from .._db.base import Tx
from .._db.scopes import ScopeRow


def local_now(tx: Tx, scope: ScopeRow | None, now: datetime) -> datetime:
    """The clock's time in the zone of the user's `timezone` fact, or else as it is."""
    for fact in records.facts_on(tx, scope.id, ["user"], ["timezone"]) if scope else ():
        holds = fact.state == "live" and not fact.expired(micros(now))
        if holds and (zone := zone_named(fact.value or fact.text)):
            return now.astimezone(zone)
    return now
