"""Counting a request's tokens without a tokenizer."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..._core.text import CHARS_PER_TOKEN, extra_width, tokens

Counter = Callable[[Sequence[BaseMessage]], int]
_IMAGES = ("image", "image_url", "input_image")
_FILES = ("file", "input_file", "document", "audio", "input_audio", "video", "media")
_MEDIA = _IMAGES + _FILES

_SMALLEST_MEDIA_TOKENS = 85  # also the price of an image at low detail
_LARGEST_IMAGE_TOKENS = 1600  # Providers scale images down, so the price has a ceiling.
_LINKED_IMAGE_TOKENS = 765
_LINKED_FILE_TOKENS = 1500
_IMAGE_BYTES_PER_TOKEN = 200
_TEXT_BYTES_PER_TOKEN = 3
_FILE_BYTES_PER_TOKEN = 32  # A page of PDF is about 50 kB and 1,500 tokens.


def count_tokens(messages: Sequence[BaseMessage]) -> int:
    """LangChain's estimate, but with each script, and files and images, priced as providers do."""
    return sum(map(_message_tokens, messages))


def schemas_as_messages(tools: Sequence[Any]) -> list[BaseMessage]:
    """Tool schemas in a form that any counter of messages can count."""
    schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]
    return [SystemMessage(json.dumps(schemas, ensure_ascii=False, default=str))] if schemas else []


def is_image(block: object) -> bool:
    return _kind(block) in _IMAGES


def _message_tokens(message: BaseMessage) -> int:
    if isinstance(message.content, str):
        return _text_tokens(message)
    media = [block for block in message.content if _kind(block) in _MEDIA]
    rest = [block for block in message.content if _kind(block) not in _MEDIA]
    without_media = message.model_copy(update={"content": rest})
    return _text_tokens(without_media) + sum(map(_media_tokens, media)) + _uncounted_calls(message)


def _text_tokens(message: BaseMessage) -> int:
    """LangChain takes every character to cost what an ASCII one does, so the difference is added."""
    if isinstance(message.content, str):
        calls = message.tool_calls if isinstance(message, AIMessage) else []
        counted: Sequence[object] = [message.content, *calls]
    else:
        counted = message.content
    extra = sum(extra_width(str(part)) for part in counted)
    return count_tokens_approximately([message]) + math.ceil(extra / CHARS_PER_TOKEN)


def _uncounted_calls(message: BaseMessage) -> int:
    """LangChain takes a list of blocks to hold the message's tool calls, but not every provider puts them there."""
    if not isinstance(message, AIMessage) or not message.tool_calls:
        return 0
    if any("call" in kind or "tool" in kind for kind in map(_kind, message.content)):
        return 0
    return tokens(repr(message.tool_calls))


def _kind(block: object) -> str:
    return str(block.get("type", "")) if isinstance(block, dict) else ""


def _media_tokens(block: Any) -> int:
    # Providers lay a block out in many ways. Its settings are near the ends of its text, with the data in between.
    written = repr(block)
    is_inline = any(key in written[:300] for key in ("base64", "'data'", "'file_data'"))
    size = len(written) * 3 // 4  # Base64 writes three bytes as four characters.
    if is_image(block):
        return _image_tokens(size, is_inline=is_inline, is_low_detail="'low'" in written[-100:])
    if "text/" in written[:200] + written[-200:]:
        return size // _TEXT_BYTES_PER_TOKEN
    if not is_inline:
        return _LINKED_FILE_TOKENS
    return max(size // _FILE_BYTES_PER_TOKEN, _SMALLEST_MEDIA_TOKENS)


def _image_tokens(size: int, *, is_inline: bool, is_low_detail: bool) -> int:
    if is_low_detail:
        return _SMALLEST_MEDIA_TOKENS
    if not is_inline:
        return _LINKED_IMAGE_TOKENS
    return min(max(size // _IMAGE_BYTES_PER_TOKEN, _SMALLEST_MEDIA_TOKENS), _LARGEST_IMAGE_TOKENS)
