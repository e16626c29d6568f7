"""Removal of secrets from text. Every built-in pattern runs in linear time."""

import re
from collections.abc import Mapping
from typing import Any

from .errors import InputError
from .policy import Policy
from .text import clean

MARK = "[redacted]"
_SECRET_WORD = r"pass(?:word|wd|phrase|code)|pwd|secret(?:[ _-]?(?:access[ _-]?)?key)?|(?:api|access|private)[ _-]?key"
_SECRET_NAME = re.compile(
    rf"(?:{_SECRET_WORD}|token|authorization|credentials?|cookie|cvv|cvc|(?<![a-z])auth)$", re.IGNORECASE
)
# Each pattern's last group, or else its whole match, is what goes.
_KEYS = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}"
    r"|(?:hf|npm|gsk|lsv2)_\w{24,}|pypi-[\w-]{40,}|SG\.[\w-]{16,}+\.[\w-]{16,}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
    re.ASCII,  # Chinese puts no space before a key.
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{0,50}-----|\Z)", re.DOTALL
)
_URL_CREDENTIALS = re.compile(r"://([^\s:/@]{0,256}:[^\s/]{1,256})(?=@)")
_BEARER = re.compile(r"\b(?:[Bb]earer|Authorization: Basic) {1,3}((?=[A-Za-z]{0,40}[\d._~+/=-]\w)[\w.~+/=-]{12,})")
_CURL = re.compile(r"\bcurl\b[^\n|;&]{0,200}? (?:-u|--user) ?['\"]?[^\s:]{1,100}:([^\s'\"]{3,})")
_MYSQL = re.compile(r"(?<!name )\bmysql(?:dump|admin)? (?:-[uhP] ?\S{1,100} ){0,4}-p(?![\d:]+\b)([^\s'\"]{3,})")
_ELEMENT = re.compile(rf"<(?:{_SECRET_WORD}|token)>([^<\n]{{1,256}})(?=</)", re.IGNORECASE)
_NAMED = re.compile(
    rf"(?P<name>{_SECRET_WORD}|token|\bpin\b|\bcv[vc]\b)"
    rf"(?: (?:for|to|on|of)(?: [\w.'-]{{1,30}}){{1,3}}?(?= is | was |:))?[\"']?"
    r"(?P<link>\*{0,2}\s{0,3}[:=](?:\*\* )?\s{0,3}|(?: is| was| will be|['’]s)(?: now)?:? | to | )"
    r"(?P<value>\"[^\"\n]{1,256}\"|'[^'\n]{1,256}'|“[^”\n]{1,256}”|[^\s\"']{3,})",
    re.IGNORECASE,
)
_PREDICATE = re.compile(
    r"(?:not|too|very|the|still|now|also|wrong|weak|strong|long|short|safe|secure|correct|incorrect|invalid|valid|fine"
    r"|easy|hard|what|that|about|lost|being|always|never|just|really|null|none|true|false|\w+(?:ed|ing|ly))$",
    re.IGNORECASE,
)
_CARD = re.compile(
    r"(?<![\w.-])(?:[2-6]\d{3}([ \xa0\u202f-]?)\d{4}\1\d{4}\1\d{4}|3[47]\d\d([ \xa0\u202f-]?)\d{6}\2\d{5})"
    r"(?![\w-]|\.\d)",
    re.ASCII,
)
_OPTIONAL = {
    "email": re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"),
    "phone": re.compile(r"(?<![\w+-])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4})(?!\w)"),
}


def is_secret_name(key: object) -> bool:
    """Whether a field of this name holds a secret: `api_key` does, `max_tokens` does not."""
    return isinstance(key, str) and _SECRET_NAME.search(key[-40:]) is not None


def redact(text: str, policy: Policy) -> str:
    text = clean(text)
    if "secrets" in policy.redact:
        text = redact_secrets(text)
    for name, pattern in _OPTIONAL.items():
        if name in policy.redact:
            text = pattern.sub(MARK, text)
    for custom in policy.redact_patterns:
        text = re.sub(custom, MARK, text)
    return text


def redact_field(name: str | None, text: str, policy: Policy) -> str:
    """A value whose name, such as "password", may be all that shows it to be a secret."""
    label = f"{name}: " if is_secret_name(name) else ""
    return redact(label + text, policy).removeprefix(label)


def redact_secrets(text: str) -> str:
    for pattern in (_PRIVATE_KEY, _KEYS, _URL_CREDENTIALS, _BEARER, _CURL, _MYSQL, _ELEMENT):
        text = pattern.sub(_hide, text)
    return _CARD.sub(_hide_card, _NAMED.sub(_hide_named, text))


def redact_value(value: object, policy: Policy, depth: int = 0) -> Any:
    """Structured data, such as a tool's arguments, as redacted JSON values."""
    if depth > policy.max_nesting:
        raise InputError(f"A value is nested over {policy.max_nesting} deep. Flatten it, or raise Policy.max_nesting.")
    if isinstance(value, Mapping):
        hide = "secrets" in policy.redact
        return {
            redact(str(key), policy): MARK if hide and _is_secret(key, item) else redact_value(item, policy, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_value(item, policy, depth + 1) for item in value]
    if value is None or isinstance(value, bool | int | float):
        return value if redact(str(value), policy) == str(value) else MARK
    return redact(str(value), policy)


def _is_secret(key: object, value: object) -> bool:
    return is_secret_name(key) or (key in ("pin", "PIN") and re.fullmatch(r"\d{4,8}", str(value)) is not None)


def _hide(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start(match.lastindex or 0)] + MARK


def _hide_named(match: re.Match[str]) -> str:
    value = match["value"].rstrip(".,;)}")
    quoted = value[:1] + value[-1:] in ("''", '""', "“”")
    cryptic = re.search(r"[\d@#$%^&*_+=/]|[a-z][A-Z]", value) is not None
    password = match["name"].lower().startswith(("pass", "pwd"))
    assigned = "=" in match["link"] or match["link"].strip() == ":"
    if match["link"] in (" ", " to ", " will be ", "'s ", "’s ") or "*" in match["link"]:
        code = match["name"].lower() in ("cvv", "cvc") and value.isdigit()
        secret = code or (cryptic and len(value) >= (6 if password else 16))
    else:
        secret = cryptic or (quoted and assigned) or (password and (assigned or not _PREDICATE.match(value[:40])))
    if not secret or value.strip("\"'“”") == MARK:
        return match[0]
    mark = f"{value[0]}{MARK}{value[-1]}" if quoted else MARK
    return match.string[match.start() : match.start("value")] + mark + match["value"][len(value) :]


def _hide_card(match: re.Match[str]) -> str:
    digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return MARK if luhn % 10 == 0 else match[0]
