"""Encryption of a database file, by SQLCipher with its standard settings."""

import hashlib
import importlib
import os
import re
from contextlib import closing
from pathlib import Path
from typing import Any

from .._core.errors import InputError

_RAW_KEY = re.compile(rb"x'([0-9a-f]{64})'", re.IGNORECASE)  # SQLCipher's notation for a key that is used as it is.
_ROUNDS = 256_000
_KEY_BYTES = 32
_SALT_BYTES = 16
_PLAIN_HEADER = b"SQLite format 3\0"  # Where an encrypted file has its salt.


def driver() -> Any:
    """A module like `sqlite3`."""
    try:
        return importlib.import_module("sqlcipher3")
    except ImportError as error:
        raise InputError("A key needs the encryption extra: install langmem-plus[encryption].") from error


class Key:
    """A passphrase or a raw key.

    SQLCipher would stretch a passphrase for each connection, which takes a third of a second. It is stretched here
    instead, once and in the same way, so that any SQLCipher tool opens the files with the passphrase.
    """

    def __init__(self, secret: object) -> None:
        if not isinstance(secret, str | bytes):
            raise InputError(f"key= takes a passphrase as str or bytes, not a {type(secret).__name__}.")
        if not secret.strip():
            raise InputError("The key is empty. Give a passphrase, or no key at all for a memory in the clear.")
        driver()
        self._secret = secret.encode("utf-8", "surrogatepass") if isinstance(secret, str) else secret
        self._by_salt: dict[bytes, bytes] = {}

    def literal(self, salt: bytes | None = None) -> str:
        """The key as SQLCipher takes it, for the file that has this salt, or else for a new file."""
        if salt is None:  # A memory's files share a salt, so that one stretching serves both.
            salt = next(iter(self._by_salt), None) or os.urandom(_SALT_BYTES)
        if salt not in self._by_salt:
            self._by_salt[salt] = self._stretched(salt)
        return f"x'{self._by_salt[salt].hex()}{salt.hex()}'"

    def _stretched(self, salt: bytes) -> bytes:
        if raw := _RAW_KEY.fullmatch(self._secret):
            return bytes.fromhex(raw[1].decode())
        return hashlib.pbkdf2_hmac("sha512", self._secret, salt, _ROUNDS, _KEY_BYTES)


def key_of(secret: object) -> Key | None:
    if secret is None or isinstance(secret, Key):
        return secret
    return Key(secret)


def unlock(connection: Any, literal: str) -> None:
    connection.execute("PRAGMA cipher_log_level = NONE")  # It would print a wrong key's failure to stderr.
    connection.execute(f'PRAGMA key = "{literal}"')
    connection.execute("PRAGMA temp_store = MEMORY")  # Temporary files are not encrypted.


def salt_of(path: Path) -> bytes | None:
    """The salt of a file that is not empty, or None if the file is a database in the clear."""
    # Read through SQLCipher, since closing a plain `open` would drop every lock that this process has on the file.
    with closing(driver().connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        unlock(connection, f"x'{bytes(_KEY_BYTES).hex()}'")  # Any key will do: no page is read.
        salt = bytes.fromhex(connection.execute("PRAGMA cipher_salt").fetchone()[0])
    return None if salt == _PLAIN_HEADER else salt
