"""Choosing what stays in a request. Nothing here does I/O."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from ..._core.blocks import ORIGIN, SUMMARY, block
from ..._core.errors import BudgetError
from ..._core.text import CHARS_PER_TOKEN, clip
from ..turns import is_user_message, last_user_index
from .budget import Budget

_LOW_WATER = 0.6  # An eviction goes down to this share of the budget, so that the next one is many turns away.
_SUMMARY_TOKENS = 600
_SUMMARY_SHARE = 0.2

Summarise = Callable[[str, Sequence[BaseMessage], int], str]


class Fitted(NamedTuple):
    """`cut` is the index of the first message after all that were evicted, or 0.

    `shown` is as much of the summary as this request has room for.
    """

    messages: list[BaseMessage]
    summary: str
    shown: str
    cut: int


def summary_block(summary: str) -> str:
    return block(SUMMARY, summary.splitlines())


def after_cut(messages: Sequence[BaseMessage], cut: int) -> list[BaseMessage]:
    """The messages from `cut` on, with the system messages and the user's current one, which always stay."""
    question = last_user_index(messages)
    return [m for index, m in enumerate(messages[:cut]) if m.type == "system" or index == question] + [*messages[cut:]]


class Window:
    """A thread's messages against a budget, of which `fixed` tokens go to the system prompt and the tools."""

    def __init__(self, messages: Sequence[BaseMessage], budget: Budget, limit: int, fixed: int) -> None:
        self._messages, self._budget, self._count = messages, budget, budget.count
        self._question = last_user_index(messages)
        # The last place to cut: before the latest message that is not a tool's, so that results stay with their call.
        self._last = max((i for i, m in enumerate(messages) if m.type not in ("tool", "system")), default=0)
        self._smallest = self._count(_shortened(after_cut(messages, self._last), 0))
        self.room = limit - fixed
        self.spare = self.room - self._smallest
        self.recall_share = self.room // 4
        if self.spare < 0:
            needed = fixed + self._smallest
            raise BudgetError(
                f"The smallest valid request (system prompt, tools, the user's message and the latest tool calls) "
                f"takes {needed} tokens, and the budget is {limit}. Raise max_tokens to at least {needed}.",
                needed,
            )

    def size(self, *blocks: str) -> int:
        return self._count([HumanMessage(text) for text in blocks if text]) if any(blocks) else 0

    def fit(self, summary: str, recalled: int, summarise: Summarise) -> Fitted:
        """`recalled` tokens, at most `spare`, are already spoken for."""
        messages, room = self._messages, self.room - recalled
        starts = [index for index, message in enumerate(messages) if is_user_message(message)]
        too_many = self._budget.turns is not None and len(starts) > self._budget.turns
        if not too_many and self._count(messages) + self.size(summary_block(summary)) <= room:
            return Fitted(list(messages), summary, summary, 0)
        allowance = min(_SUMMARY_TOKENS, int(self.room * _SUMMARY_SHARE))
        cut = self._cut(starts, int((room - allowance) * _LOW_WATER))
        if evicted := [m for index, m in enumerate(messages[:cut]) if m.type != "system" and index != self._question]:
            if self._question is not None and self._question < cut:  # It stays, but says what the calls were for.
                evicted = [message for message in messages[:cut] if message.type != "system"]
            summary = summarise(summary, evicted, max(allowance - 25, 25) * CHARS_PER_TOKEN)
        else:
            cut = 0
        kept = after_cut(messages, cut)
        shown = self._clipped(summary, room - self._count(_shortened(kept, 0)))
        room -= self.size(summary_block(shown))
        if self._count(kept) > room:
            longest = max(len(message.text) for message in kept)
            kept = _shortened(kept, _largest(longest, lambda chars: self._count(_shortened(kept, chars)) <= room))
        return Fitted(kept, summary, shown, cut)

    def _cut(self, starts: list[int], target: int) -> int:
        """The earliest place from which the rest is within the target: a user's turn, or a step of the current one."""
        if turns := self._budget.turns:
            starts = starts[-max(round(turns * _LOW_WATER), 1) :] if len(starts) > turns else starts
        first_step = 0 if self._question is None else self._question + 1
        steps = (i for i in range(first_step, self._last + 1) if self._messages[i].type not in ("tool", "system"))
        places = sorted({*starts, *steps, self._last}, reverse=True)
        fits = _largest(len(places) - 1, lambda n: self._count(after_cut(self._messages, places[n])) <= target)
        return places[fits]

    def _clipped(self, summary: str, room: int) -> str:
        chars = _largest(len(summary), lambda chars: self.size(summary_block(clip(summary, chars))) <= room)
        return clip(summary, chars) if chars > min(20, len(summary) - 1) else ""


def _largest(high: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to `high` that fits, or 0."""
    low = 0
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(middle) else (low, middle - 1)
    return low


def _shortened(messages: Sequence[BaseMessage], chars: int) -> list[BaseMessage]:
    return [_shorten(message, chars) if message.type == "tool" else message for message in messages]


def _shorten(result: BaseMessage, chars: int) -> BaseMessage:
    text = str(result.text)
    mark = f"\n[… shortened from {len(text)} characters]\n"
    only_text = isinstance(result.content, str) or all(
        isinstance(each, str) or each.get("type") == "text" for each in result.content
    )
    if only_text and len(text) <= chars + len(mark):
        return result
    if len(text) <= chars:
        content = f"{text}\n[… attachments left out]".strip()
    else:
        content = (text[: chars - chars // 4] + mark + text[len(text) - chars // 4 :]).strip()
    return result.model_copy(update={"content": content, "additional_kwargs": {ORIGIN: "shortened"}})
