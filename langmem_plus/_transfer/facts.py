"""Facts from a CSV file, or from any LangGraph store."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO
from unicodedata import normalize

from .._core import checks
from .._core.attributes import gist
from .._core.clock import AppClock
from .._core.errors import InputError
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.records import Imported
from .._core.redact import redact, redact_field
from .._core.rows import Citation, Claim
from .._core.text import digest, text_of
from .._core.times import micros
from .._db import records, scopes
from .._db.base import Database
from .._loop.consolidate import direct
from .._loop.consolidate.direct import DirectWrites
from .._loop.consolidate.ledger import entity_of
from .._loop.consolidate.queue import JobQueue
from .._loop.wakeup import Wakeup
from .dates import Dates
from .files import open_text

_COLUMNS = {
    **dict.fromkeys(("text", "fact", "memory", "content"), "text"),
    **dict.fromkeys(("at", "date", "time", "timestamp", "createdat"), "at"),
    **{name: name for name in ("attribute", "value", "entity", "category", "confidence", "importance", "pinned")},
}
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)
_ABSENT = ("n/a", "#n/a", "na", "null", "none", "nan", "-")
_HEADER_WITHIN = 20
_EXTRACTOR = "import"
_PAGE = 500
Dated = tuple[Claim, int | None]


@dataclass(frozen=True, kw_only=True)
class FactImporter:
    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    direct_writes: DirectWrites

    def import_csv(self, labels: Labels, path: Path, day_first: bool | None) -> Imported:
        dates = Dates(day_first)
        if not sum(1 for _ in self._from_csv(path, dates)):
            raise InputError(f"{path.name} has a header but no facts.")
        dates.learning = False
        return self._write(labels, self._from_csv(path, dates))

    def import_store(self, labels: Labels, store: Any, namespace: Sequence[str]) -> Imported:
        if not hasattr(store, "search") or isinstance(namespace, str) or not namespace:
            raise InputError("Pass a LangGraph store and one user's namespace in it, such as ('memories', 'ada').")
        found: dict[object, Any] = {}
        for offset in itertools.count(0, _PAGE):
            page = store.search(tuple(namespace), limit=_PAGE, offset=offset, refresh_ttl=False)
            found |= {(item.namespace, item.key): item for item in page}
            if len(page) < _PAGE:
                break
        texts = ((redact(text_of(item.value), self.policy), micros(item.updated_at)) for item in found.values())
        dated = sorted(
            ((direct.describe(text, None, None, None), at) for text, at in texts if text.strip()),
            key=lambda each: each[1],
        )
        return self._write(labels, dated)

    def _write(self, labels: Labels, claims: Iterable[Dated]) -> Imported:
        self.queue.consolidate_pending(labels)
        read = added = 0
        with self.db.write() as tx:
            for claim, at in claims:
                read, head = read + 1, scopes.lock(tx, labels)
                twins = records.facts_worded(
                    tx, head.id, entity_of(claim.entity, None, labels), digest(gist(claim.text))
                )
                citations = records.citations_of(
                    tx, [twin.seq for twin in twins if twin.attribute in (claim.attribute, None) or not claim.attribute]
                )
                if not any(
                    (citation.extractor, citation.quote) == (_EXTRACTOR, claim.text) and at in (None, citation.at)
                    for citation in citations
                ):
                    time = self.clock.now() if at is None else at
                    self.direct_writes.write(tx, head, claim, Citation.direct(claim.text, time, _EXTRACTOR))
                    added += 1
        self.wakeup.records_changed()
        return Imported(labels, read, added, 0)

    def _from_csv(self, path: Path, dates: Dates) -> Iterator[Dated]:
        with open_text(path) as text:
            skipped, delimiter, header = _header(text)
            rows = csv.reader(text, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
            line = skipped + 1
            try:
                for row in rows:
                    cells = [
                        cell.strip(" \t\r\n\xa0\ufeff\u200b\x1a").replace("\r\n", "\n").replace("\xa0", " ")
                        for cell in row
                    ]
                    if any(cells[len(header) :]):
                        raise InputError(
                            f"there are more cells than columns. Put quotes round text that has a {delimiter!r}."
                        )
                    if any(cells) and _named(cells) != header and cells != ["```"]:
                        yield self._claim(dict(zip(header, cells, strict=False)), dates)
                    line = skipped + rows.line_num + 1
            except (InputError, csv.Error) as error:
                raise InputError(f"line {line}: {error}") from error

    def _claim(self, cells: dict[str, str], dates: Dates) -> Dated:
        prose = {name: cells[name] for name in ("text", "value") if name in cells}
        cells = {name: normalize("NFKC", cell) for name, cell in cells.items() if cell.lower() not in _ABSENT} | prose
        value = redact_field(cells.get("attribute"), cells.get("value", ""), self.policy)
        if not (text := redact_field(cells.get("attribute"), cells.get("text", ""), self.policy) or value):
            raise InputError("the row has neither a text nor a value.")
        claim = direct.describe(text, cells.get("attribute") or None, value or None, None)
        claim.entity, claim.category = cells.get("entity") or "user", cells.get("category") or claim.category
        claim.confidence = _share(cells, "confidence", 1.0)
        claim.importance = _share(cells, "importance", claim.importance)
        if (pinned := _TRUTH.get(cells.get("pinned", "").lower())) is None:
            raise InputError(f"pinned must be yes or no, not {cells['pinned']!r}.")
        claim.pinned = pinned
        return claim, dates.read(cells.get("at"))


def _named(cells: Iterable[str]) -> list[str]:
    return [_COLUMNS.get(re.sub(r"[\W_]", "", normalize("NFKC", cell).casefold()), "") for cell in cells]


def _header(text: TextIO) -> tuple[int, str, list[str]]:
    """Read up to the header, past any title, and give its line, its delimiter and its columns."""
    for number, line in enumerate(itertools.islice(text, _HEADER_WITHIN), 1):
        options = ((delimiter, _named(line.split(delimiter))) for delimiter in ",;\t|")
        delimiter, header = max(options, key=lambda option: sum(map(bool, option[1])))
        if "text" in header or {"attribute", "value"} <= set(header):
            if repeated := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"line {number}: two columns both give the {repeated[0]}. Remove or rename one.")
            return number, delimiter, header
    raise InputError("line 1: no header was found. Name a column 'text', or two columns 'attribute' and 'value'.")


def _share(cells: dict[str, str], name: str, default: float) -> float:
    if not (cell := cells.get(name)):
        return default
    try:
        number = float(cell.rstrip("% \xa0").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        raise InputError(f"{name} must be a number from 0 to 1, not {cell!r}.") from None
    return checks.share(number, name)
