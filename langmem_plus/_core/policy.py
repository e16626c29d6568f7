"""Every threshold, weight, lifetime and limit."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

Sensitive = Literal["secrets", "email", "phone"]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]

_LONGEST = timedelta(days=200 * 365)


def _capped(duration: timedelta) -> timedelta:
    """`timedelta.max` is a natural way to say "never", but it overflows a database's integers and a thread's wait."""
    return min(duration, _LONGEST)


if TYPE_CHECKING:
    _Held = TypeVar("_Held")
    _Given = TypeVar("_Given")

    class _Converted(Generic[_Held, _Given]):
        """To a type checker, a field that takes more than it holds. Pydantic does the converting."""

        def __get__(self, owner: object, kind: object) -> _Held: ...
        def __set__(self, owner: object, value: _Held | _Given) -> None: ...

    Wait = _Converted[timedelta, float]
    Span = Wait
    Lifetime = _Converted[timedelta | None, float]
    Names = _Converted[tuple[str, ...], list[str]]
    Redacted = _Converted[tuple[Sensitive, ...], list[Sensitive]]
else:
    Wait = Annotated[timedelta, Field(ge=timedelta(0)), AfterValidator(_capped)]
    Span = Annotated[timedelta, Field(gt=timedelta(0)), AfterValidator(_capped)]
    Lifetime = Span | None
    Names = tuple[str, ...]
    Redacted = tuple[Sensitive, ...]


def _default(value: object) -> Any:
    """The default of a field that a type checker sees as `_Converted`."""
    return value


class Policy(BaseModel):
    """How a memory behaves. docs/policy.md explains each field. A duration is a `timedelta` or seconds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # Capture
    redact: Redacted = _default(("secrets",))
    redact_patterns: Names = _default(())
    max_message_chars: Positive = 2_000_000
    max_query_chars: Positive = 100_000
    max_nesting: Annotated[int, Field(gt=0, le=200)] = 64

    # Consolidation
    idle_after: Wait = _default(timedelta(minutes=5))
    correction_wait: Wait = _default(timedelta(seconds=2))
    min_confidence: Share = 0.7
    confirmation_gain: Share = 0.1
    conflict_margin: Share = 0.2
    conflict_confidence: Share = 0.5
    order_tolerance: Wait = _default(timedelta(hours=1))
    trusted_tools: Names = _default(())

    # Actions
    lessons: Literal["review", "auto", "off"] = "review"
    tool_succeeded: Annotated[SkipJsonSchema[Callable[[Any], bool | None] | None], Field(exclude=True)] = None

    # Models and jobs
    chunk_chars: Annotated[int, Field(ge=500)] = 16_000
    max_calls_per_job: Count = 8
    max_calls_per_day: Count | None = None
    model_timeout: Span = _default(timedelta(minutes=2))
    embedder_timeout: Span = _default(timedelta(seconds=10))
    max_attempts: Positive = 5
    retry_delay: Wait = _default(timedelta(seconds=5))
    max_retry_delay: Wait = _default(timedelta(minutes=5))
    concurrent_jobs: Positive = 4

    # Tracing
    trace_text: bool = False

    # Ranking
    relevance_weight: Share = 0.95
    recency_weight: Share = 0.02
    importance_weight: Share = 0.03
    episode_half_life: Span = _default(timedelta(days=30))
    fact_half_life: Span = _default(timedelta(days=365))
    rerank_depth: Positive = 40
    rerank_weight: Share = 0.3
    exact_search_limit: Count = 50_000
    cache_bytes: Count = 256 * 2**20
    checkpoint_cache_bytes: Count = 64 * 2**20

    # Injection
    recall: Literal["message", "session"] = "message"
    gate: Annotated[float, Field(ge=0)] = 0.45
    max_hits: Count = 50
    max_excerpts: Count = 50
    max_brief_facts: Count = 12
    max_context_tokens: Count = 1000
    max_carried_tokens: Count = 16_000
    max_log_entries: Positive = 1000

    # Lifetimes
    tool_output_lifetime: Lifetime = _default(timedelta(days=7))
    message_lifetime: Lifetime = _default(timedelta(days=30))
    summary_lifetime: Lifetime = _default(timedelta(days=90))
    old_messages: Literal["archive", "delete"] = "archive"
    old_summaries: Literal["archive", "delete"] = "archive"
    dormant_facts: Literal["archive", "delete"] = "archive"
    monthly_decay: Share = 0.1
    decay_by_category: Mapping[str, Share] = {}
    dormant_below: Share = 0.3
    important_from: Share = 0.8
    stale_after: Span = _default(timedelta(days=90))
    confirm_after: Span = _default(timedelta(days=365))
    checkpoint_lifetime: Lifetime = _default(None)
    max_checkpoints: Positive | None = None
    purge_delay: Wait = _default(timedelta(minutes=1))
    max_purge_delay: Wait = _default(timedelta(hours=2))
    maintain_every: Lifetime = _default(timedelta(hours=1))

    def __hash__(self) -> int:
        return hash(tuple(frozenset(value.items()) if isinstance(value, dict) else value for _, value in self))

    @field_validator("redact_patterns")
    @classmethod
    def _compile(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        return patterns

    @classmethod
    def forgetful(cls, **changes: Any) -> Self:
        """The austere preset: no excerpts, one look-up a session, and lifetimes that delete.

        Args:
            changes: Further fields to set.
        """
        preset = {
            "max_excerpts": 0,
            "recall": "session",
            "old_messages": "delete",
            "old_summaries": "delete",
            "dormant_facts": "delete",
        }
        return cls.model_validate(preset | changes)

    @classmethod
    def classic(cls, **changes: Any) -> Self:
        """The customary blend of 0.6 relevance, 0.25 recency and 0.15 importance.

        Args:
            changes: Further fields to set.
        """
        weights = {"relevance_weight": 0.6, "recency_weight": 0.25, "importance_weight": 0.15}
        return cls.model_validate(weights | changes)
