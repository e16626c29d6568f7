"""What the page can ask for. Every list comes a page at a time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .._core import checks
from .._core.errors import NotFoundError
from .._core.records import Injection, Record
from .._core.times import moment
from .._db import logs, records, scopes
from .._memory import Memory
from .._scope import Scope

Request = dict[str, Any]
_PAGE = 50


def answer(memory: Memory, name: str, request: Request) -> object:
    if name == "scopes":
        return _page([scope.labels for scope in memory.scopes()], request, " ".join)
    if name not in _CALLS:
        raise NotFoundError(f"There is no call {name!r}.")
    return _CALLS[name](memory.scope(*request["scope"]), request)


def _page(items: Sequence[Any], request: Request, text: Callable[[Any], str]) -> dict[str, Any]:
    wanted, offset = str(request.get("filter", "")).casefold(), checks.count(request.get("offset", 0), "offset")
    found = [item for item in items if wanted in text(item).casefold()] if wanted else items
    return {"total": len(found), "size": _PAGE, "items": list(found[offset : offset + _PAGE])}


def _sessions(scope: Scope, request: Request) -> object:
    with scope._use_cases.db.read() as tx:
        head = scopes.find(tx, scope.labels)
        sizes = records.session_sizes(tx, head.id) if head else []
    summaries = {each.session: each.text for each in scope.summaries()}
    found = [
        {"name": name, "messages": size, "at": moment(at), "summary": summaries.get(name)} for name, size, at in sizes
    ]
    return _page(found, request, lambda each: f"{each['name']} {each['summary'] or ''}")


def _injections(scope: Scope, request: Request) -> object:
    """Each with its last answer's text, since an odd answer is what people come looking for."""
    with scope._use_cases.db.read() as tx:
        head, found = scopes.find(tx, scope.labels), []
        for entry in reversed(logs.injections(tx, head.id) if head else []):
            answers = records.by_message_ids(tx, entry.scope, entry.session, logs.answers(tx, entry.seq))
            found.append({"injection": entry.public(), "answer": answers[-1].text[:2000] if answers else ""})
    return _page(found, request, lambda each: f"{each['injection'].query} {each['answer']}")


def _injection(scope: Scope, request: Request) -> object:
    injection: Injection = scope.replay(request["id"])
    found: dict[str, Record] = {}
    for item in (*injection.kept, *injection.dropped):
        with suppress(NotFoundError):  # It has been forgotten since, or belongs to a shared scope.
            found[item.id] = next(each for each in scope.history(item.id) if each.id == item.id)
    return {"injection": injection, "text": injection.text, "records": found}


def _correct(scope: Scope, request: Request) -> object:
    text = checks.text(request["text"], "The text", scope._use_cases.policy.max_message_chars)
    return {"id": scope._use_cases.curation.correct(scope.labels, request["id"], text).id}


_CALLS: dict[str, Callable[[Scope, Request], object]] = {
    "facts": lambda scope, r: _page(
        scope.facts(state=r.get("state"))[::-1], r, lambda f: f"{f.text} {f.attribute or ''}"
    ),
    "record": lambda scope, r: [scope.why(each.id) for each in scope.history(r["id"])[-_PAGE:]],
    "sessions": _sessions,
    "episodes": lambda scope, r: _page(scope.episodes(r["session"]), r, lambda each: each.text),
    "conflicts": lambda scope, r: _page(scope.conflicts(), r, lambda each: each.question),
    "injections": _injections,
    "injection": _injection,
    "search": lambda scope, r: scope.recall(r["query"], k=20),
    "stats": lambda scope, _: scope.stats(),
    "sample": lambda scope, _: scope.sample(5),
    "correct": _correct,
    "pin": lambda scope, r: scope.pin(r["id"], bool(r["pinned"])),
    "rollback": lambda scope, r: scope.rollback(r["id"]),
    "resolve": lambda scope, r: scope.resolve(r["id"]),
    "forget": lambda scope, r: scope._use_cases.purger.purged(scope.forget(r["id"])),
    "forget_session": lambda scope, r: scope._use_cases.purger.purged(scope.forget_session(r["session"])),
    "rate": lambda scope, r: scope.rate(r["injection"], bool(r["good"]), record=r["id"]),
    "review": lambda scope, r: scope.review(r["id"], bool(r["good"])),
}
