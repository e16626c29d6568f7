"""Why something is held, what agents were given, and how good it was."""

from .._core import checks
from .._core import labels as names
from .._core.display import Listing
from .._core.flags import flag
from .._core.process import memory_pool
from .._core.records import (
    Event,
    Injection,
    Stats,
    Why,
)
from .base import ScopeBase, optional_session


class Auditing(ScopeBase):
    """Why something is held, what agents were given, and how good it was."""

    def events(self, *, limit: int | None = None, offset: int = 0) -> Listing[Event]:
        """The log of refused facts with their reasons, of merges, and of lifetimes applied. Oldest first.

        Args:
            limit: The most to return.
            offset: How many to skip first.
        """
        return Listing(self._use_cases.audit.events(self._labels, self._page(limit, offset)))

    def stats(self) -> Stats:
        """Counts, queued and failed jobs, model calls, and the quality report."""
        return self._use_cases.reports.stats(self._labels)

    def rate(self, injection: object, useful: bool, *, record: str | None = None) -> None:
        """Say whether an injection's hits helped, for the quality report of the scope that holds each.

        Args:
            injection: The injection, an answer that saw it, or the id of either.
            useful: Whether they helped.
            record: The id of one record in it, to rate that alone.
        """
        injection_id = names.name(getattr(injection, "id", injection), "The id")
        self._use_cases.reports.rate(self._labels, injection_id, record_id=record, useful=flag(useful, "useful"))

    def sample(self, size: int = 10) -> Listing[Why]:
        """Random facts that nobody has reviewed yet, with their quotes.

        Args:
            size: The most facts to return.
        """
        return Listing(map(self.why, self._use_cases.reports.sample(self._labels, checks.count(size, "size"))))

    def review(self, id: str, correct: bool) -> None:
        """Mark a fact right or wrong, for the quality report. It changes nothing else.

        Args:
            id: The fact's id.
            correct: Whether it is right.
        """
        self._use_cases.reports.review(self._labels, id, flag(correct, "correct"))

    def why(self, id: str) -> Why:
        """A record with its evidence: quotes, messages, sessions and extractor.

        Args:
            id: The record's id.
        """
        return self._use_cases.audit.why(self._labels, id)

    def injections(self, session: object = None, *, limit: int | None = None, offset: int = 0) -> Listing[Injection]:
        """The log of what agents were given, oldest first, with what was kept and what was dropped.

        Args:
            session: Only this session's.
            limit: The most to return.
            offset: How many to skip first.
        """
        page = self._page(limit, offset)
        return Listing(self._use_cases.injection_log.listed(self._labels, optional_session(session), page))

    def replay(self, answer: object) -> Injection:
        """The injection that a past answer saw. Its `text` is the exact block.

        Args:
            answer: The answer, the user's message or the injection, or the id of any of them.
        """
        # A run can end on a tool's result.
        key = getattr(answer, "tool_call_id", None) or getattr(answer, "id", answer)
        return self._use_cases.injection_log.replay(self._labels, names.name(key, "The id"))

    awhy = memory_pool.twin(why)
    aevents = memory_pool.twin(events)
    astats = memory_pool.twin(stats)
    arate = memory_pool.twin(rate)
    asample = memory_pool.twin(sample)
    areview = memory_pool.twin(review)
    ainjections = memory_pool.twin(injections)
    areplay = memory_pool.twin(replay)
