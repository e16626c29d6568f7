"""Commands that correct and delete."""

from collections.abc import Callable
from typing import Annotated

import typer

from .._core.errors import InputError, NotFoundError
from .._core.records import Receipt
from .._core.text import clip
from .opening import App, Id, Json, Labels, Location, Opened, Yes, confirm, memory_at, scope_at, scope_in
from .output import say, show

_PREVIEW_CHARS = 300


def remember(
    text: str,
    *,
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
        show(opened.scope.remember(text, attribute=attribute, pinned=pin), json)


def update(
    id: Id, text: str, *, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False
) -> None:
    """Make this text a fact's next version."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.update(opened.full_id(id), text), json)


def approve(
    id: Id,
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    into: Annotated[list[str] | None, typer.Option(help="Copy a lesson to this scope. Repeat for each label.")] = None,
    text: Annotated[str | None, typer.Option(help="A lesson's new wording.")] = None,
    json: Json = False,
) -> None:
    """Let a pending record take effect."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.approve(opened.full_id(id), into=tuple(into) if into else None, text=text), json)


def reject(id: Id, *, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Turn a pending record down."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.reject(opened.full_id(id)), json)


def rollback(id: Id, *, memory: Location = None, app: App = None, scope: Labels = None, json: Json = False) -> None:
    """Undo a fact's last change, or bring back an ended version."""
    with scope_at(memory, app, scope) as opened:
        show(opened.scope.rollback(opened.full_id(id)), json)


def forget(
    id: Annotated[
        str | None, typer.Argument(help="A record's id, or its first characters.", show_default=False)
    ] = None,
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    session: Annotated[str | None, typer.Option(help="Forget this session instead.")] = None,
    source: Annotated[str | None, typer.Option(help="Forget all that came from this tool or speaker instead.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would go, and change nothing.")] = False,
    exchange: Annotated[bool, typer.Option(help="Take a fact's whole exchange, or only its sentences.")] = True,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Delete a record, a session or a source with all that came of it, and purge the files."""
    given = [option for option in (id, session, source) if option is not None]
    if len(given) != 1:
        raise InputError("Give one of: a record's id, --session NAME, or --source NAME.")
    [name] = given
    if id is None and not exchange:
        raise InputError("--no-exchange goes with a record's id, not with --session or --source.")
    if source is not None and dry_run:
        raise InputError("--dry-run goes with a record's id or --session, not with --source.")
    with scope_at(memory, app, scope) as opened:
        if dry_run and session is not None:
            show(opened.scope.forget_session(name, dry_run=True), json)
            return
        if dry_run:
            show(opened.scope.forget(opened.full_id(name), dry_run=True, exchange=exchange), json)
            return
        if id is not None:
            receipt = _forget_record(opened, name, exchange=exchange, yes=yes)
        elif session is not None:
            receipt = _forget_all_of(name, opened.scope.forget_session, yes)
        else:
            receipt = _forget_all_of(name, opened.scope.forget_source, yes)
        show(opened.operator.purged(receipt), json)


def _forget_record(opened: Opened, id: str, *, exchange: bool, yes: bool) -> Receipt:
    record = opened.scope.why(opened.full_id(id)).record
    say(clip(record.text, _PREVIEW_CHARS), "bold", stderr=True)
    if not yes:
        preview = opened.scope.forget(record.id, dry_run=True, exchange=exchange)
        for text in [*(other.text for other in preview.records if other.id != record.id), *preview.passages]:
            say(f"With it goes: {clip(text, _PREVIEW_CHARS)}", stderr=True)
    confirm(f"Forget this {record.kind} for good?", yes)
    return opened.scope.forget(record.id, exchange=exchange)


def _forget_all_of(name: str, forget_named: Callable[[str], Receipt], yes: bool) -> Receipt:
    confirm(f"Forget all of {name!a} for good?", yes)
    receipt = forget_named(name)
    if not receipt.removed:
        raise NotFoundError(f"This scope holds nothing of {name!r}. `langmem-plus episodes` shows what it does.")
    return receipt


def erase(
    *,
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
        # A tenant's label may hold nothing itself, and only have scopes under it.
        named = scope_in(opened, scope, must_exist=not under)
        count = max(len(under), 1)
        confirm(f"Erase {count} scope(s) at {list(named.labels)!a} for good?", yes)
        receipt = opened.erase(*named.labels) if prefix else named.erase()
        show(receipt, json)


COMMANDS = (remember, update, approve, reject, rollback, forget, erase)
