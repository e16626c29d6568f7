"""Facts from a CSV file, or from any LangGraph store."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from unicodedata import normalize

from .._core import checks
from .._core.attributes import entity_of
from .._core.clock import AppClock
from .._core.errors import InputError
from .._core.imported import Imported
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.redact import redact, redact_field
from .._core.rows import Citation, Claim
from .._core.text import text_of
from .._core.times import micros
from .._core.wording import wording_digest
from .._db import records, scopes
from .._db.base import Database, Tx
from .._db.scopes import ScopeRow
from .._loop.consolidate.direct import DirectWrites
from .._loop.consolidate.queue import JobQueue
from .._loop.wakeup import Wakeup
from .dates import Dates
from .files import open_text

# A heading, without case, spaces or punctuation, and the column that it stands for.
_COLUMNS = {
    **dict.fromkeys(("text", "fact", "memory", "content"), "text"),
    **dict.fromkeys(("at", "date", "time", "timestamp", "createdat"), "at"),
    **{name: name for name in ("attribute", "value", "entity", "category", "confidence", "importance", "pinned")},
}
_PROSE_COLUMNS = ("text", "value")
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)
_ABSENT = ("n/a", "#n/a", "na", "null", "none", "nan", "-")
_DELIMITERS = ",;\t|"
_PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"
_CODE_FENCE = ["```"]  # The last row of a table that was copied from a chat.
_HEADER_WITHIN_LINES = 20
_EXTRACTOR = "import"
_STORE_PAGE = 500


class _DatedClaim(NamedTuple):
    claim: Claim
    at: int | None


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]  # An unknown column is named "".


@dataclass(frozen=True, kw_only=True)
class FactImporter:
    """Writes facts in bulk on the application's authority. A second import of the same facts adds nothing."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    direct_writes: DirectWrites

    def import_csv(self, labels: Labels, path: Path, day_first: bool | None) -> Imported:
        """Read the file twice: first to check all of it, and then to write it in one transaction."""
        dates = Dates(day_first)
        count = sum(1 for _ in self._from_csv(path, dates))
        if not count:
            raise InputError(f"{path.name} has a header but no facts.")
        dates.end_first_pass()
        return self._write(labels, self._from_csv(path, dates))

    def import_store(self, labels: Labels, store: Any, namespace: Sequence[str]) -> Imported:
        if not hasattr(store, "search") or isinstance(namespace, str) or not namespace:
            raise InputError("Pass a LangGraph store and one user's namespace in it, such as ('memories', 'ada').")
        claims = []
        for item in sorted(_items_under(store, tuple(namespace)), key=lambda item: micros(item.updated_at)):
            text = redact(text_of(item.value), self.policy)
            if text.strip():
                claims.append(_DatedClaim(self.direct_writes.describe(text), micros(item.updated_at)))
        return self._write(labels, claims)

    def _write(self, labels: Labels, claims: Iterable[_DatedClaim]) -> Imported:
        self.queue.consolidate_pending(labels)
        read = added = 0
        with self.db.write() as tx:
            for claim, at in claims:
                read += 1
                scope = scopes.lock(tx, labels)
                if _was_imported(tx, scope, claim, at):
                    continue
                time = self.clock.now() if at is None else at
                self.direct_writes.write(tx, scope, claim, Citation.direct(claim.text, time, _EXTRACTOR))
                added += 1
        self.wakeup.records_changed()
        return Imported(scope=labels, read=read, added=added, model_calls=0)

    def _from_csv(self, path: Path, dates: Dates) -> Iterator[_DatedClaim]:
        with open_text(path) as text:
            header = _read_header(text)
            rows = csv.reader(text, delimiter=header.delimiter, skipinitialspace=header.delimiter != "\t", strict=True)
            line = header.line + 1  # Where the row begins: a quoted cell can span lines.
            try:
                for row in rows:
                    if cells := _cells_of(row, header):
                        yield _DatedClaim(self._claim(cells), dates.read(cells.get("at")))
                    line = header.line + rows.line_num + 1
            except (InputError, csv.Error) as error:
                raise InputError(f"line {line}: {error}") from error

    def _claim(self, cells: dict[str, str]) -> Claim:
        attribute = cells.get("attribute")
        value = redact_field(attribute, cells.get("value", ""), self.policy)
        text = redact_field(attribute, cells.get("text", ""), self.policy) or value
        if not text:
            raise InputError("the row has neither a text nor a value.")
        claim = self.direct_writes.describe(text, attribute=attribute or None, value=value or None)
        claim.entity = cells.get("entity") or "user"
        claim.category = cells.get("category") or claim.category
        claim.confidence = _share(cells, "confidence", default=1.0)
        claim.importance = _share(cells, "importance", default=claim.importance)
        claim.pinned = _yes_or_no(cells, "pinned")
        return claim


