"""LangChain's messages as JSON: from `messages_to_dict`, from `dumpd`, or from a message's `model_dump`."""

from collections.abc import Mapping

from .common import Fields, Message, Skipped, expecting, fields_of

_TYPES = ("human", "ai", "system", "tool", "function", "chat")
_KEPT_KEYS = ("content", "id", "name", "tool_call_id", "status")


def is_entry(fields: Fields) -> bool:
    if "role" in fields:
        return False
    message = _unwrapped(fields)
    return "content" in message and _type_of(message) in _TYPES


def messages(entry: Fields, _skipped: Skipped) -> list[Message]:
    message = _unwrapped(entry)
    with expecting("a message as LangChain writes it"):
        # Applications keep a message's time and session among its additional_kwargs.
        plain = {**(message.get("additional_kwargs") or {}), **entry}
    for key in ("type", "data", "kwargs", "lc", "id"):
        plain.pop(key, None)
    plain |= {key: message.get(key) for key in _KEPT_KEYS}
    if message.get("tool_calls"):
        plain["tool_calls"] = message["tool_calls"]
    else:
        plain.pop("tool_calls", None)
    return [plain | {"role": message.get("role") or _type_of(message)}]


def _unwrapped(fields: Fields) -> Fields:
    if isinstance(fields.get("data"), Mapping):
        return fields_of(fields["data"]) | {"type": fields.get("type")}
    if "lc" in fields:
        return fields_of(fields.get("kwargs"))
    return fields


def _type_of(message: Fields) -> str:
    return str(message.get("type")).lower().removesuffix("messagechunk")
