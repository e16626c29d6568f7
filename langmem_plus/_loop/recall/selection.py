"""The part of what a model is given that depends on the request: a walk down the ranking, under the token budget."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ..._core.blocks import escape
from ..._core.clock import AppClock
from ..._core.policy import Policy
from ..._core.records import USUAL_KINDS, Considered, Kind
from ..._core.rows import Citation, RecordRow
from ..._db import records
from ..._db.base import Database, Tx
from ..lessons import skills
from ..procedures import Procedures
from ..user_zone import local_now
from .brief import Readable
from .candidates import Search
from .gate import Gate
from .head_start import EarlyQuery
from .outdated import Outdated, OutdatedCache
from .pointed_at import PointedAt
from .query import Exchange, Filters, Need, Query, Visible
from .ranked import Found, Ranked
from .search import Searcher
from .walk import Walk

_DEPTH = 40  # About as many short excerpts as the default budget holds.
_FRESH = 200


@dataclass(frozen=True, kw_only=True)
class LookUp:
    """One request's look-up."""

    text: str
    readable: Readable
    earlier: Sequence[Exchange] = ()
    visible: Visible | None = None
    given: frozenset[str] = frozenset()  # The ids of records that the model has been given already.
    blocks: Sequence[str] = ()  # Those that the request carries from earlier turns.
    early_query: EarlyQuery | None = None
    max_tokens: int
    on_request: bool = False  # The model asked for this search, so it gets the best there is, and the facts' ids.

    def shows(self, session: str | None, seq: float | None) -> bool:
        """Whether the model's window has this message."""
        return self.visible is not None and self.visible.shows(session, seq)


class Relevant(NamedTuple):
    query: str  # As it may be logged.
    text: str = ""
    kept: Sequence[Found] = ()
    shown: Sequence[str] = ()  # What was shown of each.
    considered: Sequence[Considered] = ()


@dataclass(kw_only=True)
class _Read:
    """What the database says of a search's hits."""

    now: datetime
    found: list[Found]
    pointed_at: list[Found]
    fresh: dict[int, RecordRow]  # Until a session is consolidated, its messages stand in for their facts.
    outdated: dict[int, Outdated] = field(default_factory=dict)  # By scope.
    citations: dict[int, list[Citation]] = field(default_factory=lambda: defaultdict(list))  # By fact.


