"""Finding what a lifetime applies to. Each condition has an index that holds little else, so that none scans."""

from typing import NamedTuple

from .._core.attributes import LASTING
from .._core.policy import Policy
from .._core.rows import RecordRow
from .._core.times import DAY, span
from . import records
from .base import Tx

# These are in the very words of the indexes `records_said`, `records_with_output` and `records_fading`.
_SAID = "kind <> 'fact' AND session IS NOT NULL"
_WITH_OUTPUT = "kind = 'episode' AND source = 'tool' AND faded_at IS NULL"
_MAY_FADE = "kind = 'fact' AND state = 'live' AND pinned = 0 AND source <> 'application'"
_FADES_BY_DEFAULT = "importance < 0.8 AND category NOT IN ('identity', 'health')"
_FADED = "coalesce(faded_at, confirmed_at)"
_INDEXED_IMPORTANCE = 0.8


class _Condition(NamedTuple):
    sql: str
    params: tuple[object, ...]


class LogMarks(NamedTuple):
    """The last entry of each log that has been looked at."""

    injections: int = 0
    events: int = 0


def scopes_due(tx: Tx, policy: Policy, now: int) -> set[int]:
    conditions = _conditions(policy, now)
    return {
        scope for sql, params in conditions for scope in tx.column(f"SELECT scope FROM records WHERE {sql}", *params)
    }


def records_due(tx: Tx, scope_id: int, policy: Policy, now: int) -> list[RecordRow]:
    found = {
        row.seq: row for sql, params in _conditions(policy, now) for row in records.select(tx, scope_id, sql, *params)
    }
    return [found[seq] for seq in sorted(found)]


def scopes_with_long_logs(tx: Tx, keep: int, since: LogMarks) -> tuple[set[int], LogMarks]:
    """Those that have logged something after the marks and have too many entries, and the new marks."""
    found: set[int] = set()
    marks = []
    for table, mark in since._asdict().items():
        marks.append(tx.value(f"SELECT max(seq) FROM {table}") or 0)
        if marks[-1] == mark:
            continue
        active = f"SELECT scope FROM {table} WHERE seq > ?"
        sql = f"SELECT scope FROM {table} WHERE scope IN ({active}) GROUP BY scope HAVING count(*) > ?"
        found.update(tx.column(sql, mark, keep))
    return found, LogMarks(*marks)


def _conditions(policy: Policy, now: int) -> list[_Condition]:
    conditions = [_Condition("expires_at IS NOT NULL AND expires_at <= ?", (now,)), *_fading(policy, now)]
    if policy.tool_output_lifetime:
        conditions.append(_Condition(f"{_WITH_OUTPUT} AND at <= ?", (now - span(policy.tool_output_lifetime),)))
    for kind, lifetime, fate in (
        ("episode", policy.message_lifetime, policy.old_messages),
        ("summary", policy.summary_lifetime, policy.old_summaries),
    ):
        if lifetime:
            states = ["live"] if fate == "archive" else ["live", "archived", "superseded"]
            sql = f"{_SAID} AND kind = ? AND state IN ?? AND at <= ?"
            conditions.append(_Condition(sql, (kind, states, now - span(lifetime))))
    return conditions


def _fading(policy: Policy, now: int) -> list[_Condition]:
    """A policy that fades more than the default one does is served by a scan of the facts."""
    due = f"{_MAY_FADE} AND {_FADED} <= ?"
    conditions = []
    if own_decay := [category for category, decay in policy.decay_by_category.items() if decay]:
        conditions.append(_Condition(f"{due} AND category IN ??", (now - DAY, own_decay)))
    if policy.monthly_decay:
        indexed = f" AND {_FADES_BY_DEFAULT}" if policy.important_from <= _INDEXED_IMPORTANCE else ""
        sql = f"{due}{indexed} AND importance < ? AND NOT (category IN ??)"
        conditions.append(_Condition(sql, (now - DAY, policy.important_from, [*LASTING, *policy.decay_by_category])))
    return conditions
