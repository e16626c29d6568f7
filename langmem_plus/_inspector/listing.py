"""The calls that list what a scope holds. Each gives one page, with the size of the whole."""

from typing import Any

from .._core import checks
from .._core.page import Wanted
from .._core.records import STATES
from .excerpts import excerpt
from .request import PAGE_SIZE, ScopeCall

_ONCE_HELD = ("live", "dormant", "archived", "disputed", "superseded", "retracted", "scheduled")
_SAMPLE_SIZE = 5
_ANSWER_CHARS = 2000


class Listing(ScopeCall):
    def overview(self) -> object:
        return self.use_cases.lists.overview(self.labels)

    def revision(self) -> object:
        return self.use_cases.lists.revision(self.labels)

    def facts(self) -> object:
        """Those in one state, and how many the search finds in each."""
        state = checks.choice(self.request.fields.get("state") or "live", "state", STATES)
        page = self._records(Wanted(kinds=["fact"], states=[state]))
        return page | {"states": self.use_cases.lists.fact_states(self.labels, self.request.typed)}

    def timeline(self) -> object:
        page = self._records(Wanted(kinds=["fact"], states=_ONCE_HELD), order="last to begin")
        return page | {"now": self.use_cases.clock.today()}

    def pending(self) -> object:
        return self._records(Wanted(kinds=["fact", "lesson"], states=["pending"]))

    def lessons(self) -> object:
        return self._records(Wanted(kinds=["lesson"], states=["live", "dormant"]))

    def episodes(self) -> object:
        """A session's messages in order or, without a session, all of them from the latest."""
        session = self.request.optional_name("session")
        page = self._records(Wanted(kinds=["episode"], session=session), order="as said" if session else "latest")
        for message in page["items"]:
            message["excerpt"] = excerpt(message["text"], self.request.typed)
        return page

    def reviews(self) -> object:
        """Live facts in a random order that stays the same, each with its evidence and its verdict."""
        page = self._records(Wanted(kinds=["fact"], states=["live"]), order="shuffled", size=_SAMPLE_SIZE)
        for fact in page["items"]:
            fact["evidence"] = self.scope.why(fact["id"]).evidence
        return page

    def sample(self) -> object:
        return self.scope.sample(_SAMPLE_SIZE)

    def sessions(self) -> object:
        return self.use_cases.lists.sessions(self.labels, self.request.typed, self.request.page())

    def conflicts(self) -> object:
        return self.use_cases.lists.conflicts(self.labels, self.request.typed, self.request.page())

    def entities(self) -> object:
        return self.use_cases.people.search(self.labels, self.request.typed, self.request.page())

    def events(self) -> object:
        return self.use_cases.lists.events(self.labels, self.request.typed, self.request.page())

    def injections(self) -> object:
        """Each with its answer, since an odd answer is what people come looking for."""
        page = self.use_cases.answers.search(self.labels, self.request.typed, self.request.page())
        rows = []
        for item in page.items:
            answer = item.answer.text if item.answer else ""
            shown = excerpt(answer, self.request.typed)
            rows.append({"injection": item.injection, "answer": answer[:_ANSWER_CHARS], "excerpt": shown})
        return vars(page) | {"items": rows}

    def stats(self) -> object:
        return self.scope.stats()

    def _records(self, wanted: Wanted, order: Any = "latest", size: int = PAGE_SIZE) -> dict[str, Any]:
        """A page of records, each with its marks among its own fields."""
        page = self.use_cases.lists.records(self.labels, wanted, self.request.typed, self.request.page(size), order)
        rows = [self._marked(item.record) | {"review": item.review} for item in page.items]
        return vars(page) | {"items": rows}
