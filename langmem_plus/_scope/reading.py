"""Searching and listing what is held."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._core import checks
from .._core.attributes import canonical
from .._core.display import Listing
from .._core.process import memory_pool
from .._core.records import (
    STATES,
    Context,
    Entity,
    Hit,
    Kind,
    Outcome,
    Record,
    State,
)
from .._core.times import micros, optional_micros
from .base import ScopeBase, Time, checked_name, labels_of, listed, optional_name, optional_session

_OUTCOMES: tuple[Outcome, ...] = ("success", "failure")


class Reading(ScopeBase):
    """Searching and listing what is held."""

    def recall(
        self,
        query: str,
        *,
        k: int = 8,
        kinds: Iterable[Kind] | None = None,
        max_tokens: int | None = None,
        since: Time = None,
        until: Time = None,
        as_of: Time = None,
        entity: str | None = None,
    ) -> list[Hit]:
        """Search the scope, its archive included, and return the hits, best first.

        Args:
            query: A question, or words to look for.
            k: The most hits to return.
            kinds: Any of "fact", "episode", "summary" and "lesson". The default is all but lessons.
            max_tokens: Keep only hits whose whole texts fit in this many tokens together.
            since: Only what was said at this time or later.
            until: Only what was said up to this time.
            as_of: Search what held at this time.
            entity: Only what is about this person or thing.
        """
        hits = self._use_cases.audit.search(
            self._labels,
            query,
            k=checks.count(k, "k"),
            kinds=checks.kinds(kinds),
            max_tokens=None if max_tokens is None else checks.count(max_tokens, "max_tokens"),
            since=optional_micros(since, "since"),
            until=optional_micros(until, "until"),
            as_of=optional_micros(as_of, "as_of"),
            entity=optional_name(entity, "entity"),
        )
        return Listing(hits)

    def context(
        self, query: str, *, session: object = None, shared: Sequence[object] = (), personal: object = None
    ) -> Context:
        """What an agent would be given for this query.

        Args:
            query: The user's message.
            session: The current session, whose own messages are then left out.
            shared: A list of further scopes to recall from.
            personal: The scope that holds the facts about the user, if this one is a project's.
        """
        shared_labels = [labels_of(scope) for scope in listed(shared)]
        user_labels = None if personal is None else labels_of(personal)
        return self._use_cases.recall.context(
            self._labels, query, optional_session(session), shared_labels, user_labels
        )

    def facts(
        self,
        as_of: Time = None,
        *,
        entity: str | None = None,
        attribute: str | None = None,
        category: str | None = None,
        state: State | None = None,
    ) -> list[Record]:
        """All live facts, oldest first.

        Args:
            as_of: List those that held at this time instead.
            entity: Only those about this person or thing.
            attribute: Only those with this attribute.
            category: Only those in this category.
            state: List those in this state instead, such as "superseded".
        """
        if attribute:
            attribute = canonical(checked_name(attribute, "attribute"))
        if state:
            state = checks.choice(state, "state", STATES)
        facts = self._use_cases.audit.facts(
            self._labels,
            optional_micros(as_of, "as_of"),
            entity=optional_name(entity, "entity"),
            attribute=attribute,
            category=category,
            state=state,
        )
        return Listing(facts)

    def entities(self) -> list[Entity]:
        """The people, projects and companies that are known, with their other names and their facts."""
        return Listing(self._use_cases.entities.of(self._labels))

    def episodes(self, session: object = None) -> list[Record]:
        """All captured messages, in the order said.

        Args:
            session: Only this session's.
        """
        return Listing(self._use_cases.audit.episodes(self._labels, optional_session(session)))

    def summaries(self) -> list[Record]:
        """Each session's summary, oldest first."""
        return Listing(self._use_cases.audit.summaries(self._labels))

    def actions(
        self, session: object = None, *, outcome: Outcome | None = None, since: Time = None, until: Time = None
    ) -> list[Record]:
        """The episodes that are results of actions. `data` has each one's "action" and "arguments".

        Args:
            session: Only this session's.
            outcome: Only those that ended in "success", or in "failure".
            since: Only those done at this time or later.
            until: Only those done up to this time.
        """
        wanted = _OUTCOMES if outcome is None else [checks.choice(outcome, "outcome", _OUTCOMES)]
        first = optional_micros(since, "since")
        last = optional_micros(until, "until")
        actions = [episode for episode in self.episodes(session) if episode.outcome in wanted]
        return Listing(action for action in actions if _is_between(micros(action.at), first, last))

    def profile(self) -> dict[str, Any]:
        """The fields of `Memory(profile=...)` that are known, from their live facts."""
        fields: dict[str, Any] = {}
        for fact in self.facts(entity="user"):
            if not fact.data.get("profile"):
                continue
            for name, value in fact.data.get("fields", {}).items():
                if isinstance(value, list):  # Each item of a list is a fact of its own.
                    fields[name] = fields.get(name, []) + value
                else:
                    fields[name] = value
        return fields

    arecall = memory_pool.twin(recall)
    acontext = memory_pool.twin(context)
    afacts = memory_pool.twin(facts)
    aentities = memory_pool.twin(entities)
    aepisodes = memory_pool.twin(episodes)


def _is_between(time: int, first: int | None, last: int | None) -> bool:
    if first is not None and time < first:
        return False
    return last is None or time <= last
