"""Finding the files to read in what a path names: one file, a gzip, a zip or a folder."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from .._core.errors import InputError

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\x03\x04"
_ZIP_ENCRYPTED = 0x1
_LITTER = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$|Thumbs\.db$|desktop\.ini$)")
# The first of these that any file's name matches chooses the files. The rest are an export's settings, images and such.
_WANTED = (
    re.compile(r"conversations([-_]\d+)?\.json(\.gz)?", re.IGNORECASE),
    re.compile(r".*\.(jsonl|ndjson)(\.gz)?", re.IGNORECASE),
    re.compile(r".*\.json(\.gz)?", re.IGNORECASE),
)


class Member(NamedTuple):
    """A file. `name` is its path within the zip or folder, or its own name if it stands alone."""

    name: str
    open_stored: Callable[[], IO[bytes]]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked if they are gzipped."""
        with self.open_stored() as stored:
            is_gzipped = stored.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE
            stored.seek(0)
            if not is_gzipped:
                yield stored
                return
            with gzip.GzipFile(fileobj=stored) as unpacked:
                yield cast(IO[bytes], unpacked)


class Contents(NamedTuple):
    """The files to read, in the order of their names, and how many others there are."""

    members: list[Member]
    others: int


@contextmanager
def open_contents(path: Path) -> Iterator[Contents]:
    """Errors that are raised while the contents are read come out naming the path."""
    try:
        with ExitStack() as stack:
            files = [file for file in _files_at(path, stack) if file.name == path.name or not _LITTER.search(file.name)]
            wanted = _wanted(sorted(files, key=lambda file: file.name))
            yield Contents(wanted, others=len(files) - len(wanted))
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Can't read {path}: {reason}.") from error
    except InputError as error:
        raise InputError(f"{path.name or path}: {error}") from error


def _files_at(path: Path, stack: ExitStack) -> list[Member]:
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        return [_on_disk(file, file.relative_to(path).as_posix()) for file in files]
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
    if not is_zip:
        return [_on_disk(path, path.name)]
    archive = stack.enter_context(zipfile.ZipFile(path))
    entries = (entry for entry in archive.infolist() if not entry.is_dir())
    # Some Windows tools write backslashes between folders.
    return [Member(entry.filename.replace("\\", "/"), partial(_open_entry, archive, entry)) for entry in entries]


def _on_disk(path: Path, name: str) -> Member:
    return Member(name, lambda: path.open("rb"))


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & _ZIP_ENCRYPTED:
        raise InputError("this zip needs a password. Unpack it, and pass the folder.")
    try:
        return archive.open(entry)
    except NotImplementedError:
        raise InputError("this zip's kind of compression can't be read. Unpack it, and pass the folder.") from None


def _wanted(files: list[Member]) -> list[Member]:
    zips = [file.name for file in files if file.name.lower().endswith(".zip")]
    if len(files) == 1 and not zips:
        return files
    for pattern in _WANTED:
        if matching := [file for file in files if pattern.fullmatch(PurePosixPath(file.name).name)]:
            return matching
    if zips:
        raise InputError(f"this holds further zips, such as {zips[0]}. Unpack it, and pass the zip that has the data.")
    raise InputError(
        "this holds no conversations.json, and no other JSON or JSON Lines file. "
        "Unpack it, or save a workbook as CSV, and pass each CSV or Markdown file by itself."
    )
