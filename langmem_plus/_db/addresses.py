"""The ways of writing a Postgres address. A password never reaches a folder's name or an error."""

import re
from urllib.parse import parse_qsl, quote, unquote, urlencode

from .._core.errors import InputError

_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "30",
    "tcp_user_timeout": "60000",
    "application_name": "langmem_plus",
}
_SECRET_OPTIONS = ("password", "sslpassword")
_SHOWN_OPTIONS = ("service", "host", "hostaddr", "port", "dbname", "user")

_SCHEME = re.compile(r"\s*(?P<name>postgres(?:ql)?)(?:\+\w+)?://", re.IGNORECASE)  # SQLAlchemy adds a +driver.
_LOGIN = re.compile(r"[^:]*://(?P<user>[^:/]*)(?P<colon_and_password>:(?P<password>.*))@", re.DOTALL)
# One of these tells libpq's `keyword=value` form from a folder such as "user=42".
_KEYWORDS = re.compile(r"\s*(?:\w+\s*=.*\s)?(?:host|hostaddr|dbname|service|password)\s*=", re.DOTALL)
_PAIR = re.compile(
    r"(?P<keyword>\w+)\s*=\s*(?:'(?P<quoted>(?:\\.|[^\\'])*)'|(?P<bare>(?!')(?:\\.|[^\\\s])*))(?:\s+|\Z)", re.DOTALL
)
_PASSWORD_OPTION = re.compile(r"\b(?:sslpassword|password|pwd)\s*=", re.IGNORECASE)
# A URL that `Path` has left with one slash, or a login with no scheme. A drive has only one letter.
_BROKEN_URL = re.compile(r"(?:^|[/\\])postgres(?:ql)?(?:\+\w+)?:[/\\]|^[\w.+-]{2,}:\S+@[\w.-]+[:/]", re.IGNORECASE)


def is_postgres(location: object) -> bool:
    return isinstance(location, str) and bool(_SCHEME.match(location) or _KEYWORDS.match(location))


def refuse_as_folder(path: str) -> None:
    """Raise if a path is a server's address in a form that we don't read, and so may hold a password."""
    if "://" in path or _BROKEN_URL.search(path) or _PASSWORD_OPTION.search(path):
        raise InputError(
            "The location must be a folder's path, such as './memory', or a string with a postgresql:// URL "
            "or with libpq's 'host=... dbname=...'."
        )


class Address:
    """A URL or libpq's keywords, either of which may also name a `schema`. Its text form has no password."""

    def __init__(self, written: str) -> None:
        self._secrets: list[str] = []
        if scheme := _SCHEME.match(written):
            url = f"{scheme['name'].lower()}://{written[scheme.end() :].strip()}"
            base, _, query = url.partition("?")
            options = dict(parse_qsl(query))
            self._shown = self._without_password(url, base)
        else:
            base = "postgresql://"  # libpq takes every keyword in a URL's query too.
            options = _keywords(written)
            self._shown = " ".join(f"{name}={options[name]}" for name in _SHOWN_OPTIONS if name in options)
            # Whatever follows a password may be the rest of it, if it has a space and lacks its quotes.
            self._secrets += [f'"{name}"' for name in _after_password(list(options))]
        self._secrets += [options[name] for name in _SECRET_OPTIONS if options.get(name)]

        self.schema = options.pop("schema", "langmem_plus")
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", self.schema):
            raise InputError("The URL's schema must be lower-case letters, digits and underscores.")
        self.names_a_pooler = options.pop("pgbouncer", "") == "true"  # As in the URLs that hosts give out for Prisma.
        self.url = f"{base}?{urlencode(_DEFAULTS | options, quote_via=quote)}"

    def __str__(self) -> str:
        return self._shown or "Postgres"

    def masked(self, message: str) -> str:
        """A driver's message, without the password in any of its spellings."""
        spellings = {spelling for secret in self._secrets for spelling in (secret, quote(secret, safe=""))}
        for spelling in sorted(spellings, key=len, reverse=True):
            message = message.replace(spelling, "***")
        return message

    def _without_password(self, url: str, base: str) -> str:
        login = _LOGIN.match(url)
        if login is None:
            return base
        password = login["password"]
        is_port_and_path = re.match(r"\d+/", password)  # As in host:5432/name?user=a@b.
        if not is_port_and_path and (re.search(r"[@/?#]", password) or "@" in login["user"]):
            raise InputError(
                "The URL's user or password has one of @ / ? #. Percent-encode it, as urllib.parse.quote does."
            )
        if password:
            self._secrets += [password, unquote(password)]
        return base.replace(login["colon_and_password"], "", 1)


def _keywords(written: str) -> dict[str, str]:
    """libpq's own parser would refuse `schema`, and its errors quote the text."""
    options = {}
    rest = written.lstrip()
    while rest:
        pair = _PAIR.match(rest)
        # After an empty value, as in "host= password=x", the next pair would be read as that value.
        if pair is None or (pair["keyword"] not in _SECRET_OPTIONS and _PASSWORD_OPTION.search(pair["bare"] or "")):
            raise InputError(
                "The Postgres address must be keyword=value pairs with spaces between them. "
                "Put single quotes around a value that is empty or has a space."
            )
        value = pair["quoted"] or pair["bare"] or ""
        options[pair["keyword"]] = re.sub(r"\\(.)", r"\1", value, flags=re.DOTALL)
        rest = rest[pair.end() :]
    return options


def _after_password(keywords: list[str]) -> list[str]:
    return keywords[keywords.index("password") + 1 :] if "password" in keywords else []
