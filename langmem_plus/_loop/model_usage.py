"""Counting a scope's calls to chat models."""

from .._core.times import DAY, real_now
from .._db import jobs
from .._db.base import Database, Tx
from .._models.chat import Usage


def count_usage(db: Database, scope_id: int, usage: Usage) -> None:
    if not usage.calls:
        return
    used = jobs.UsageTotals(calls=usage.calls, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
    with db.write() as tx:
        jobs.count_usage(tx, scope_id, _today(), used)


def calls_today(tx: Tx, scope_id: int) -> int:
    return jobs.usage(tx, scope_id, since_day=_today()).calls


def _today() -> int:
    """By the real clock, not the application's: the cap is on what is paid for."""
    return real_now() // DAY
