"""Commands that correct and delete."""

from typing import Annotated

import typer

from .._core.errors import InputError, NotFoundError
from .._core.text import clip
from .opening import App, Id, Json, Labels, Location, Yes, confirm, full_id, memory_at, scope_at, scope_in
from .output import say, show


def remember(
    text: str,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    attribute: Annotated[str | None, typer.Option(help="A new value of an attribute replaces the old.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Put it in every brief.")] = False,
    json: Json = False,
) -> None:
    """Write or correct a fact."""
    if not text.strip():
        raise InputError("The fact's text is empty. Give it as the argument.")
    with scope_at(memory, app, scope, create=True) as opened:
        show(opened.remember(text, attribute=attribute, pinned=pin), json)


def rollback(id: Id, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Undo a fact's last change, or bring back an ended version."""
    with scope_at(memory, app, scope) as opened:
        show(opened.rollback(full_id(opened, id)), json)


def forget(
    id: Annotated[
        str | None, typer.Argument(help="A record's id, or its first characters.", show_default=False)
    ] = None,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    session: Annotated[str | None, typer.Option(help="Forget this session instead.")] = None,
    source: Annotated[str | None, typer.Option(help="Forget all that came from this tool or speaker instead.")] = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Delete a record, a session or a source with all that came of it, and purge the files."""

    if [id, session, source].count(None) != 2:
        raise InputError("Give one of: a record's id, --session NAME, or --source NAME.")
    with scope_at(memory, app, scope) as opened:
        if id is not None:
            record = opened.why(full_id(opened, id)).record
            say(clip(record.text, 300), "bold", stderr=True)
            confirm(f"Forget this {record.kind} for good?", yes)
            receipt = opened.forget(record.id)
        else:
            confirm(f"Forget all of {session or source!a} for good?", yes)
            receipt = opened.forget_source(source) if source is not None else opened.forget_session(session)
        if not receipt.removed:
            raise NotFoundError(
                f"This scope holds nothing of {session or source!r}. `langmem-plus episodes` shows what it does."
            )
        show(opened._use_cases.purger.purged(receipt), json)


def erase(
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    prefix: Annotated[bool, typer.Option("--prefix", help="Also erase every scope under these labels.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Delete all that is held on a scope, threads too, and purge the files."""
    with memory_at(memory, app) as opened:
        under = opened.scopes(*scope) if prefix and scope else []
        first = scope_in(opened, scope, must_exist=not under)
        confirm(f"Erase {len(under) or 1} scope(s) at {list(first.labels)!a} for good?", yes)
        show(opened.erase(*first.labels) if prefix else first.erase(), json)


COMMANDS = (remember, rollback, forget, erase)
