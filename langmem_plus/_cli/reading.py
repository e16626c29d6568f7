"""Commands that only look."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._core.display import Listing
from .._core.records import Injection
from .opening import App, Id, Json, Labels, Location, Session, memory_at, scope_at, scope_in
from .output import SHORT_ID_CHARS, Row, say, show

if TYPE_CHECKING:
    from .._scope import Scope

AsOf = Annotated[str | None, typer.Option(help="What held at this ISO time.", show_default=False)]


def scopes(*, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """List the scopes, or those under --scope."""
    with memory_at(memory, app) as opened:
        prefix = scope or ()
        found: list[Row] = [{"scope": held.labels, **held.stats().kinds} for held in opened.scopes(*prefix)]
    rows = [row | {"scope": " / ".join(row["scope"])} for row in found]
    show(found, json, rows)


def facts(
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    as_of: AsOf = None,
    state: Annotated[str | None, typer.Option(help="Such as dormant, scheduled or superseded.")] = None,
    json: Json = False,
) -> None:
    """List a scope's live facts."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.facts(as_of, state=state), json)  # type: ignore[arg-type]


def pending(*, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """List what waits for approval."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.pending(), json)


def lessons(
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    export: Annotated[Path | None, typer.Option(help="Write them to this folder as SKILL.md files.")] = None,
    json: Json = False,
) -> None:
    """List the approved lessons, or export them."""
    with scope_at(memory, app, scope) as opened:
        if export is None:
            show(opened.scope.lessons(), json)
            return
        written: list[Row] = [{"file": str(path)} for path in opened.scope.export_lessons(export)]
        show(written, json, written)


def episodes(
    *, memory: Location = None, app: App = None, scope: Labels = None, session: Session = None, json: Json = False
) -> None:
    """List what was said and done."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.episodes(session), json)


def recall(
    query: str,
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    k: Annotated[int, typer.Option("--k", "-k", help="How many hits.")] = 8,
    kind: Annotated[list[str] | None, typer.Option(help="fact, episode, summary or lesson.")] = None,
    as_of: AsOf = None,
    json: Json = False,
) -> None:
    """Search a scope, and show each score's parts."""
    with scope_at(memory, app, scope) as opened:
        if not opened.operator.has_embedder and not json:
            say("Searching by keyword only. Pass --app to search with the application's embedder.", "dim", stderr=True)
        show(opened.scope.recall(query, k=k, kinds=kind or None, as_of=as_of), json)  # type: ignore[arg-type]


def why(id: Id, *, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Show the quotes and messages behind a record."""
    with scope_at(memory, app, scope) as opened:
        found = opened.scope.why(opened.full_id(id))
    if not json:
        say(found.record.text, "bold")
    show(found, json)


def history(id: Id, *, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Show every version of a fact or a message."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.history(opened.full_id(id)), json)


def conflicts(
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    resolve: Annotated[str | None, typer.Option(help="Settle a conflict in favour of the fact with this id.")] = None,
    json: Json = False,
) -> None:
    """List open conflicts, or settle one."""
    with scope_at(memory, app, scope) as opened:
        if resolve:
            show(opened.scope.resolve(opened.full_id(resolve)), json)
        else:
            show(opened.scope.conflicts(), json)


def injections(
    id: Annotated[
        str | None, typer.Argument(help="An answer's, a user message's or an injection's id: show it whole.")
    ] = None,
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    session: Session = None,
    json: Json = False,
) -> None:
    """List what agents were given, or show what one answer saw."""
    with scope_at(memory, app, scope) as opened:
        if id is None:
            show(opened.scope.injections(session), json)
            return
        injection = _find_injection(opened.scope, id, session)
    if json:
        show(injection, json)
    else:
        say(injection.text or "Nothing was injected.", "cyan")
        show(Listing([*injection.kept, *injection.dropped]), json)


def _find_injection(scope: "Scope", id: str, session: str | None) -> Injection:
    """By the first characters of its id, as the table shows them, or else by any id that `replay` takes."""
    if len(id) >= SHORT_ID_CHARS:
        for injection in scope.injections(session):
            if injection.id.startswith(id):
                return injection
    return scope.replay(id)


def stats(*, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Show counts, jobs, model calls and the quality report: of one scope, or of each."""
    with memory_at(memory, app) as opened:
        if scope:
            show(scope_in(opened, scope).stats(), json)
        elif json:
            show([{"scope": held.labels, "stats": held.stats()} for held in opened.scopes()], json)
        else:
            for held in opened.scopes():
                say(" / ".join(held.labels), "bold")
                show(held.stats(), json)


COMMANDS = (scopes, facts, pending, lessons, episodes, recall, why, history, conflicts, injections, stats)
