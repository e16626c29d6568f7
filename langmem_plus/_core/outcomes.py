"""Reading from a tool's output whether the call failed, and with what error.

Only the places where programs report on themselves count: status fields, an exit code, the first line and the last few.
A page or a log that merely mentions an error is no failure.
"""

import re
from http import HTTPStatus

from . import reported
from .text import clip, one_line, sentences

REJECTED = "Rejected by a reviewer"  # Begins the short error of such a call. Any reason follows.

_ERROR_CHARS = 120
_EDGE_CHARS = 2000
_SEARCHED_CHARS = 40_000
_EDGE_LINES = 4
_FLAGS = re.IGNORECASE | re.VERBOSE

_EXIT_CODE = re.compile(
    r"""(?<!\(["'])  # Not in a program's source: print("exit code 1")
        \b(?:exit(?:ed)?(?:[ ]with)?[ _]?(?:code|status)|exited[ ]with|return[ _]?code)
        \W{0,3}(-?\d{1,10})(?:\W*$|[\]):,<]|\.\s|[ ]\(.*\)$)""",
    _FLAGS,
)
_BARE_EXIT = re.compile(r"exit (\d{1,3})\b", re.IGNORECASE)  # It is no report at the end of a script.
_FRAME = re.compile(r"```|</?\w+>$|output:$|wall time:|chunk id:", re.IGNORECASE)  # What a shell tool puts around it.
_STREAM_LABEL = re.compile(r"\[std(?:err|out)\] ?|std(?:err|out): ?", re.IGNORECASE)

_ERROR_WORD = (
    "error|exception|fatal|failed|failure|panic|fehler|erreur|errore|erro|fout|błąd|hata|ошибка|错误|エラー|오류"
)
_EXCEPTION = r"(?-i:[\w.]*[A-Za-z](?:Error|Exception))"
_HTTP_REASON = "|".join(
    re.escape(f"{status.value} {status.phrase.split()[0]}") for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST
)
_SYSTEM_ERROR = (
    r"(?:command[ ])?not[ ]found|no[ ]such[ ]file|permission[ ]denied|no[ ]module[ ]named|connection[ ]refused"
    r"|operation[ ]not[ ]permitted|syntax[ ]error"
)

# How the first line announces a failure.
_OPENING = re.compile(
    rf"""\W{{0,3}}(?:
        (?:{_ERROR_WORD})[ ]*(?:[:：!\[>]|[ ]-[ ]|\((?!\d{{4}}\)))(?![ "']*(?:null|none|false|0(?:[ ]*$|,)))
      | {_EXCEPTION}(?:[:()]|$)
      | error[ ](?:code[ :]*)?\#?[a-z]{{0,4}}\d+(?:[ ]*[:(-]|\.?$)  # Error 404: ...
      | error[ ](?:executing|invoking|calling|running)\b
      | error[ ](?!handling|logging|tracking|reporting|monitoring)[a-z]+ing\b.*:  # Error reading the file: ...
      | (?:error|exception)[ ](?:while|when|during|occurred|(?:in|(?:\w+[ ])?from)[ ].*:)
      | an[ ](?:\w+[ ])?error[ ](?:has[ ])?occurred
      | failed[ ](?:to|with)[ ](?-i:[a-z])
      | (?:http(?:/[\d.]+)?(?:[ ]error)?|status[ _]code|response)[ :=\[]+[45]\d\d\b
      | status[ :=]+[45]\d\d\W*$
      | (?:(?:client|server)[ ]error[ ]')?(?:{_HTTP_REASON}|[45]\d\d[ ](?:client|server)[ ]error)\b
    )""",
    _FLAGS,
)
# A whole output of one line that says no: "Order not found", "Payment failed: card declined".
_REFUSAL = re.compile(
    r"""(?!(?:no|none|nothing|\d+)\b)  # "No tests failed" and "2 jobs failed" are counts.
        (?:[\w#'-]+[ ]){0,3}(?:not[ ]found|denied|refused|timed[ ]out|failed|unauthorized|forbidden|limit[ ]exceeded)
        (?:[.!]?$|:[ ](?!\d+\b|none)|[ ](?:after|with)[ ])
      | (?:unable[ ]to|could[ ]not|couldn't|cannot|can't)[ ](?-i:[a-z])
      | invalid[ ][\w ]{1,40}(?<![a-z]{2}ed)(?:[.!]|$|:[ ](?!\d+$))  # But not "Invalid rows removed".
      | (?:error|failed|failure)[.!]?$""",
    _FLAGS,
)
# How a program complains under its own name, as the first line or the last: "bash: rg: command not found".
_COMPLAINT = re.compile(
    rf"""(?-i:[a-z/.])[\w/.+-]*:[ ](?:
            (?:error|fatal):[ ] | \(\d+\)[ ] | can(?:not|'t)[ ]\w+[ ].*:[ ] | (?:[^:]*:[ ]){{0,3}}(?:{_SYSTEM_ERROR})\b
        )
      | (?-i:\S+?(?::\d+:\d+|\(\d+,\d+\)):[ ]error\b)  # A compiler's, with the line and the column.
      | npm[ ](?:ERR!|error\b)
      | (?-i:error|fatal)(?:\[\w+\])?:[ ](?!null|none|false|0)""",
    _FLAGS,
)
# The verdict with which a test run or a build ends.
_VERDICT = re.compile(
    r"""\W*(?:tests?:\W*|test[ ]result:.*[ ])?(?:\d+[ ]passed,[ ])?[1-9]\d*[ ](?:failed|failing)(?:[,;]|[ ]in[ ]|\W*$)
      | \W*(?:\d+[ ]\w+,[ ])*[1-9]\d*[ ]errors?[ ]in[ ]\d
      | (?-i:FAILED[ ]\(|FAIL(?:\t|$)|BUILD[ ]FAIL)
      | make(?:\[\d+\])?:[ ]\*\*\*""",
    _FLAGS,
)
_TRACEBACK = "Traceback (most recent call last)"
_RAISED = re.compile(rf"(?<![\w.]){_EXCEPTION}: .*")
_NAMES_AN_ERROR = re.compile(rf"\b(?:error|fatal|denied|{_SYSTEM_ERROR})\b|\bERR!", _FLAGS)
# LangChain's words for a call that a reviewer rejects.
_REJECTION = re.compile(r"User rejected the tool call for \S+ with (?:id .*|reason(?P<reason>: .*))")


