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
# A name, what links it to its value, and the value: "the password for the router is hunter2", "api_key=...".
_NAMED = re.compile(
    rf"(?P<name>{_SECRET_WORD}|token|\bpin\b|\bcv[vc]\b)"
    rf"(?: (?:for|to|on|of)(?: [\w.'-]{{1,30}}){{1,3}}?(?= is | was |:))?[\"']?"
    r"(?P<link>\*{0,2}\s{0,3}[:=](?:\*\* )?\s{0,3}|(?: is| was| will be|['’]s)(?: now)?:? | to | )"
    r"(?P<value>\"[^\"\n]{1,256}\"|'[^'\n]{1,256}'|“[^”\n]{1,256}”|[^\s\"']{3,})",
    re.IGNORECASE,
)
# In other languages the link is not known, so the value has to be near, and to mix letters with digits.
_NAMED_IN_ANOTHER_LANGUAGE = re.compile(
    r"(?:passwort|kennwort|wachtwoord|mot de passe|contraseña|senha|hasło|şifre|пароль|密码|密碼|パスワード|비밀번호)"
    r"[^\n.!?。]{0,30}?(?<![!-9;-~])((?=[!-~]{0,60}\d)(?=[!-~]{0,60}[a-z])[!-9;-~][!-~]{4,255}(?<![.,;]))",
    re.IGNORECASE,
)
# After these links a value is only taken for a secret if it looks like one: "password to reset", "token will be sent".
_LOOSE_LINKS = (" ", " to ", " will be ", "'s ", "’s ")
_CRYPTIC = re.compile(r"[\d@#$%^&*_+=/]|[a-z][A-Z]")
_MIN_PASSWORD_CHARS = 6
_MIN_KEY_CHARS = 16
_WORD_CHARS = 40  # As much of a name or a value as is read to tell what kind it is.
# A word that describes a password and is not one: "my password is too weak".
_PREDICATE = re.compile(
    r"(?:not|too|very|the|still|now|also|wrong|weak|strong|long|short|safe|secure|correct|incorrect|invalid|valid|fine"
    r"|easy|hard|what|that|about|lost|being|always|never|just|really|null|none|true|false|\w+(?:ed|ing|ly))$",
    re.IGNORECASE,
)
# Code that says where a secret is kept, and holds none. The forms are strict: a password may have a "$" too.
_VARIABLE = re.compile(r"\$[A-Z][A-Z_]+|\$\{[A-Za-z_][\w.]*\}?|%[A-Z][A-Z_]+%|\$?\{\{(?: ?[\w.]+ ?\}*)?|\$env:\w+")
_EXPRESSION = re.compile(
    r"(?:[A-Za-z_]+\.)*(?:env|environ|config|settings|secrets|self|this|args|options)\.[A-Za-z_][\w.]*!?"  # A setting.
    r"|[A-Za-z_]+(?:(?:\.|::)[A-Za-z_]+)*[(\[]"  # A call or a look-up, cut off at its quotation mark or bracket.
    r"|(?:[A-Za-z_]+\.)*(?:getenv|environ|environ\.get)[(\[][A-Za-z_]+\]?"
    r"|(?:[A-Z]+_)+(?:KEY|TOKEN|PASSWORD)"  # A constant.
    r"|(?:[a-z_]+\.)+[a-z_]*(?:token|password|_key|_hash)"  # An object's field.
    r"|str|string|String|bytes|SecretStr|Optional\[\w+\]"  # A type.
)
_EXPRESSION_CHARS = 200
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
    return isinstance(key, str) and _SECRET_NAME.search(key[-_WORD_CHARS:]) is not None


def redact(text: str, policy: Policy) -> str:
    """The text as it may be stored, with a mark in place of whatever the policy redacts."""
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
    for pattern in (
        _PRIVATE_KEY,
        _KEYS,
        _URL_CREDENTIALS,
        _BEARER,
        _CURL,
        _MYSQL,
        _ELEMENT,
        _NAMED_IN_ANOTHER_LANGUAGE,
    ):
        text = pattern.sub(_hide, text)
    text = _NAMED.sub(_hide_named, text)
    return _CARD.sub(_hide_card, text)


