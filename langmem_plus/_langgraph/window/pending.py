"""Work on a request that may have to wait for a running summary. An async caller holds no thread while it waits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..._core.process import memory_pool
from ..._loop.conversation import Conversation
from ..._loop.running_summary import RunningSummaries
from .fit import Plan

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Pending(Generic[T]):
    summaries: RunningSummaries
    conversation: Conversation | None
    plan: Plan
    finish: Callable[[str], T]  # Does the rest of the work, given the summary.


def once_summarised(
    summaries: RunningSummaries, conversation: Conversation | None, plan: Plan, finish: Callable[[str], T]
) -> T | Pending[T]:
    """Finishes at once if the plan evicts nothing."""
    if not plan.evicted:
        return finish(plan.summary)
    return Pending(summaries=summaries, conversation=conversation, plan=plan, finish=finish)


def complete(work: T | Pending[T]) -> T:
    if not isinstance(work, Pending):
        return work
    plan = work.plan
    return work.finish(work.summaries.summarise(work.conversation, plan.summary, plan.evicted, plan.summary_chars))


async def acomplete(work: T | Pending[T]) -> T:
    if not isinstance(work, Pending):
        return work
    plan = work.plan
    summary = await work.summaries.asummarise(work.conversation, plan.summary, plan.evicted, plan.summary_chars)
    return await memory_pool.run(work.finish, summary)
