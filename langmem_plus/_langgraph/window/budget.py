"""A limit on a request, in tokens, turns or a share of the model's context window."""

from typing import Any

from ..._core import checks
from ..._core.errors import InputError
from .tokens import Counter, count_tokens

_UNLIMITED = 2**40


class Budget:
    """A float `max_tokens` of at most 1 is a share of the context window."""

    def __init__(self, max_tokens: float | None, max_turns: int | None, counter: Counter | None) -> None:
        self._share: float | None = None
        self._tokens = _UNLIMITED
        if isinstance(max_tokens, float) and 0 < max_tokens <= 1:
            self._share = max_tokens
        elif max_tokens is not None:
            self._tokens = checks.count(max_tokens, "max_tokens", 1)
        self.turns = None if max_turns is None else checks.count(max_turns, "max_turns", 1)
        self.count = counter or count_tokens
        self.limits_tokens = max_tokens is not None
        self.is_set = self.limits_tokens or max_turns is not None

    def tokens(self, model: Any) -> int:
        """The limit on a request to this model."""
        if self._share is None:
            return self._tokens
        profile = getattr(model, "profile", None) or {}
        context_window = profile.get("max_input_tokens")
        if not context_window:
            raise InputError(
                f"max_tokens={self._share} is a share of the context window, but there is no model whose profile gives "
                "max_input_tokens. Pass a whole number of tokens, or such a model."
            )
        return int(self._share * context_window)
