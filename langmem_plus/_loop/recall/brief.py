"""The standing part of what an agent is given: who the user is, how to answer, and where things were left."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._core.attributes import STANDING
from ..._core.policy import Policy
from ..._core.records import Considered
from ..._core.rows import RecordRow
from ..._core.text import sentences
from ..._core.times import span
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..consolidate.summary import is_empty
from . import render
from .outdated import Outdated

_SHARE = 0.6  # of the tokens; the rest is kept for hits
_CONFLICTS = 2


class Brief(NamedTuple):
    text: str
    considered: list[Considered]
    until: int | None = None  # when the first of its records expires


def build(
    tx: Tx, heads: Sequence[ScopeRow], own: ScopeRow | None, session: str, policy: Policy, now: int, tokens: int
) -> Brief:
    """Shared scopes add only their pinned facts: whom their other facts are about is not this user."""
    block, considered, rows = render.Block(int(tokens * _SHARE)), list[Considered](), list[RecordRow]()

    def offer(line: str, *shown: RecordRow, fits: bool = True) -> None:
        fits = fits and block.add(line)
        considered.extend(Considered(row.id, "brief" if fits else "cap", None, {}) for row in shown)
        rows.extend(shown if fits else ())

    outdated = Outdated(tx, own.id) if own else None
    disputes = [each for each in (outdated.disputed if outdated else []) if not each.expired(now)]
    doubted = {each.lineage for each in disputes}
    facts = [
        fact
        for head in heads
        for fact in _own(records.standing_facts(tx, head.id, STANDING if head is own else ()))
        if not fact.expired(now) and fact.lineage not in doubted
    ]
    for count, fact in enumerate(sorted(facts, key=lambda fact: (-fact.pinned, -fact.importance, -fact.seq))[:100]):
        offer(fact_line(fact, policy, now), fact, fits=count < policy.max_brief_facts)
    for challenger in disputes[-_CONFLICTS:]:
        for current in (each for each in records.versions(tx, challenger) if each.state == "live"):
            offer(f"- [unresolved; ask the user] {render.question(current, challenger)}", current, challenger)
    if own and outdated and (last := records.last_summary(tx, own.id, session)) and not last.expired(now):
        text = " ".join(each for each in sentences(last.text) if not outdated.covers(last, each))
        if text and not is_empty(last):
            offer(render.line(last, text), last)
    return Brief(block.text, considered, min((row.expires_at for row in rows if row.expires_at), default=None))


def _own(facts: Sequence[RecordRow]) -> list[RecordRow]:
    """The pinned facts and the user's. Where only one named speaker has spoken of themselves, that is the user too."""
    named = {fact.entity for fact in facts if fact.speaker and fact.entity == fact.speaker.casefold()}
    sole = named if len(named) == 1 and not any(fact.entity == "user" and fact.speaker for fact in facts) else ()
    return [fact for fact in facts if fact.pinned or fact.entity == "user" or fact.entity in sole]


def fact_line(fact: RecordRow, policy: Policy, now: int) -> str:
    old = now - (fact.confirmed_at or fact.at) > span(policy.confirm_after)
    return render.line(fact, note="; old, confirm it if it matters" if old else "")
