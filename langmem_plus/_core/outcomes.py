"""Reading from a tool's output whether the call failed, and with what error.

Only the places where programs report on themselves count: the start of the text, a JSON object's own status fields,
and an exit code on the first or last lines. A page or a log that merely mentions an error is no failure.
"""

import json
import re
from typing import Any

from .terms import terms
from .text import clip, one_line, sentences

_ERROR_CHARS = 120
_EDGE_CHARS = 2000
_EDGE_LINES = 2
_LEAST_SHARED_TERMS = 0.75

_ANNOUNCED = re.compile(
    r"""\W{0,3}(?:
        (?:(?:[\w.]*(?:error|exception))|fatal|failed|failure)
            (?: [ ]*(?:[:!(\[]|[ ]-[ ]|\.?$) | [ ]\#?[a-z]?\d+\b(?![%.]\d?) )
            (?![ "']*(?:null|none|false|0[ ]*$))
      | (?:error|exception)[ ](?:[a-z]+ing\b[^\n]*:|while|when|during|in[ ][^\n]*:|from[ ][^\n]*:|occurred|code)
      | an[ ](?:\w+[ ])?error[ ](?:has[ ])?occurred | failed[ ](?:to|with)\b | traceback[ ]\(
      | (?:http(?:/[\d.]+)?(?:[ ]error)?|status(?:[ _]code)?)[ :=]+[45]\d\d\b
      | [45]\d\d[ ](?:bad|unauthorized|forbidden|not[ ]found|conflict|too[ ]many|internal|service|gateway|client|server)
    )""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_EXIT_CODE = re.compile(
    r"\b(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)|return[ _]?code)\W{0,3}(-?\d+)(?:\W*$|[\]):,]|\.\s)|^exit (\d+)\b",
    re.IGNORECASE,
)
_NAMES_AN_ERROR = re.compile(r"\w(?:Error|Exception)\b|\b(?i:error|fatal|denied|not found)\b")
_VERDICT_KEYS = ("ok", "success", "succeeded")
_EXIT_KEYS = ("exitcode", "returncode", "exitstatus")
_STATUS_KEYS = ("status", "statuscode", "httpstatus")
_ERROR_KEYS = ("error", "errors", "iserror")
_MESSAGE_KEYS = ("error", "errors", "message", "detail", "reason", "stderr", "output", "stdout")
_HTTP_FAILURES = range(400, 600)
_HTTP_STATUS = re.compile(r"(?:^|http\S*|status\S*|error)\W{0,3}([45]\d\d)\b", re.IGNORECASE)


def has_failed(output: str) -> bool:
    if (fields := _fields(output)) is not None:
        return _reports_failure(fields)
    exit_code = _exit_code(output)
    if exit_code is not None:
        return exit_code != 0
    return _ANNOUNCED.match(output[:_EDGE_CHARS].lstrip()) is not None


def short_error(output: str) -> str:
    """One sentence that says what went wrong. It is all that a lesson may quote of an output."""
    fields = _fields(output)
    text = (_message(fields) if fields else "") or output
    lines = [line for line in text[-20 * _EDGE_CHARS :].splitlines() if line.strip()] or [""]
    naming = [line for line in lines if _NAMES_AN_ERROR.search(line[:_EDGE_CHARS])]
    # Tracebacks and test runners give the cause last, after a colon.
    explained = [line for line in naming if ": " in line]
    line = one_line(explained[-1] if explained else (naming or lines)[0])[:_EDGE_CHARS]
    return clip(next(iter(sentences(line)), line), _ERROR_CHARS)


def error_terms(error: str) -> set[str]:
    """What stays the same from one occurrence of an error to the next: its words, less ids, amounts and dates."""
    words = [word for word in error.split() if not any(map(str.isdigit, word))]
    return set(terms(" ".join(words))) - {"error"}


def is_same_error(one: str, other: str) -> bool:
    if _HTTP_STATUS.findall(one) != _HTTP_STATUS.findall(other):
        return False
    ours, theirs = error_terms(one), error_terms(other)
    return len(ours & theirs) >= _LEAST_SHARED_TERMS * len(ours | theirs)


def _fields(output: str) -> dict[str, Any] | None:
    """The fields of an output that is a JSON object, under names without case or underscores."""
    if not output.lstrip().startswith("{"):
        return None
    try:
        parsed = json.loads(output)
    except (ValueError, RecursionError):
        return None
    return {key.lower().replace("_", ""): value for key, value in parsed.items()}


def _reports_failure(fields: dict[str, Any]) -> bool:
    for key in _VERDICT_KEYS:
        if isinstance(fields.get(key), bool):
            return not fields[key]
    for key in _EXIT_KEYS:
        if isinstance(fields.get(key), int):
            return bool(fields[key])
    for key in _STATUS_KEYS:
        status = fields.get(key)
        if status in ("error", "failed", "failure") or (isinstance(status, int) and status in _HTTP_FAILURES):
            return True
    # A number under such a name is a count or a measurement.
    return any(fields.get(key) and isinstance(fields[key], str | list | dict | bool) for key in _ERROR_KEYS)


def _message(fields: dict[str, Any]) -> str:
    for key in _MESSAGE_KEYS:
        value = fields.get(key)
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, dict):
            value = value.get("message")
        if isinstance(value, str) and value.strip():
            return value
    return ""


def _exit_code(output: str) -> int | None:
    first = output[:_EDGE_CHARS].strip().splitlines()[:1]
    last = output[-_EDGE_CHARS:].strip().splitlines()[-_EDGE_LINES:]
    for line in (*reversed(last), *first):
        if found := _EXIT_CODE.search(line):
            return int((found[1] or found[2])[:10])
    return None
