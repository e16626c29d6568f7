"""The standing part of what an agent is given: who the user is, how to answer, and where things were left."""

from collections.abc import Container, Sequence
from datetime import datetime
from typing import NamedTuple

from ..._core.attributes import STANDING
from ..._core.blocks import RECALLED, block, block_lines
from ..._core.entities import UNNAMED_PROJECT
from ..._core.filters import Filter
from ..._core.policy import Policy
from ..._core.records import Considered
from ..._core.rows import RecordRow
from ..._core.text import clip, sentences
from ..._core.times import micros
from ..._db import records
from ..._db.base import Tx
from ..._db.codecs.given import Given
from ..._db.scopes import ScopeRow
from ..consolidate.summary import is_empty
from ..user_zone import local_now
from . import render
from .outdated import Outdated, Standing

_SHARE = 0.6  # of the tokens; the rest is kept for hits
_CONFLICTS = 2
_LOGGED_FACTS = 100
_OUTDATED_CHARS = 200  # Enough to tell which earlier line is meant.


class Readable(NamedTuple):
    """The scopes that a request reads. The user's own may not exist yet."""

    own: ScopeRow | None
    shared: Sequence[ScopeRow]
    personal: ScopeRow | None = None  # The one among `shared` that holds the facts about the user.
    where: Filter | None = None  # Only the records whose metadata passes this are read.

    @property
    def users(self) -> ScopeRow | None:
        """The scope that knows the user."""
        return self.personal or self.own

    @property
    def scopes(self) -> list[ScopeRow]:
        return [self.own, *self.shared] if self.own else list(self.shared)


class Brief(NamedTuple):
    text: str
    considered: list[Considered]
    until: int | None = None  # when the first of its records expires

    @property
    def ids(self) -> list[str]:
        """Of the records that it shows, in its order."""
        return [record.id for record in self.considered if record.verdict == "brief"]


class News(NamedTuple):
    """What one turn gives of the brief."""

    text: str
    given: Given


def build(tx: Tx, readable: Readable, session: str, policy: Policy, *, now: datetime, tokens: int) -> Brief:
    builder = _Builder(tx, policy, local_now(tx, readable.users, now), tokens)
    builder.add_all(readable, session)
    return builder.finish()


def news(
    tx: Tx,
    readable: Readable,
    session: str,
    policy: Policy,
    *,
    now: datetime,
    tokens: int,
    given: Container[str],
    outdated: Sequence[RecordRow],
) -> News:
    """For a model that has been `given` some records: which of them no longer hold, and the rest of the brief."""
    builder = _Builder(tx, policy, local_now(tx, readable.users, now), tokens)
    builder.add_all(readable, session)
    ended = [fact for fact in outdated if not _holds_again(tx, fact)]
    lines = [f"- [recalled earlier, no longer holds] {clip(fact.text, _OUTDATED_CHARS)}" for fact in ended]
    current: list[str] = []
    for line, ids in builder.lines():
        if not all(record_id in given for record_id in ids):
            lines.append(line)
            current += ids
    return News(block(RECALLED, lines), Given(current=current, ended=[fact.id for fact in ended]))


def _holds_again(tx: Tx, ended: RecordRow) -> bool:
    """A fact that comes back, as after a fork or a temporary state, is a new version with the same words."""
    return any(version.state == "live" and version.text == ended.text for version in records.versions(tx, ended))


