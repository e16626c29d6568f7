"""Which records have outlived a lifetime. Each condition has an index that holds little else, so that none scans."""

from datetime import timedelta
from enum import Enum, auto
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


class Due(Enum):
    """What of a record has grown old."""

    EXPIRED = auto()
    MESSAGE = auto()
    TOOL_OUTPUT = auto()
    SUMMARY = auto()
    FACT = auto()


class _Condition(NamedTuple):
    sql: str
    params: tuple[object, ...]


class LogMarks(NamedTuple):
    """The last entry of each log that has been looked at."""

    injections: int = 0
    events: int = 0


def scopes_due(tx: Tx, policy: Policy, now: int) -> set[int]:
    found: set[int] = set()
    for conditions in _conditions(policy, now).values():
        for sql, params in conditions:
            found.update(tx.column(f"SELECT scope FROM records WHERE {sql}", *params))
    return found


def records_due(tx: Tx, scope_id: int, due: Due, policy: Policy, now: int) -> list[RecordRow]:
    rows = []
    for sql, params in _conditions(policy, now)[due]:
        rows += records.select(tx, scope_id, sql, *params)
    return sorted(rows, key=lambda row: row.seq)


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


def _conditions(policy: Policy, now: int) -> dict[Due, list[_Condition]]:
    def older_than(lifetime: timedelta | None, sql: str, *params: object) -> list[_Condition]:
        return [_Condition(f"{sql} AND at <= ?", (*params, now - span(lifetime)))] if lifetime else []

    said = f"{_SAID} AND kind = ? AND state IN ??"
    minor = f"{said} AND importance < ?"
    message_states, summary_states = _states_before(policy.old_messages), _states_before(policy.old_summaries)
    return {
        Due.EXPIRED: [_Condition("expires_at IS NOT NULL AND expires_at <= ?", (now,))],
        Due.MESSAGE: older_than(policy.message_lifetime, said, "episode", message_states),
        Due.TOOL_OUTPUT: older_than(policy.tool_output_lifetime, _WITH_OUTPUT),
        Due.SUMMARY: older_than(policy.summary_lifetime, minor, "summary", summary_states, policy.important_from),
        Due.FACT: _fading(policy, now),
    }


def _states_before(fate: str) -> list[str]:
    return ["live", "archived", "superseded"] if fate == "delete" else ["live"]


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
