"""Stand-ins for testing an agent with memory: no network, no key, no waiting."""

import threading
import zlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from ._core.errors import InputError
from ._core.terms import terms

__all__ = ["Clock", "HashEmbeddings", "ScriptedModel"]

Reply = str | AIMessage | Exception | Callable[[list[BaseMessage]], str | AIMessage]
_script_lock = threading.Lock()  # The worker and a test may call one model at once.


class ScriptedModel(BaseChatModel):
    """A chat model that gives its replies in order, repeats the last, and keeps every request in `requests`.

    Args:
        replies: One reply or a list. Each is text, an `AIMessage`, an exception to raise, or a function of the
            request's messages.
        options: Fields of LangChain's `BaseChatModel`.
    """

    replies: list[Any]
    requests: list[list[BaseMessage]] = Field(default_factory=list)

    def __init__(self, replies: Reply | Sequence[Reply] = "OK.", **options: Any) -> None:
        listed = list(replies) if isinstance(replies, list | tuple) else [replies]
        if not listed or not all(map(_is_reply, listed)):
            raise InputError(
                "ScriptedModel needs one reply or more, each of them text, an AIMessage, an exception or a function. "
                "For structured output, pass json.dumps(...)."
            )
        super().__init__(**{"replies": listed, **options})

    @property
    def last_prompt(self) -> str:
        """The text of the latest request, for asserting on what the model was told."""
        return "\n".join(message.text for message in self.requests[-1])

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: object, **options: Any) -> "ScriptedModel":
        """Return the same model. To have it call a tool, script an `AIMessage` with `tool_calls`.

        Args:
            tools: Ignored.
            options: Ignored.
        """
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        with _script_lock:
            reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
            self.requests.append(list(messages))
        if callable(reply):
            reply = reply(messages)
        if isinstance(reply, Exception):
            raise reply
        # A copy, since LangChain gives the message an id, and the reply may be given again.
        message = AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)
        return ChatResult(generations=[ChatGeneration(message=message)])


def _is_reply(reply: object) -> bool:
    return isinstance(reply, str | BaseMessage | Exception) or callable(reply)


class HashEmbeddings(Embeddings):
    """An instant, repeatable embedder. Texts are close when they share words; it knows nothing of meaning.

    Args:
        size: The length of its vectors.
    """

    def __init__(self, size: int = 256) -> None:
        self.size = size

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """A vector for each text.

        Args:
            texts: The texts to embed.
        """
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        """A vector of length 1, from the sum of a fixed random vector for each word.

        Args:
            text: The text to embed.
        """
        vector = np.zeros(self.size)
        for term in terms(text) or [text]:
            seed = zlib.crc32(term.encode(errors="replace"))
            vector += np.random.default_rng(seed).standard_normal(self.size)
        return list(map(float, vector / np.linalg.norm(vector)))


class Clock:
    """A clock for `Memory(clock=...)` that stands still until it is moved.

    Args:
        start: Its first time, as an aware datetime.
    """

    def __init__(self, start: datetime = datetime(2025, 1, 1, 12, tzinfo=UTC)) -> None:
        self.now = start

    def __call__(self) -> datetime:
        return self.now

    def advance(self, **duration: float) -> None:
        """Move the clock on.

        Args:
            duration: `timedelta`'s keywords, as in `clock.advance(days=31)`.
        """
        self.now += timedelta(**duration)
