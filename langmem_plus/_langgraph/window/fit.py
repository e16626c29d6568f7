"""Choosing what stays in a request. Nothing here does I/O."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from ..._core.errors import BudgetError
from ..._core.text import chars_for, clip
from ..._loop.conversation import after_cut, is_user_message, last_user_index
from ..request import summary_block, with_opening
from .budget import Budget
from .shorten import longest_part, shortened

_LOW_WATER = 0.6  # An eviction goes down to this share of the budget, so that the next one is many turns away.
_RECALL_SHARE = 0.25
_SUMMARY_SHARE = 0.2
_MAX_SUMMARY_TOKENS = 600
_MIN_SUMMARY_TOKENS = 25
_SUMMARY_FRAME_TOKENS = 25  # the block's tags, and the message around it
_USELESS_SUMMARY_CHARS = 20  # A summary that has to be cut to this is left out.


class Plan(NamedTuple):
    """How a request is to be made to fit. What it evicts has yet to be summarised."""

    summary: str  # The one so far.
    room: int  # The tokens that the messages and the summary can take.
    fits_as_it_is: bool = False
    cut: int = 0
    evicted: Sequence[BaseMessage] = ()
    summary_chars: int = 0  # The most that the new summary should have.


class Fitted(NamedTuple):
    messages: list[BaseMessage]
    summary: str
    shown_summary: str  # As much of the summary as this request has room for.
    cut: int  # The index of the first message after all that were evicted, or 0.


class RequestFitter:
    """Fits a thread's messages into `limit` tokens, of which `fixed` go to the system prompt and the tools."""

    def __init__(self, messages: Sequence[BaseMessage], budget: Budget, *, limit: int, fixed: int) -> None:
        self.messages = messages
        self.limits_tokens = budget.limits_tokens
        self._max_turns = budget.turns
        self._budget = budget
        self._question = last_user_index(messages)
        self._turn_starts = [index for index, message in enumerate(messages) if is_user_message(message)]
        # A cut never comes before a tool's result, so that results stay with their call.
        self._steps = [index for index, message in enumerate(messages) if message.type not in ("tool", "system")]
        self._last_step = max(self._steps, default=0)
        self._room = limit - fixed
        smallest = self._count(shortened(after_cut(messages, self._last_step), chars=0))
        self.spare = self._room - smallest  # The most that memory's blocks can take.
        self.recall_share = int(self._room * _RECALL_SHARE)  # The most that recalled text should take.
        if self.spare < 0:
            needed = fixed + smallest
            raise BudgetError(
                f"The smallest valid request (system prompt, tools, the user's message and the latest tool calls) "
                f"takes {needed} tokens, and the budget is {limit}. Raise max_tokens to at least {needed}.",
                needed,
            )

    def size(self, *blocks: str) -> int:
        """The tokens that these blocks would take in the request."""
        messages = [HumanMessage(text) for text in blocks if text]
        return self._count(messages) if messages else 0

    def fits(self, summary: str, recalled_tokens: int) -> bool:
        """Whether the request can be sent as it is."""
        if self._has_too_many_turns():
            return False
        return self._count(self.messages) + self._summary_size(summary) + recalled_tokens <= self._room

    def plan(self, summary: str, recalled_tokens: int, *, make_room: bool = False) -> Plan:
        """Choose the old messages to evict.

        `make_room` evicts even from a request that fits. It is for one whose start changes anyway.
        """
        room = self._room - recalled_tokens
        if not make_room and self.fits(summary, recalled_tokens):
            return Plan(summary, room, fits_as_it_is=True)

        summary_tokens = min(_MAX_SUMMARY_TOKENS, int(self._room * _SUMMARY_SHARE))
        cut = self._choose_cut(target=int((room - summary_tokens) * _LOW_WATER))
        evicted = self._to_summarise(cut)
        if not evicted:
            return Plan(summary, room)
        text_tokens = max(summary_tokens - _SUMMARY_FRAME_TOKENS, _MIN_SUMMARY_TOKENS)
        sample = "\n".join([summary, *(message.text for message in evicted)])
        return Plan(summary, room, cut=cut, evicted=evicted, summary_chars=chars_for(text_tokens, sample))

    def fit(self, plan: Plan, summary: str) -> Fitted:
        """Evict as planned, into this summary. If that is not enough, cut the summary and then the tools' results."""
        if plan.fits_as_it_is:
            return Fitted(messages=list(self.messages), summary=summary, shown_summary=summary, cut=0)
        room, cut = plan.room, plan.cut
        kept = after_cut(self.messages, cut)
        shown = self._clip_summary(summary, room - self._count(shortened(kept, chars=0)))
        kept = self._shorten_results(kept, room - self._summary_size(shown))
        return Fitted(messages=kept, summary=summary, shown_summary=shown, cut=cut)

    def _count(self, messages: Sequence[BaseMessage]) -> int:
        return self._budget.count(with_opening(messages))

    def _has_too_many_turns(self) -> bool:
        return self._max_turns is not None and len(self._turn_starts) > self._max_turns

    def _summary_size(self, summary: str) -> int:
        return self.size(summary_block(summary))

    def _choose_cut(self, target: int) -> int:
        """The earliest place from which the rest is within the target: a user's turn, or a step of the current one."""
        turn_starts = self._turn_starts
        if self._max_turns and self._has_too_many_turns():
            turns_kept = max(round(self._max_turns * _LOW_WATER), 1)
            turn_starts = turn_starts[-turns_kept:]
        first_step = 0 if self._question is None else self._question + 1
        current_steps = [index for index in self._steps if index >= first_step]
        latest_first = sorted({*turn_starts, *current_steps, self._last_step}, reverse=True)

        def fits(place: int) -> bool:
            return self._count(after_cut(self.messages, latest_first[place])) <= target

        return latest_first[_largest(len(latest_first) - 1, fits)]

    def _to_summarise(self, cut: int) -> list[BaseMessage]:
        """The messages before the cut, or none if all of them stay anyway.

        The user's current message stays, but is summarised with the others: it says what the tool calls were for.
        """
        before = [index for index in range(cut) if self.messages[index].type != "system"]
        if before == [self._question]:
            return []
        return [self.messages[index] for index in before]

    def _clip_summary(self, summary: str, room: int) -> str:
        chars = _largest(len(summary), lambda chars: self._summary_size(clip(summary, chars)) <= room)
        if chars < len(summary) and chars <= _USELESS_SUMMARY_CHARS:
            return ""
        return clip(summary, chars)

    def _shorten_results(self, messages: list[BaseMessage], room: int) -> list[BaseMessage]:
        if self._count(messages) <= room:
            return messages
        chars = _largest(longest_part(messages), lambda chars: self._count(shortened(messages, chars)) <= room)
        return shortened(messages, chars)


def _largest(high: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to `high` that fits, or 0."""
    low = 0
    while low < high:
        middle = (low + high + 1) // 2
        if fits(middle):
            low = middle
        else:
            high = middle - 1
    return low
