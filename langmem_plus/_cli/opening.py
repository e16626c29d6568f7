"""The options that say which memory and scope, and opening it as the application left it."""

import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._core.errors import InputError, NotFoundError, ScopeError

if TYPE_CHECKING:
    from .._memory import Memory
    from .._scope import Scope

Location = Annotated[
    str | None,
    typer.Option(
        "--memory", "-m", envvar="LANGMEM_PLUS_MEMORY", help="A folder or a postgresql:// URL.", show_default=False
    ),
]
App = Annotated[
    str | None,
    typer.Option(
        "--app", envvar="LANGMEM_PLUS_APP", help="module:name of your own Memory, with its models.", show_default=False
    ),
]
Labels = Annotated[
    list[str] | None, typer.Option("--scope", "-s", help="A label. Repeat it for nested labels.", show_default=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
Session = Annotated[str | None, typer.Option(help="Only this session.", show_default=False)]
Id = Annotated[str, typer.Argument(help="A record's id, or its first characters.", show_default=False)]


def load(target: str) -> Any:
    module, _, name = target.partition(":")
    if not module or not name:
        raise InputError(f"Name an object as module:name, such as myapp.agent:memory, not {target!r}.")
    sys.path.insert(0, os.fspath(Path.cwd()))
    try:
        return getattr(importlib.import_module(module.removesuffix(".py").removeprefix("./").replace("/", ".")), name)
    except Exception as error:
        raise InputError(f"Can't load {target}: {type(error).__name__}: {error}") from error


@contextmanager
def memory_at(location: str | None, app: str | None, *, create: bool = False, **options: Any) -> Iterator["Memory"]:
    from .._attached import attach
    from .._memory import Memory

    if app is None and location is None:
        raise InputError("Say which memory: --memory LOCATION, $LANGMEM_PLUS_MEMORY, or --app module:name.")
    memory = load(app) if app else attach(location or "", create=create, **options)
    if not isinstance(memory, Memory):
        raise InputError(f"{app} is a {type(memory).__name__}, not a Memory.")
    with memory:
        yield memory


def scope_in(memory: "Memory", labels: Sequence[str] | None, *, must_exist: bool = True) -> "Scope":
    if not labels:
        raise ScopeError("Say whose memory, with --scope LABEL. `langmem-plus scopes` lists them.")
    scope = memory.scope(*labels)
    if must_exist and scope.labels not in [each.labels for each in memory.scopes(*labels)]:
        raise NotFoundError(
            f"Nothing is held on the scope {list(labels)}. `langmem-plus scopes` lists those there are."
        )
    return scope


@contextmanager
def scope_at(
    location: str | None, app: str | None, labels: Sequence[str] | None, *, create: bool = False
) -> Iterator["Scope"]:
    if not labels:
        raise ScopeError("Say whose memory, with --scope LABEL. `langmem-plus scopes` lists them.")
    with memory_at(location, app, create=create) as memory:
        yield scope_in(memory, labels, must_exist=not create)


def full_id(scope: "Scope", start: str) -> str:
    from .._attached import ids_beginning

    found = ids_beginning(scope, start) if len(start) >= 4 else []
    if len(found) > 1:
        raise InputError(f"Several ids begin with {start!r}. Give more of it; --json prints them whole.")
    return found[0] if found else start


def confirm(question: str, yes: bool) -> None:
    if not yes:
        typer.confirm(question, abort=True, err=True)