@dataclass(frozen=True, kw_only=True)
class Selection:
    db: Database
    policy: Policy
    clock: AppClock
    searcher: Searcher
    gate: Gate
    procedures: Procedures | None
    pointed_at: PointedAt
    outdated: OutdatedCache

    def look_up(self, request: LookUp) -> Relevant:
        query = self._query(request)
        searched = request.readable.scopes
        if not searched or not (self.policy.max_hits or request.on_request):
            return Relevant(query.text)
        filters = Filters(
            kinds=self._kinds(request), for_model=True, visible=request.visible, where=request.readable.where
        )
        search, ranked = Search(query, None, filters, 0), list[Ranked]()
        is_wanted = request.on_request or query.need is not Need.NOTHING
        if is_wanted and self.searcher.may_find(searched, search):
            search = self.searcher.prepare(query, filters, _DEPTH, request.early_query)
            ranked = self.searcher.rank(searched, search)
        need = Need.PAST if request.on_request or any(hit.speaker_is_named for hit in ranked) else query.need
        with self.db.read() as tx:
            read = self._read(tx, request, query, self.searcher.load(tx, ranked, search))
        found = self.searcher.rerank(query, read.found)

        walk = Walk(
            policy=self.policy,
            query=query,
            now=read.now,
            max_tokens=request.max_tokens,
            given=request.given,
            visible=request.visible,
            outdated=read.outdated,
            citations=read.citations,
            fresh=read.fresh,
            on_request=request.on_request,
            asks_about_past=need is Need.PAST,
        )
        walk.take_skills(self._new_skills(request))
        walk.take(self._in_order(request, search, need, found, read))
        return Relevant(query.text, walk.text, walk.kept, walk.shown, walk.considered)

    def _query(self, request: LookUp) -> Query:
        early = request.early_query
        if early and early.serves(request.text, request.earlier):
            return early.query
        return self.searcher.read_query(request.text, request.readable.users, request.earlier)

    def _kinds(self, request: LookUp) -> Sequence[Kind]:
        has_fresh = request.readable.own is not None and request.readable.own.has_jobs
        wants_messages = self.policy.max_excerpts or has_fresh or request.on_request
        kinds: Sequence[Kind] = USUAL_KINDS if wants_messages else ("fact", "summary")
        return kinds if self.policy.lessons == "off" else (*kinds, "lesson")

    def _new_skills(self, request: LookUp) -> list[skills.Skill]:
        """The procedures that bear on the request, and that the model has not been given."""
        found = skills.relevant(self.procedures.skills, request.text) if self.procedures else []
        return [skill for skill in found if not any(escape(f"[{skill.label}]") in block for block in request.blocks)]

    def _read(self, tx: Tx, request: LookUp, query: Query, found: list[Found]) -> _Read:
        own = request.readable.own
        waiting = records.unconsolidated(tx, own.id, _FRESH) if own and own.has_jobs else []
        read = _Read(
            now=local_now(tx, request.readable.users, self.clock.today()),
            found=found,
            pointed_at=self.pointed_at.facts(tx, query, request.readable, found),
            fresh={row.seq: row for row in waiting if row.passes(request.readable.where)},
        )
        found = [*found, *read.pointed_at]
        in_play = {hit.scope.id for hit in found} | {row.scope for row in waiting}
        for scope in request.readable.scopes:
            if scope.id in in_play:
                personal = request.readable.personal if scope is own else None
                read.outdated[scope.id] = self.outdated.of(tx, scope, personal)
        if facts := [hit.row.seq for hit in found if hit.row.kind == "fact"]:
            for citation in records.citations_of(tx, facts):
                read.citations[citation.record].append(citation)
        return read

    def _in_order(self, request: LookUp, search: Search, need: Need, found: list[Found], read: _Read) -> list[Found]:
        """The hits with their strengths. What must not be missed comes first, and the rest as ranked."""
        # A fact that the window shows will not be given, so it raises the bar for no other.
        shown = [hit for hit in found if request.shows(hit.row.session, hit.row.turn)]
        unseen = [hit for hit in found if not request.shows(hit.row.session, hit.row.turn)]
        weighed = self._weighed(request, search, need, unseen, read)
        weighed.sort(key=lambda hit: not (hit.row.kind == "fact" and self.gate.is_vital(hit)))
        first = self._corrections(request, read)
        first += [_with_strength(hit, max(1.0, self.policy.gate)) for hit in read.pointed_at]
        placed = {hit.row.seq for hit in first}
        rest = [*weighed, *(_with_strength(hit, self.policy.gate) for hit in shown)]
        return [*first, *(hit for hit in rest if hit.row.seq not in placed)]

    def _weighed(self, request: LookUp, search: Search, need: Need, found: list[Found], read: _Read) -> list[Found]:
        if request.on_request:
            strengths = [max(hit.score, self.policy.gate) for hit in found]
        else:
            strengths = self.gate.strengths(search, need, found, read.fresh)
        return [_with_strength(hit, strength) for hit, strength in zip(found, strengths, strict=True)]

    def _corrections(self, request: LookUp, read: _Read) -> list[Found]:
        """Messages that change who the user is or how to answer. They serve as the brief does until they are in it."""
        if request.readable.own is None or request.on_request:
            return []
        now = self.clock.now()
        return [
            Found(request.readable.own, row, score=0.0, parts={"gate": max(1.0, self.policy.gate)})
            for row in read.fresh.values()
            if row.is_notable and not row.expired(now) and not request.shows(row.session, row.seq)
        ]


def _with_strength(hit: Found, strength: float) -> Found:
    return hit._replace(parts=hit.parts | {"gate": round(strength, 4)})