class _Builder:
    def __init__(self, tx: Tx, policy: Policy, now: datetime, tokens: int) -> None:
        self._tx, self._policy, self._now = tx, policy, micros(now)
        self._block = render.Block(int(tokens * _SHARE), policy, now)
        self._considered: list[Considered] = []
        self._shown: list[Sequence[RecordRow]] = []  # The records of each line.

    def add_all(self, readable: Readable, session: str) -> None:
        """Shared scopes add only their pinned facts: whom their other facts are about is not this user."""
        own = readable.own or readable.personal
        if own is None:
            self.add_facts(self.standing_facts(readable))
            return
        outdated = Outdated(self._tx, own.id, readable.personal)
        challengers = [fact for fact in outdated.disputed if not fact.expired(self._now)]
        doubted = {fact.lineage for fact in challengers}
        self.add_facts([fact for fact in self.standing_facts(readable) if fact.lineage not in doubted])
        passing = [fact for fact in challengers if fact.passes(readable.where)]
        self.add_conflicts(passing[-_CONFLICTS:], readable.where)
        if last := records.last_summary(self._tx, own.id, session, readable.where):
            self.add_summary(last, outdated)

    def lines(self) -> list[tuple[str, list[str]]]:
        """Each line so far, with the ids of the records that it shows."""
        shown = zip(block_lines(self._block.text), self._shown, strict=True)
        return [(line, [row.id for row in rows]) for line, rows in shown]

    def standing_facts(self, readable: Readable) -> list[RecordRow]:
        facts: list[RecordRow] = []
        for scope in readable.scopes:
            if scope in (readable.own, readable.personal):
                standing = records.standing_facts(self._tx, scope.id, STANDING)
                facts += dict.fromkeys([*_about_the_user(standing), *_rules_of_the_project(standing, scope)])
            else:
                facts += records.standing_facts(self._tx, scope.id, ())
        return [fact for fact in facts if fact.passes(readable.where) and not fact.expired(self._now)]

    def add_facts(self, facts: Sequence[RecordRow]) -> None:
        by_priority = sorted(facts, key=lambda fact: (fact.pinned, fact.importance, fact.seq), reverse=True)
        for place, fact in enumerate(by_priority[:_LOGGED_FACTS]):
            if place < self._policy.max_brief_facts:
                self._note(self._block.add_fact(fact), fact)
            else:
                self._considered.append(Considered(fact.id, "cap", None, {}))

    def add_conflicts(self, challengers: Sequence[RecordRow], where: Filter | None) -> None:
        for challenger in challengers:
            for current in records.versions(self._tx, challenger):
                if current.state == "live" and current.passes(where):
                    question = render.question(current, challenger)
                    self._note(self._block.add_line("unresolved; ask the user", question), current, challenger)

    def add_summary(self, summary: RecordRow, outdated: Outdated) -> None:
        if summary.expired(self._now) or is_empty(summary):
            return
        still_true = [
            sentence
            for sentence in sentences(summary.text)
            if outdated.of_passage(summary, sentence) is Standing.CURRENT
        ]
        if still_true:
            self._note(self._block.add_summary(summary, " ".join(still_true)), summary)

    def finish(self) -> Brief:
        expiries = [row.expires_at for rows in self._shown for row in rows if row.expires_at]
        return Brief(self._block.text, self._considered, min(expiries, default=None))

    def _note(self, fits: bool, *rows: RecordRow) -> None:
        self._considered += (Considered(row.id, "brief" if fits else "cap", None, {}) for row in rows)
        if fits:
            self._shown.append(rows)


def _rules_of_the_project(facts: Sequence[RecordRow], scope: ScopeRow) -> list[RecordRow]:
    names = {UNNAMED_PROJECT, *(label.casefold() for label in scope.labels)}
    return [fact for fact in facts if fact.category == "style" and fact.entity in names]


def _about_the_user(facts: Sequence[RecordRow]) -> list[RecordRow]:
    """The pinned facts and the user's. Where only one named speaker has spoken of themselves, that is the user too."""
    spoken = [fact for fact in facts if fact.speaker]
    named = {fact.entity for fact in spoken if fact.entity == (fact.speaker or "").casefold()}
    user_is_named = any(fact.entity == "user" for fact in spoken)
    entities = {"user", *named} if len(named) == 1 and not user_is_named else {"user"}
    return [fact for fact in facts if fact.pinned or fact.entity in entities]
