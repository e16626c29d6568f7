"""Shortening the results and arguments of tool calls, for a request that eviction alone can't fit."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..._core.blocks import ORIGIN
from .tokens import is_image

Arguments = dict[str, Any]

_TAIL_SHARE = 0.25  # of a shortened text is taken from its end
_SMALL_ARGUMENT_CHARS = 200  # Paths, ids and queries stay whole: they say what the call was for.
_MANY_ARGUMENTS = 32  # More than this are data, such as a table's rows, and are shortened as one.
_ARGUMENT_FIELDS = ("args", "arguments", "input", "partial_json")  # where providers repeat a call's arguments


def shortened(messages: Sequence[BaseMessage], chars: int) -> list[BaseMessage]:
    """The messages, with about `chars` characters of each tool result and of each large argument of a finished call.

    A message that changes is a copy. Results keep their images unless `chars` is 0.
    """
    finished = _finished_calls(messages)
    result: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            result.append(_shorten_result(message, chars))
        elif isinstance(message, AIMessage):
            result.append(_shorten_calls(message, finished, chars))
        else:
            result.append(message)
    return result


def longest_part(messages: Sequence[BaseMessage]) -> int:
    """A value of `chars` at which `shortened` cuts no text and keeps every image."""
    lengths = [1]
    for message in messages:
        if isinstance(message, ToolMessage):
            lengths.append(len(message.text))
        elif isinstance(message, AIMessage):
            lengths.extend(len(_as_text(call["args"])) for call in message.tool_calls)
    return max(lengths)


def _finished_calls(messages: Sequence[BaseMessage]) -> set[str]:
    return {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}


def _cut(text: str, chars: int) -> str:
    """The text's start and end around a mark, or all of it if that is no longer."""
    mark = f"\n[… shortened from {len(text)} characters]\n"
    if len(text) <= chars + len(mark):
        return text
    tail = int(chars * _TAIL_SHARE)
    return (text[: chars - tail] + mark + text[len(text) - tail :]).strip()


def _shorten_result(result: ToolMessage, chars: int) -> ToolMessage:
    blocks = [] if isinstance(result.content, str) else result.content
    attachments = [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
    images = [block for block in attachments if is_image(block)] if chars > 0 else []
    text = _cut(str(result.text), chars)
    if len(images) < len(attachments):
        text = f"{text}\n[… attachments left out]".strip()
    if text == result.text:
        return result

    content = [{"type": "text", "text": text}, *images] if images else text
    marked = {**result.additional_kwargs, ORIGIN: "shortened"}
    return result.model_copy(update={"content": content, "additional_kwargs": marked})


def _shorten_calls(message: AIMessage, finished: set[str], chars: int) -> AIMessage:
    calls = []
    changed: dict[str, Arguments] = {}
    for call in message.tool_calls:
        call_id = call["id"] or ""
        arguments = _shorten_arguments(call["args"], chars) if call_id in finished else call["args"]
        calls.append({**call, "args": arguments})
        if arguments != call["args"]:
            changed[call_id] = arguments
    if not changed:
        return message

    extras = _rewrite(message.additional_kwargs, changed)
    if extras.get("function_call"):
        # This older form has no id. Gemini's client repeats the last call in it.
        extras["function_call"] = _rewrite(extras["function_call"], changed, changed.get(call_id))
    content = _rewrite(message.content, changed)
    return message.model_copy(update={"tool_calls": calls, "content": content, "additional_kwargs": extras})


def _shorten_arguments(arguments: Arguments, chars: int) -> Arguments:
    if len(arguments) <= _MANY_ARGUMENTS:
        return {name: _shorten_value(value, chars) for name, value in arguments.items()}
    as_one = _shorten_value(arguments, chars)
    return {"arguments": as_one} if isinstance(as_one, str) else arguments


def _shorten_value(value: object, chars: int) -> object:
    """A list or an object that has to be cut becomes a string, so that the arguments stay valid JSON."""
    text = _as_text(value)
    if len(text) <= _SMALL_ARGUMENT_CHARS:
        return value
    cut = _cut(text, chars)
    return value if cut == text else cut


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _rewrite(part: Any, changed: dict[str, Arguments], arguments: Arguments | None = None) -> Any:
    """A copy of part of a message, in which whatever bears a changed call's id has that call's new arguments.

    `arguments` are those of the call that this part is inside, if any.
    """
    if isinstance(part, list):
        return [_rewrite(item, changed, arguments) for item in part]
    if not isinstance(part, dict):
        return part
    call_id = str(part.get("call_id") or part.get("id"))
    arguments = changed.get(call_id, arguments)
    copy = {}
    for field, value in part.items():
        if arguments is not None and field in _ARGUMENT_FIELDS:
            copy[field] = _in_form_of(part, field, arguments)
        else:
            copy[field] = _rewrite(value, changed, arguments)
    return copy


def _in_form_of(block: dict[str, Any], field: str, arguments: Arguments) -> object:
    """The arguments, written as this field of a provider's block writes them."""
    if not block[field]:
        return block[field]  # A streamed block leaves one of its two fields empty.
    if not isinstance(block[field], str):
        return arguments
    if block.get("type") == "custom_tool_call":
        return "".join(map(_as_text, arguments.values()))  # OpenAI's custom tools take one text, and not JSON.
    return _as_text(arguments)
