"""What to tell the user when SQLite fails: the cause and the fix, and never what a row holds."""

from pathlib import Path

from .._core.errors import StorageError

PATIENCE = 300  # seconds that a writer waits for another; long enough for a purge of a very large file

FOREIGN = "It is not a langmem_plus database: choose another folder, or move that file away."
DAMAGED = "The file is damaged: restore the folder from a backup."
BUSY = f"Another program has held it for over {PATIENCE} s: close that program and try again."
_GIVE_KEY = "pass key= to Memory, or set LANGMEM_PLUS_KEY for the command line"
_FIXES = {
    "SQLITE_FULL": "The disk is full: free some space and try again. What was saved earlier is intact.",
    "SQLITE_IOERR": "Check that the disk has space and is healthy, then try again. What was saved earlier is intact.",
    "SQLITE_READONLY": "Make the folder and its files writable, or choose another folder.",
    "SQLITE_CANTOPEN": "Check that the folder exists and is writable, or choose another folder.",
    "SQLITE_BUSY": BUSY,
}


class WrongKeyError(StorageError):
    """The key, or the lack of one, does not fit the file."""


def code_of(error: BaseException) -> str:
    """The primary code: SQLITE_IOERR for SQLITE_IOERR_WRITE. Empty if the error is not SQLite's own."""
    return "_".join((getattr(error, "sqlite_errorname", None) or "").split("_")[:2])


def translated(error: BaseException, path: Path, *, encrypted: bool) -> StorageError:
    """Raise the result `from None`: the driver's own message can quote a damaged row."""
    code = "SQLITE_CANTOPEN" if isinstance(error, OSError) else code_of(error)
    if code == "SQLITE_NOTADB":
        return unreadable(path, has_key=encrypted)
    if code == "SQLITE_CORRUPT" or _is_bad_text(error):
        return StorageError(f"Can't use {path}. {DAMAGED}")
    if str(error).startswith(("no such table", "no such column")):  # The version was checked, so it should be there.
        return StorageError(f"Can't use {path}: {error}. {DAMAGED}")
    return StorageError(f"Can't use {path}: {error}. {_FIXES.get(code, '')}".rstrip())


def _is_bad_text(error: BaseException) -> bool:
    """Only valid UTF-8 is ever stored. The driver gives this failure no code."""
    return isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode to UTF-8")


def unreadable(path: Path, *, has_key: bool) -> WrongKeyError:
    """An encrypted file looks like any other noise, so the causes can't be told apart."""
    if has_key:
        likely = f"The key does not open {path}. Check the key. If it is right"
    else:
        likely = f"Can't read {path}. If it is encrypted, {_GIVE_KEY}. Otherwise"
    return WrongKeyError(
        f"{likely}, the file is damaged (restore the folder from a backup) or is not a langmem_plus database "
        "(choose another folder). Nothing was changed."
    )


def not_encrypted(path: Path) -> WrongKeyError:
    return WrongKeyError(
        f"A key was given, but {path} is not encrypted. Encrypt the folder with `langmem-plus encrypt`, or give no "
        "key. Nothing was changed."
    )


def replaced(path: Path) -> StorageError:
    return StorageError(
        f"{path} was deleted, moved or replaced while this Memory had it open, so it can no longer be read or written. "
        "Make a new Memory, or restart the program. Stop it before you restore a backup or change the key."
    )
