"""Facts from a file, or from any LangGraph store."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .._core import checks
from .._core import labels as names
from .._core import metadata as metadata_column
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
from .files import open_only_member
from .files import text_of as file_text
from .formats.common import EMPTY, Skipped, errors_at
from .kinds import fact_format
from .owners import ANOTHER_USER, NO_USER, listed

_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)
_EXPIRED = "expired"
_BAD_METADATA = "metadata that is too large or not an object"
_EXTRACTOR = "import"
_STORE_PAGE = 500


class _DatedClaim(NamedTuple):
    claim: Claim
    at: int | None
    user: str | None = None  # The user_id that the file gives it.
    metadata: str | None = None  # As it is stored.


@dataclass(frozen=True, kw_only=True)
class FactImporter:
    """Writes facts in bulk on the application's authority. A second import of the same facts adds nothing."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    direct_writes: DirectWrites

    def import_file(self, labels: Labels, path: Path, *, user: str | None, day_first: bool | None) -> Imported:
        """One user's facts. The file is read twice: to check all of it, and then to write it in one transaction."""
        dates = Dates(day_first)
        users = self._users_in(path, dates) - {None}
        if user is None and len(users) > 1:
            raise InputError(
                f"{path.name} holds the facts of several users: {listed(users)}. Choose one with user= (--user), or "
                "give each their own scope with memory.import_facts() (--each-user)."
            )
        if user is not None and user not in users:
            raise InputError(f"{path.name} has no user_id {user!r}. It has: {listed(users) or 'none'}.")
        skipped = Skipped()

        def chosen() -> Iterator[tuple[Labels, _DatedClaim]]:
            for dated in self._from_file(path, dates, skipped):
                if user in (None, dated.user):
                    yield labels, dated
                else:
                    skipped[NO_USER if dated.user is None else ANOTHER_USER] += 1

        return self._write(labels, [labels], chosen(), skipped)

    def import_users(self, prefix: Labels, path: Path, *, day_first: bool | None) -> Imported:
        """Each user's facts, into the scope that the prefix and their user_id name."""
        dates = Dates(day_first)
        targets = [(*prefix, user) for user in self._users_in(path, dates) if user is not None]
        if not targets:
            raise InputError(
                f"{path.name} gives no user_id. Say whose facts these are: scope.import_facts() (--scope LABEL)."
            )
        skipped = Skipped()

        def owned() -> Iterator[tuple[Labels, _DatedClaim]]:
            for dated in self._from_file(path, dates, skipped):
                if dated.user is None:
                    skipped[NO_USER] += 1
                else:
                    yield (*prefix, dated.user), dated

        return self._write(prefix, targets, owned(), skipped)

    def import_store(self, labels: Labels, store: Any, namespace: Sequence[str]) -> Imported:
        if not hasattr(store, "search") or isinstance(namespace, str) or not namespace:
            raise InputError("Pass a LangGraph store and one user's namespace in it, such as ('memories', 'ada').")
        claims = []
        skipped = Skipped()
        for item in sorted(_items_under(store, tuple(namespace)), key=lambda item: micros(item.updated_at)):
            text = redact(text_of(item.value), self.policy)
            if text.strip():
                claims.append((labels, _DatedClaim(self.direct_writes.describe(text), micros(item.updated_at))))
            else:
                skipped[EMPTY] += 1
        return self._write(labels, [labels], claims, skipped)

    def _write(
        self, reported: Labels, targets: list[Labels], claims: Iterable[tuple[Labels, _DatedClaim]], skipped: Skipped
    ) -> Imported:
        """`targets` are the scopes that the claims go to, and `reported` is the one that the result names."""
        for labels in targets:
            self.queue.consolidate_pending(labels)
        read = added = 0
        with self.db.write() as tx:
            if len(targets) > 1:
                for labels in sorted(targets):  # In one order, so that two imports can't wait for each other.
                    scopes.lock(tx, labels)
            for labels, dated in claims:
                read += 1
                scope = scopes.lock(tx, labels)
                if _was_imported(tx, scope, dated):
                    continue
                time = self.clock.now() if dated.at is None else dated.at
                citation = Citation.direct(dated.claim.text, time, _EXTRACTOR)._replace(metadata=dated.metadata)
                self.direct_writes.write(tx, scope, dated.claim, citation)
                added += 1
        self.wakeup.records_changed()
        return Imported(scope=reported, read=read, added=added, model_calls=0, skipped=dict(+skipped))

    def _users_in(self, path: Path, dates: Dates) -> set[str | None]:
        """The first pass. None is among the users if some fact names none."""
        skipped = Skipped()
        users = {dated.user for dated in self._from_file(path, dates, skipped)}
        if not users and not skipped[_EXPIRED]:
            raise InputError(f"{path.name} has no facts.")
        dates.end_first_pass()
        return users

    def _from_file(self, path: Path, dates: Dates, skipped: Skipped) -> Iterator[_DatedClaim]:
        with open_only_member(path) as member, file_text(member) as text:
            for line, cells, metadata in fact_format(path, member)(text, skipped):
                with errors_at(f"line {line}"):
                    claim = self._claim(cells)
                    claim.expires_at = dates.read(cells.get("expires"))
                    user = names.name(cells["user"], "A user_id") if cells.get("user") else None
                    dated = _DatedClaim(claim, dates.read(cells.get("at")), user)
                if claim.expires_at is not None and claim.expires_at <= self.clock.now():
                    skipped[_EXPIRED] += 1
                else:
                    yield dated._replace(metadata=self._stored_metadata(metadata, skipped))

    def _stored_metadata(self, metadata: Any, skipped: Skipped) -> str | None:
        """Another program's metadata may be beyond our limits, which is no reason to refuse its fact."""
        try:
            return metadata_column.stored(metadata or None, self.policy)
        except InputError:
            skipped[_BAD_METADATA] += 1
            return None

    def _claim(self, cells: dict[str, str]) -> Claim:
        if max(map(len, cells.values())) > self.policy.max_message_chars:
            raise InputError(
                f"a fact is longer than the limit of {self.policy.max_message_chars:,} characters. "
                "Split it, or raise Policy.max_message_chars."
            )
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


def _was_imported(tx: Tx, scope: ScopeRow, dated: _DatedClaim) -> bool:
    """Whether an earlier import gave these words, with this time and this metadata if the claim has them."""
    claim = dated.claim
    entity = entity_of(claim.entity, None, scope.labels)
    twins = records.facts_worded(tx, scope.id, entity, wording_digest(claim.text))
    if claim.attribute:
        twins = [twin for twin in twins if twin.attribute in (claim.attribute, None)]
    for citation in records.citations_of(tx, [twin.seq for twin in twins]):
        same_words = citation.extractor == _EXTRACTOR and citation.quote == claim.text
        if same_words and dated.at in (None, citation.at) and dated.metadata in (None, citation.metadata):
            return True
    return False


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
