"""Counting a scope's calls to chat models."""

from .._core.times import DAY, real_now
from .._db import jobs
from .._db.base import Database
from .._models.chat import Usage


def count_usage(db: Database, scope_id: int, usage: Usage) -> None:
    if usage.calls:
        with db.write() as tx:
            jobs.count_usage(tx, scope_id, real_now() // DAY, usage.calls, usage.input_tokens, usage.output_tokens)
