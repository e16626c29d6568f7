"""What the page can ask for. Every list comes a page at a time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from .._attached import Operator
from .._core import checks
from .._core.errors import NotFoundError
from .._core.records import Record
from .._scope import Scope

T = TypeVar("T")
Request = dict[str, Any]

_PAGE_SIZE = 50
_SEARCH_HITS = 20
_SAMPLE_SIZE = 5
_ANSWER_CHARS = 2000


def answer(operator: Operator, name: str, request: Request) -> object:
    """The result of the call at /api/`name`."""
    if name == "scopes":
        labels = [scope.labels for scope in operator.memory.scopes()]
        return _page(labels, request, text_of=" ".join)
    if name not in _CALLS:
        raise NotFoundError(f"There is no call {name!r}.")
    scope = operator.memory.scope(*request["scope"])
    return _CALLS[name](_ScopeCalls(operator, scope, request))


def _page(items: Sequence[T], request: Request, *, text_of: Callable[[T], str]) -> dict[str, Any]:
    """One page of the items whose text has the request's filter in it."""
    offset = checks.count(request.get("offset", 0), "offset")
    if wanted := str(request.get("filter", "")).casefold():
        items = [item for item in items if wanted in text_of(item).casefold()]
    return {"total": len(items), "size": _PAGE_SIZE, "items": list(items[offset : offset + _PAGE_SIZE])}


@dataclass(frozen=True)
class _ScopeCalls:
    """One request about a scope. Each method is the call of the same name."""

    operator: Operator
    scope: Scope
    request: Request

    def facts(self) -> object:
        newest_first = self.scope.facts(state=self.request.get("state"))[::-1]
        return _page(newest_first, self.request, text_of=lambda fact: f"{fact.text} {fact.attribute or ''}")

    def record(self) -> object:
        latest_versions = self.scope.history(self.request["id"])[-_PAGE_SIZE:]
        return [self.scope.why(version.id) for version in latest_versions]

    def sessions(self) -> object:
        summaries = {summary.session: summary.text for summary in self.scope.summaries()}
        rows = [
            {"name": size.name, "messages": size.messages, "at": size.last_at, "summary": summaries.get(size.name)}
            for size in self.scope.sessions()
        ]
        return _page(rows, self.request, text_of=lambda row: f"{row['name']} {row['summary'] or ''}")

    def episodes(self) -> object:
        return _page(self.scope.episodes(self.request["session"]), self.request, text_of=lambda episode: episode.text)

    def conflicts(self) -> object:
        return _page(self.scope.conflicts(), self.request, text_of=lambda conflict: conflict.question)

    def injections(self) -> object:
        """Each with its last answer's text, since an odd answer is what people come looking for."""
        rows: list[dict[str, Any]] = [
            {"injection": answered.injection, "answer": answered.answer[:_ANSWER_CHARS]}
            for answered in self.operator.answered_injections(self.scope)
        ]
        return _page(rows, self.request, text_of=lambda row: f"{row['injection'].query} {row['answer']}")

    def injection(self) -> object:
        injection = self.scope.replay(self.request["id"])
        records: dict[str, Record] = {}
        for considered in (*injection.kept, *injection.dropped):
            with suppress(NotFoundError):  # It has been forgotten since, or belongs to a shared scope.
                versions = self.scope.history(considered.id)
                records[considered.id] = next(version for version in versions if version.id == considered.id)
        return {"injection": injection, "text": injection.text, "records": records}

    def search(self) -> object:
        return self.scope.recall(self.request["query"], k=_SEARCH_HITS)

    def stats(self) -> object:
        return self.scope.stats()

    def sample(self) -> object:
        return self.scope.sample(_SAMPLE_SIZE)

    def correct(self) -> object:
        fact = self.scope.update(self.request["id"], self.request["text"])
        return {"id": fact.id}

    def pin(self) -> object:
        return self.scope.pin(self.request["id"], bool(self.request["pinned"]))

    def rollback(self) -> object:
        return self.scope.rollback(self.request["id"])

    def resolve(self) -> object:
        return self.scope.resolve(self.request["id"])

    def forget(self) -> object:
        return self.operator.purged(self.scope.forget(self.request["id"]))

    def forget_session(self) -> object:
        return self.operator.purged(self.scope.forget_session(self.request["session"]))

    def rate(self) -> None:
        self.scope.rate(self.request["injection"], bool(self.request["good"]), record=self.request["id"])

    def review(self) -> None:
        self.scope.review(self.request["id"], bool(self.request["good"]))


_CALLS: dict[str, Callable[[_ScopeCalls], object]] = {
    name: method for name, method in vars(_ScopeCalls).items() if not name.startswith("_")
}
