"""ShareGPT, as fine-tuning tools write it: "conversations" of turns with "from" and "value"."""

from .common import Fields, Message, Skipped, fields_of

_CALL = "tool call written as text"
_ROLES = {
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model", "bot"), "assistant"),
    **dict.fromkeys(("observation", "function_response", "tool_response"), "tool"),
}
_CALL_ROLES = ("function_call", "tool_call")
_TURN_KEYS = ("conversations", "conversation", "items")


def is_entry(fields: Fields) -> bool:
    return "from" in fields and "value" in fields and "role" not in fields


def messages(turn: Fields, skipped: Skipped) -> list[Message]:
    speaker = str(turn["from"]).strip().lower()
    if speaker in _CALL_ROLES:
        skipped[_CALL] += 1
        return []
    others = {key: value for key, value in turn.items() if key not in ("from", "value")}
    return [others | {"role": _ROLES.get(speaker, speaker), "content": turn["value"]}]


def is_conversation(fields: Fields) -> bool:
    return "messages" not in fields and _turns_key(fields) is not None


def conversation(fields: Fields, _skipped: Skipped) -> Fields:
    return {**fields, "messages": fields[_turns_key(fields) or ""]}


def _turns_key(fields: Fields) -> str | None:
    for key in _TURN_KEYS:
        turns = fields.get(key)
        if isinstance(turns, list) and turns and is_entry(fields_of(turns[0])):
            return key
    return None
