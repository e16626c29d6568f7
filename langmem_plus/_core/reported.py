"""What a tool's structured output reports of its own call. Only the outer object counts: the rest is its data."""

import ast
import json
import re
from typing import Any

Fields = dict[str, Any]  # Under names without case or underscores.

_LITERAL_CHARS = 4000
_FENCE = re.compile(r"\A```\w*\n|\n```\Z")
_VERDICT_KEYS = ("ok", "success", "succeeded")
_EXIT_KEYS = ("exitcode", "returncode", "exitstatus")
_STATUS_KEYS = ("status", "statuscode", "httpstatus")
_ERROR_KEYS = ("error", "errors", "iserror", "errormessage", "errmsg", "errorcode")
_MESSAGE_KEYS = ("error", "errors", "errormessage", "errmsg", "message", "detail", "reason", "stderr", "output")
_OUTPUT_KEYS = ("stdout", "content", "text")
_ENVELOPE_KEYS = frozenset(("result", "id", "jsonrpc"))
_FAILED = re.compile(r"error|fail(?:ed|ure)?|[45]\d\d", re.IGNORECASE)
_NOTHING = ("", "0", "none", "null", "false", "ok", "success")


def fields_of(output: str) -> Fields | None:
    """None unless the output is an object or a list, in JSON or as Python prints it."""
    parsed = _parsed(_FENCE.sub("", output.strip()))
    if isinstance(parsed, list):
        parsed = parsed[0] if len(parsed) == 1 and isinstance(parsed[0], dict) else {}
    if not isinstance(parsed, dict):
        return None
    if _ENVELOPE_KEYS.issuperset(parsed) and isinstance(parsed.get("result"), dict):
        parsed = parsed["result"]
    return {str(key).lower().replace("_", ""): value for key, value in parsed.items()}


def reports_failure(fields: Fields) -> bool:
    for key in _VERDICT_KEYS:
        if (verdict := str(fields.get(key)).lower()) in ("true", "false"):
            return verdict == "false"
    for key in _EXIT_KEYS:
        if isinstance(fields.get(key), int):
            return bool(fields[key])
    # A "code" may be a room's or a product's, so it counts only beside a message.
    status_keys = (*_STATUS_KEYS, "code") if "message" in fields else _STATUS_KEYS
    if any(_FAILED.fullmatch(str(fields.get(key))) for key in status_keys):
        return True
    return any(_is_an_error(fields.get(key)) for key in _ERROR_KEYS)


def message_of(fields: Fields) -> str:
    """What it says went wrong, if anything."""
    for key in (*_MESSAGE_KEYS, *_OUTPUT_KEYS):
        value = fields.get(key)
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, dict):
            value = value.get("message") or value.get("msg") or value.get("text")
        if isinstance(value, str) and value.strip():
            return value
    return ""


def _is_an_error(value: object) -> bool:
    """A number under such a name is a count or a measurement."""
    if isinstance(value, str):
        return value.strip().lower() not in _NOTHING
    return isinstance(value, list | dict | bool) and bool(value)


def _parsed(text: str) -> object:
    if not text.startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    if len(text) > _LITERAL_CHARS or not text.startswith(("{'", "[{'")):
        return None
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
