"""Commands that only look."""

from typing import Annotated

import typer

from .._core.display import Listing
from .opening import App, Id, Json, Labels, Location, Session, full_id, memory_at, scope_at, scope_in
from .output import say, show

AsOf = Annotated[str | None, typer.Option(help="What held at this ISO time.", show_default=False)]


def scopes(memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """List the scopes, or those under --scope."""
    with memory_at(memory, app) as opened:
        found = [{"scope": list(each.labels), **each.stats().kinds} for each in opened.scopes(*scope or ())]
    show(found, json, [row | {"scope": " / ".join(row["scope"])} for row in found])  # type: ignore[arg-type]


def facts(
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    as_of: AsOf = None,
    state: Annotated[str | None, typer.Option(help="dormant, disputed, superseded or retracted.")] = None,
    json: Json = False,
) -> None:
    """List a scope's live facts."""
    with scope_at(memory, app, scope) as opened:
        show(opened.facts(as_of, state=state), json)  # type: ignore[arg-type]


def episodes(
    memory: Location = None, app: App = None, scope: Labels = None, session: Session = None, json: Json = False
) -> None:
    """List what was said and done."""
    with scope_at(memory, app, scope) as opened:
        show(opened.episodes(session), json)


def recall(
    query: str,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    k: Annotated[int, typer.Option("--k", "-k", help="How many hits.")] = 8,
    kind: Annotated[list[str] | None, typer.Option(help="fact, episode or summary.")] = None,
    as_of: AsOf = None,
    json: Json = False,
) -> None:
    """Search a scope, and show each score's parts."""
    with scope_at(memory, app, scope) as opened:
        if opened._use_cases.vectors.embedder is None and not json:
            say("Searching by keyword only. Pass --app to search with the application's embedder.", "dim", stderr=True)
        show(opened.recall(query, k=k, kinds=kind or None, as_of=as_of), json)  # type: ignore[arg-type]


def why(id: Id, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Show the quotes and messages behind a record."""
    with scope_at(memory, app, scope) as opened:
        found = opened.why(full_id(opened, id))
    if not json:
        say(found.record.text, "bold")
    show(found, json)


def history(id: Id, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Show every version of a fact or a message."""
    with scope_at(memory, app, scope) as opened:
        show(opened.history(full_id(opened, id)), json)


def conflicts(
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    resolve: Annotated[str | None, typer.Option(help="Settle a conflict in favour of the fact with this id.")] = None,
    json: Json = False,
) -> None:
    """List open conflicts, or settle one."""
    with scope_at(memory, app, scope) as opened:
        show(opened.resolve(full_id(opened, resolve)) if resolve else opened.conflicts(), json)


def injections(
    id: Annotated[
        str | None, typer.Argument(help="An answer's, a user message's or an injection's id: show it whole.")
    ] = None,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    session: Session = None,
    json: Json = False,
) -> None:
    """List what agents were given, or show what one answer saw."""
    with scope_at(memory, app, scope) as opened:
        listed = opened.injections(session)
        if id is None:
            show(listed, json)
            return
        found = next((each for each in listed if len(id) >= 8 and each.id.startswith(id)), None) or opened.replay(id)
    if not json:
        say(found.text or "Nothing was injected.", "cyan")
    show(found if json else Listing([*found.kept, *found.dropped]), json)


def stats(memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Show counts, jobs, model calls and the quality report: of one scope, or of each."""
    with memory_at(memory, app) as opened:
        if scope:
            show(scope_in(opened, scope).stats(), json)
        elif json:
            show([{"scope": each.labels, "stats": each.stats()} for each in opened.scopes()], json)
        else:
            for each in opened.scopes():
                say(" / ".join(each.labels), "bold")
                show(each.stats(), json)


COMMANDS = (scopes, facts, episodes, recall, why, history, conflicts, injections, stats)