def redact_value(value: object, policy: Policy, depth: int = 0) -> Any:
    """Structured data, such as a tool's arguments, as redacted JSON values."""
    if depth > policy.max_nesting:
        raise InputError(f"A value is nested over {policy.max_nesting} deep. Flatten it, or raise Policy.max_nesting.")
    if isinstance(value, Mapping):
        return _redact_mapping(value, policy, depth)
    if isinstance(value, list | tuple):
        return [redact_value(item, policy, depth + 1) for item in value]
    redacted = redact(str(value), policy)
    if value is None or isinstance(value, bool | int | float):  # These keep their type. A number can be a card's.
        return value if redacted == str(value) else MARK
    return redacted


def _redact_mapping(mapping: Mapping[Any, Any], policy: Policy, depth: int) -> dict[str, Any]:
    redacted = {}
    for key, value in mapping.items():
        name = redact(str(key), policy)
        if "secrets" in policy.redact and _is_secret_field(key, value):
            redacted[name] = MARK
        else:
            redacted[name] = redact_value(value, policy, depth + 1)
    return redacted


def _is_secret_field(key: object, value: object) -> bool:
    if key in ("pin", "PIN"):  # Also a pin on a map or a board, so the value has to look like a code.
        return re.fullmatch(r"\d{4,8}", str(value)) is not None
    return is_secret_name(key)


def _hide(match: re.Match[str]) -> str:
    group = match.lastindex or 0
    if _VARIABLE.fullmatch(match[group].partition(":")[2] or match[group]):  # Alone, or as in "user:$PASSWORD".
        return match[0]
    return _before(match, group) + MARK


def _before(match: re.Match[str], group: int | str) -> str:
    """The part of the match that comes before a group."""
    return match.string[match.start() : match.start(group)]


def _hide_named(match: re.Match[str]) -> str:
    value = match["value"].rstrip(".,;)}")
    punctuation = match["value"].removeprefix(value)
    if _is_code(value, link=match["link"]) or _passes_itself_on(match, value):
        return match[0]
    already_hidden = value.strip("\"'“”") == MARK
    if already_hidden or not _is_named_secret(name=match["name"].lower(), link=match["link"], value=value):
        return match[0]
    hidden = f"{value[0]}{MARK}{value[-1]}" if _is_quoted(value) else MARK
    return _before(match, "value") + hidden + punctuation


def _is_code(value: str, *, link: str) -> bool:
    if _VARIABLE.fullmatch(value.strip("\"'")):
        return True
    is_assignment = link.strip() in (":", "=")
    return is_assignment and len(value) <= _EXPRESSION_CHARS and _EXPRESSION.fullmatch(value) is not None


def _passes_itself_on(match: re.Match[str], value: str) -> bool:
    """As in "f(password=password)" or "self.token = token". In a file of settings, the same may be a poor password."""
    is_in_code = match["link"] == " = " or (match["link"] == "=" and match["value"].endswith((",", ")")))
    return is_in_code and value == match["name"]


def _is_named_secret(*, name: str, link: str, value: str) -> bool:
    """The more plainly the link gives the name a value, the less the value has to look like a secret."""
    is_password = name.startswith(("pass", "pwd"))
    is_cryptic = _CRYPTIC.search(value) is not None

    is_bold_heading = "*" in link
    if link in _LOOSE_LINKS or is_bold_heading:
        if name in ("cvv", "cvc") and value.isdigit():
            return True
        min_chars = _MIN_PASSWORD_CHARS if is_password else _MIN_KEY_CHARS
        return is_cryptic and len(value) >= min_chars

    if is_cryptic:
        return True
    is_assignment = "=" in link or link.strip() == ":"
    if is_assignment:
        return is_password or _is_quoted(value)
    return is_password and not _PREDICATE.match(value[:_WORD_CHARS])


def _is_quoted(value: str) -> bool:
    return value[:1] + value[-1:] in ("''", '""', "“”")


def _hide_card(match: re.Match[str]) -> str:
    return MARK if _passes_luhn_check(match[0]) else match[0]


def _passes_luhn_check(number: str) -> bool:
    """Whether the last digit is the checksum that every card number ends in."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    doubled = [2 * digit for digit in digits[1::2]]
    total = sum(digits[::2]) + sum(product // 10 + product % 10 for product in doubled)
    return total % 10 == 0
