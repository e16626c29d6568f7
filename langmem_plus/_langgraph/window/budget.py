"""A limit on a request, in tokens, turns or a share of the model's context window."""

from typing import Any

from ..._core import checks
from ..._core.errors import InputError
from .tokens import Counter, count_tokens


class Budget:
    def __init__(self, max_tokens: float | None, max_turns: int | None, counter: Counter | None) -> None:
        is_share = isinstance(max_tokens, float) and 0 < max_tokens <= 1
        self.share = max_tokens if is_share else None
        self._tokens = None if is_share or max_tokens is None else checks.count(max_tokens, "max_tokens", 1)
        self.turns = None if max_turns is None else checks.count(max_turns, "max_turns", 1)
        self.count = counter or count_tokens
        self.is_set = max_tokens is not None or max_turns is not None

    def tokens(self, model: Any) -> int:
        if self.share is None:
            return self._tokens or 2**40
        window = (getattr(model, "profile", None) or {}).get("max_input_tokens")
        if not window:
            raise InputError(
                f"max_tokens={self.share} is a share of the context window, but there is no model whose profile gives "
                "max_input_tokens. Pass a whole number of tokens, or such a model."
            )
        return int(self.share * window)