def has_failed(output: str) -> bool:
    if (fields := reported.fields_of(output)) is not None:
        return reported.reports_failure(fields)
    first, last = _lines(output[:_EDGE_CHARS])[:_EDGE_LINES], _lines(output[-_EDGE_CHARS:])[-_EDGE_LINES:]
    if not first or not last:
        return False
    if (exit_code := _exit_code(first, last)) is not None:
        return exit_code != 0
    if _OPENING.match(first[0]) or first[0].startswith(_TRACEBACK) or (len(first) == 1 and _REFUSAL.match(first[0])):
        return True
    if _COMPLAINT.match(first[0]) or _COMPLAINT.match(last[-1]):
        return True
    ends_in_a_traceback = _TRACEBACK in output and _RAISED.match(last[-1]) is not None
    return ends_in_a_traceback or any(map(_VERDICT.match, last))


def short_error(output: str) -> str:
    """One sentence that says what went wrong. It is all that a lesson may quote of an output."""
    text = reported.message_of(reported.fields_of(output) or {}) or output
    lines = [line[:_EDGE_CHARS] for line in _lines(text[-_SEARCHED_CHARS:])]
    if not lines:
        return ""
    if rejection := _REJECTION.match(lines[0]):
        return clip(REJECTED + one_line(rejection["reason"] or ""), _ERROR_CHARS)
    line = one_line(_cause(lines)).replace("ERR!", "error")  # Or npm's sentence would end there.
    return clip(next(iter(sentences(line)), line), _ERROR_CHARS)


def _cause(lines: list[str]) -> str:
    """Tracebacks and test runners give the cause last. Other programs give it first, and then its consequences."""
    if _OPENING.match(lines[0]):
        return lines[0]
    for line in reversed(lines):
        if raised := _RAISED.search(line):
            return raised[0]
    naming = [line for line in lines if _NAMES_AN_ERROR.search(line)]
    explained = [line for line in naming if ": " in line]
    verdicts = [line for line in lines if _VERDICT.match(line)]
    said = [line for line in lines if not (_EXIT_CODE.search(line) or _FRAME.match(line))]
    return (explained or verdicts or naming or said or lines)[0]


def _lines(text: str) -> list[str]:
    """Those that say something, less a label such as "[stderr]"."""
    lines = (line.strip() for line in text.splitlines())
    unlabelled = (line[label.end() :] if (label := _STREAM_LABEL.match(line)) else line for line in lines)
    return [line for line in unlabelled if line]


def _exit_code(first: list[str], last: list[str]) -> int | None:
    for line in (*reversed(last), *first):
        if found := _EXIT_CODE.search(line):
            return int(found[1])
    found = _BARE_EXIT.match(first[0]) or (None if first[0].startswith("#!") else _BARE_EXIT.match(last[-1]))
    return int(found[1]) if found else None
