"""Counting a request's tokens without a tokenizer."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..._core.text import tokens

Counter = Callable[[Sequence[BaseMessage]], int]
_IMAGES = ("image", "image_url", "input_image")
_FILES = ("file", "input_file", "document", "audio", "input_audio", "video", "media")


def count_tokens(messages: Sequence[BaseMessage]) -> int:
    """LangChain's estimate, but with files and images priced as providers do, and not as base64 text."""
    total = 0
    for message in messages:
        if isinstance(message.content, list):
            media = [block for block in message.content if _kind(block) in _IMAGES + _FILES]
            rest = [block for block in message.content if _kind(block) not in _IMAGES + _FILES]
            total += sum(map(_media_tokens, media))
            if isinstance(message, AIMessage) and not any("call" in _kind(b) or "tool" in _kind(b) for b in rest):
                total += tokens(repr(message.tool_calls)) if message.tool_calls else 0
            message = message.model_copy(update={"content": rest})
        total += count_tokens_approximately([message])
    return total


def as_message(tools: Sequence[Any]) -> list[BaseMessage]:
    """Tool schemas in a form that any counter of messages can count."""
    schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]
    return [SystemMessage(json.dumps(schemas, default=str))] if schemas else []


def _kind(block: object) -> str:
    return str(block.get("type", "")) if isinstance(block, dict) else ""


def _media_tokens(block: Any) -> int:
    written = repr(block)
    inline = any(key in written[:300] for key in ("base64", "'data'", "'file_data'"))
    size = len(written) * 3 // 4
    if block["type"] in _IMAGES:  # Providers scale images down, so the price has a ceiling.
        return 85 if "'low'" in written[-100:] else min(max(size // 200, 85), 1600) if inline else 765
    if "text/" in written[:200] + written[-200:]:
        return size // 3
    return max(size // 32, 85) if inline else 1500  # A page of PDF is about 50 kB and 1,500 tokens.
