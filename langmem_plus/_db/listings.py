"""A page of a scope's records or sessions. The database skips and counts, so only the page's rows are read."""

from typing import NamedTuple

from .._core import metadata
from .._core.filters import Filter
from .._core.page import Page, Wanted
from .._core.records import Kind
from .._core.rows import RecordRow
from . import records
from .base import Tx


class SessionSize(NamedTuple):
    name: str
    messages: int
    first_at: int
    last_at: int


class Conditions:
    def __init__(self) -> None:
        self.sql = "1 = 1"
        self.params: list[object] = []

    def add(self, sql: str, *params: object) -> None:
        self.sql += f" AND {sql}"
        self.params += params


def page_of_records(tx: Tx, scope_id: int, wanted: Wanted, page: Page, now: int) -> list[RecordRow]:
    """Messages and summaries come in the order said, and the rest in the order learned."""
    conditions = _conditions(tx, scope_id, wanted, page.where, now)
    order = "at, seq" if wanted.kinds[0] in ("episode", "summary") else "seq"
    sql = f"{conditions.sql} ORDER BY {order} LIMIT ? OFFSET ?"
    return records.select(tx, scope_id, sql, *conditions.params, *page.bounds)


def page_of_sessions(tx: Tx, scope_id: int, page: Page, now: int) -> list[SessionSize]:
    """Those that have messages, the latest first."""
    conditions = _conditions(tx, scope_id, Wanted(kinds=["episode"]), page.where, now)
    sql = (
        f"SELECT session, count(*), min(at), max(at) FROM records WHERE scope = ? AND {conditions.sql} "
        "GROUP BY session ORDER BY max(at) DESC, max(seq) DESC LIMIT ? OFFSET ?"
    )
    return list(map(SessionSize._make, tx.all(sql, scope_id, *conditions.params, *page.bounds)))


def _conditions(tx: Tx, scope_id: int, wanted: Wanted, where: Filter | None, now: int) -> Conditions:
    conditions = conditions_of(tx, wanted, now)
    if where:
        _add_filter(tx, scope_id, conditions, where, wanted.kinds[0])
    return conditions


def conditions_of(tx: Tx, wanted: Wanted, now: int) -> Conditions:
    conditions = Conditions()
    conditions.add("(expires_at IS NULL OR expires_at > ?)", now)
    if "episode" not in wanted.kinds:
        conditions.add("kind <> 'episode'")  # This lets the partial index serve.
    if not wanted.states:
        conditions.add("state <> 'superseded'")
    lists = {"kind": wanted.kinds, "state": wanted.states, "entity": wanted.entities, "outcome": wanted.outcomes}
    for column, allowed in lists.items():
        if allowed:
            conditions.add(f"{column} IN ??", list(allowed))
    comparisons = {
        "session = ?": wanted.session,
        tx.equals("attribute"): wanted.attribute,
        "category = ?": wanted.category,
        "at >= ?": wanted.since,
        "at <= ?": wanted.until,
    }
    for sql, value in comparisons.items():
        if value is not None:
            conditions.add(sql, value)
    return conditions


def _add_filter(tx: Tx, scope_id: int, conditions: Conditions, where: Filter, kind: Kind) -> None:
    """The filter is tried here on each distinct value, so that it means the same in both dialects and in a search."""
    sql = f"SELECT DISTINCT metadata FROM records WHERE scope = ? AND {conditions.sql}"
    distinct = tx.column(sql, scope_id, *conditions.params)
    passing = [column or "" for column in distinct if metadata.passes(where, kind, column)]
    conditions.add("coalesce(metadata, '') IN ??", passing)
