"""Messages with a role and a content, under the names that logs give their fields. Other formats are turned into it."""

import re
from collections.abc import Mapping
from typing import Any

from ..._core import labels as names
from ..._core.errors import InputError
from .common import Fields, fields_of, first, unknown_format

_ROLES = ("user", "human", "assistant", "ai", "tool", "function", "system", "developer")
_TIME_KEYS = ("at", "timestamp", "created_at", "createdat", "create_time", "created", "time", "date")
_SESSION_KEYS = ("session", "session_id", "sessionid", "thread_id", "threadid", "conversation_id", "conversationid")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_ROLE_CHARS_SHOWN = 40


def tidied(message: Any) -> Any:
    """A log's message as capture takes it. Its time is left out, since capture reads only ISO times."""
    if not isinstance(message, Mapping):
        return message
    fields = {key: value for key, value in fields_of(message).items() if key not in _TIME_KEYS}
    if "role" not in fields:
        raise unknown_format("a message has no 'role'.")
    if "content" not in fields and "tool_calls" not in fields:
        raise InputError("a message has no 'content'.")
    role = str(fields["role"]).strip().lower()
    if role not in _ROLES:
        raise InputError(
            f"the role {str(fields['role'])[:_ROLE_CHARS_SHOWN]!r} is unknown. "
            "Change it to user, assistant, tool or system."
        )
    content = fields.get("content")
    if isinstance(content, int | float):
        content = str(content)
    return fields | {"role": role, "content": content}


def session_of(fields: Fields, *other_keys: str) -> str | None:
    given = first(fields, (*_SESSION_KEYS, *other_keys))
    return None if given is None else names.name(given, "A session's id")


def time_of(fields: Fields) -> Any:
    time = first(fields, _TIME_KEYS)
    if time is None:
        return _loader_time(fields.get("events"))
    is_time_of_day = isinstance(time, str) and _TIME_OF_DAY.match(time)
    if is_time_of_day and fields.get("date"):
        return f"{fields['date']} {time}"
    return time


def _loader_time(events: object) -> Any:
    """A message's time, from where LangChain's chat loaders put it."""
    if isinstance(events, list) and events and isinstance(events[0], Mapping):
        return events[0].get("message_time")
    return None