def _items_under(store: Any, namespace: tuple[str, ...]) -> list[Any]:
    items = {}  # By key, since pages overlap if the store is written meanwhile.
    for offset in itertools.count(0, _STORE_PAGE):
        page = store.search(namespace, limit=_STORE_PAGE, offset=offset, refresh_ttl=False)
        for item in page:
            items[item.namespace, item.key] = item
        if len(page) < _STORE_PAGE:
            break
    return list(items.values())


def _was_imported(tx: Tx, scope: ScopeRow, claim: Claim, at: int | None) -> bool:
    """Whether an earlier import gave these words, for this time if the claim has one."""
    entity = entity_of(claim.entity, None, scope.labels)
    twins = records.facts_worded(tx, scope.id, entity, wording_digest(claim.text))
    if claim.attribute:
        twins = [twin for twin in twins if twin.attribute in (claim.attribute, None)]
    for citation in records.citations_of(tx, [twin.seq for twin in twins]):
        if citation.extractor == _EXTRACTOR and citation.quote == claim.text and at in (None, citation.at):
            return True
    return False


def _read_header(text: TextIO) -> _Header:
    """Read up to the header, past any title."""
    for number, line in enumerate(itertools.islice(text, _HEADER_WITHIN_LINES), 1):
        readings = [_Header(number, delimiter, _columns(line.split(delimiter))) for delimiter in _DELIMITERS]
        header = max(readings, key=lambda reading: len(_known_columns(reading)))
        known = _known_columns(header)
        if "text" in known or {"attribute", "value"} <= set(known):
            if repeated := [name for name in known if known.count(name) > 1]:
                raise InputError(f"line {number}: two columns both give the {repeated[0]}. Remove or rename one.")
            return header
    raise InputError("line 1: no header was found. Name a column 'text', or two columns 'attribute' and 'value'.")


def _known_columns(header: _Header) -> list[str]:
    return [name for name in header.columns if name]


def _columns(headings: Iterable[str]) -> list[str]:
    bare = (re.sub(r"[\W_]", "", normalize("NFKC", heading).casefold()) for heading in headings)
    return [_COLUMNS.get(heading, "") for heading in bare]


def _cells_of(row: list[str], header: _Header) -> dict[str, str] | None:
    """A row's cells by column. None for an empty row, the header once more, or a code fence."""
    cells = [cell.strip(_PADDING).replace("\r\n", "\n").replace("\xa0", " ") for cell in row]
    if any(cells[len(header.columns) :]):
        raise InputError(f"there are more cells than columns. Put quotes round text that has a {header.delimiter!r}.")
    if not any(cells) or _columns(cells) == header.columns or cells == _CODE_FENCE:
        return None
    by_column = {"text": ""}
    for column, cell in zip(header.columns, cells, strict=False):
        if column in _PROSE_COLUMNS:  # Kept as written: "None" can be a real value.
            by_column[column] = cell
        elif cell.lower() not in _ABSENT:
            by_column[column] = normalize("NFKC", cell)
    return by_column


def _share(cells: dict[str, str], column: str, *, default: float) -> float:
    cell = cells.get(column)
    if not cell:
        return default
    try:
        number = float(cell.rstrip("% \xa0").replace(",", "."))
    except ValueError:
        raise InputError(f"{column} must be a number from 0 to 1, not {cell!r}.") from None
    if cell.endswith("%"):
        number /= 100
    return checks.share(number, column)


def _yes_or_no(cells: dict[str, str], column: str) -> bool:
    cell = cells.get(column, "")
    if cell.lower() not in _TRUTH:
        raise InputError(f"{column} must be yes or no, not {cell!r}.")
    return _TRUTH[cell.lower()]
