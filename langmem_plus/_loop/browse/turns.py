"""What a model had from memory when it gave an answer, which is more than one entry of the injection log."""

from collections import defaultdict
from dataclasses import dataclass

from ..._core.records import Considered, Injection
from ..._db import browsing
from ..._db.base import Tx
from ..._db.logs import InjectionRow


@dataclass(frozen=True, kw_only=True)
class Outline:
    """All that a conversation shows beside an answer, as ids and counts. Whole injections would be slow to send."""

    injection: str
    news: list[str]
    brief: list[str]
    carried: int
    dropped: int


@dataclass(frozen=True, kw_only=True)
class Seen:
    injection: Injection  # Made for the user's request.
    reminders: list[Injection]  # The lessons that were added when a tool failed.
    carried: list[str]  # The ids of the other records that were still in the request from earlier turns.

    @property
    def kept(self) -> list[Considered]:
        """What was given in this turn."""
        return [item for each in (self.injection, *self.reminders) for item in each.kept]

    def outline(self) -> Outline:
        return Outline(
            injection=self.injection.id,
            news=list(dict.fromkeys(item.id for item in self.kept if item.verdict != "brief")),
            brief=[item.id for item in self.kept if item.verdict == "brief"],
            carried=len(self.carried),
            dropped=len(self.injection.dropped),
        )


class SessionLog:
    """A session's injections, as turns. A turn goes by the `seq` of its first entry."""

    def __init__(self, tx: Tx, scope_id: int, session: str) -> None:
        self.entries: list[InjectionRow] = []
        self.turns: dict[int, list[InjectionRow]] = defaultdict(list)
        self._turn_of: dict[int, int] = {}
        for turn, entry in browsing.entries_with_turns(tx, scope_id, session):
            self.entries.append(entry)
            self.turns[turn].append(entry)
            self._turn_of[entry.seq] = turn
        self._links = {entry.id: entry.link() for entry in self.entries}

    def whole_turn(self, seq: int) -> list[InjectionRow]:
        """The entries of the turn that this one belongs to."""
        return self.turns[self._turn_of[seq]]

    def seen_at(self, seq: int) -> Seen:
        """By the model call that this entry was made for."""
        first, *later = (entry for entry in self.whole_turn(seq) if entry.seq <= seq)
        injection = first.public()
        listed = {item.id for item in injection.kept}
        carried = [record_id for record_id in self._given_before(first) if record_id not in listed]
        return Seen(injection=injection, reminders=[entry.public() for entry in later], carried=carried)

    def _given_before(self, entry: InjectionRow) -> list[str]:
        """The latest first, as far back as the log still reaches."""
        ids: list[str] = []
        link = self._links.get(entry.parent or "")
        while link:
            ids += [*link.given.current, *link.given.ended]
            link = self._links.get(link.parent or "")
        return list(dict.fromkeys(ids))
