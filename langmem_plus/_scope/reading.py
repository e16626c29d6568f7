"""Searching and listing what is held."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._core import checks
from .._core.attributes import canonical
from .._core.display import Listing
from .._core.metadata import Metadata
from .._core.page import Wanted
from .._core.process import memory_pool
from .._core.records import (
    STATES,
    Context,
    Entity,
    Hit,
    Kind,
    Outcome,
    Record,
    Session,
    State,
)
from .._core.times import optional_bound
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
        where: Metadata | None = None,
    ) -> Listing[Hit]:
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
            where: Only those whose metadata passes this filter, such as {"ticket": "T-1"}.
        """
        hits = self._use_cases.audit.search(
            self._labels,
            query,
            k=checks.count(k, "k"),
            kinds=checks.kinds(kinds),
            max_tokens=None if max_tokens is None else checks.count(max_tokens, "max_tokens"),
            since=optional_bound(since, "since"),
            until=optional_bound(until, "until"),
            as_of=optional_bound(as_of, "as_of"),
            entity=optional_name(entity, "entity"),
            where=self._filter(where),
        )
        return Listing(hits)

    def context(
        self,
        query: str,
        *,
        session: object = None,
        shared: Sequence[object] = (),
        personal: object = None,
        where: Metadata | None = None,
    ) -> Context:
        """What an agent would be given for this query.

        Args:
            query: The user's message.
            session: The current session, whose own messages are then left out.
            shared: A list of further scopes to recall from.
            personal: The scope that holds the facts about the user, if this one is a project's.
            where: Only records whose metadata passes this filter, such as {"ticket": "T-1"}.
        """
        shared_labels = [labels_of(scope) for scope in listed(shared)]
        user_labels = None if personal is None else labels_of(personal)
        return self._use_cases.recall.context(
            self._labels,
            query,
            optional_session(session),
            shared_labels,
            personal=user_labels,
            where=self._filter(where),
        )

    def facts(
        self,
        as_of: Time = None,
        *,
        entity: str | None = None,
        attribute: str | None = None,
        category: str | None = None,
        state: State | None = None,
        where: Metadata | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Listing[Record]:
        """All live facts, oldest first.

        Args:
            as_of: List those that held at this time instead.
            entity: Only those about this person or thing.
            attribute: Only those with this attribute.
            category: Only those in this category.
            state: List those in this state instead, such as "superseded".
            where: Only those whose metadata passes this filter, such as {"ticket": "T-1"}.
            limit: The most to return.
            offset: How many to skip first.
        """
        if attribute:
            attribute = canonical(checked_name(attribute, "attribute"))
        if state:
            state = checks.choice(state, "state", STATES)
        facts = self._use_cases.audit.facts(
            self._labels,
            optional_bound(as_of, "as_of"),
            entity=optional_name(entity, "entity"),
            attribute=attribute,
            category=category,
            state=state,
            page=self._page(limit, offset, where),
        )
        return Listing(facts)

    def entities(self) -> Listing[Entity]:
        """The people, projects and companies that are known, with their other names and their facts."""
        return Listing(self._use_cases.entities.of(self._labels))

    def sessions(self, *, where: Metadata | None = None, limit: int | None = None, offset: int = 0) -> Listing[Session]:
        """The sessions that have messages, the latest first, with their times and sizes.

        Args:
            where: Count only the messages whose metadata passes this filter.
            limit: The most to return.
            offset: How many to skip first.
        """
        return Listing(self._use_cases.audit.sessions(self._labels, self._page(limit, offset, where)))

    def episodes(
        self, session: object = None, *, where: Metadata | None = None, limit: int | None = None, offset: int = 0
    ) -> Listing[Record]:
        """All captured messages, in the order said.

        Args:
            session: Only this session's.
            where: Only those whose metadata passes this filter, such as {"ticket": "T-1"}.
            limit: The most to return.
            offset: How many to skip first.
        """
        wanted = Wanted(kinds=["episode"], session=optional_session(session))
        return Listing(self._use_cases.audit.episodes(self._labels, wanted, self._page(limit, offset, where)))

    def summaries(self, *, where: Metadata | None = None, limit: int | None = None, offset: int = 0) -> Listing[Record]:
        """Each session's summary, oldest first.

        Args:
            where: Only those whose metadata passes this filter, such as {"ticket": "T-1"}.
            limit: The most to return.
            offset: How many to skip first.
        """
        return Listing(self._use_cases.audit.summaries(self._labels, self._page(limit, offset, where)))

    def actions(
        self,
        session: object = None,
        *,
        outcome: Outcome | None = None,
        since: Time = None,
        until: Time = None,
        where: Metadata | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Listing[Record]:
        """The episodes that are results of actions. `data` has each one's "action" and "arguments".

        Args:
            session: Only this session's.
            outcome: Only those that ended in "success", or in "failure".
            since: Only those done at this time or later.
            until: Only those done up to this time.
            where: Only those whose metadata passes this filter, such as {"ticket": "T-1"}.
            limit: The most to return.
            offset: How many to skip first.
        """
        wanted = Wanted(
            kinds=["episode"],
            session=optional_session(session),
            outcomes=_OUTCOMES if outcome is None else [checks.choice(outcome, "outcome", _OUTCOMES)],
            since=optional_bound(since, "since"),
            until=optional_bound(until, "until"),
        )
        return Listing(self._use_cases.audit.episodes(self._labels, wanted, self._page(limit, offset, where)))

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
    asessions = memory_pool.twin(sessions)
    asummaries = memory_pool.twin(summaries)
    aactions = memory_pool.twin(actions)
    aprofile = memory_pool.twin(profile)
