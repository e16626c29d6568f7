"""The options that say which memory and scope, and opening it as the application left it."""

import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from .._core import labels as names
from .._core.errors import InputError, NotFoundError, ScopeError

if TYPE_CHECKING:
    from .._attached import Operator
    from .._memory import Memory
    from .._scope import Scope

_MIN_ID_CHARS = 4
# Keys have no flags, which would show in the list of processes and in the shell's history.
KEY_VARIABLE = "LANGMEM_PLUS_KEY"
NEW_KEY_VARIABLE = "LANGMEM_PLUS_NEW_KEY"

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


def given_key() -> str | None:
    return os.environ.get(KEY_VARIABLE)


def load(target: str) -> Any:
    """The object that module:name names. The module may be given as a file's path."""
    module, _, name = target.partition(":")
    if not module or not name:
        raise InputError(f"Name an object as module:name, such as myapp.agent:memory, not {target!r}.")
    sys.path.insert(0, os.fspath(Path.cwd()))
    dotted = module.removesuffix(".py").removeprefix("./").replace("/", ".")
    try:
        return getattr(importlib.import_module(dotted), name)
    except Exception as error:
        raise InputError(f"Can't load {target}: {type(error).__name__}: {error}") from error


@contextmanager
def operator_at(location: str | None, app: str | None, *, create: bool = False, **options: Any) -> Iterator["Operator"]:
    """Open the memory that --app or --memory names. `options` are for a `Memory` that is opened by its location."""
    # Imported here, so that --help need not wait for them.
    from .._attached import Operator
    from .._memory import Memory

    if app is None and location is None:
        raise InputError("Say which memory: --memory LOCATION, $LANGMEM_PLUS_MEMORY, or --app module:name.")
    memory = load(app) if app else Operator.attach(location or "", create=create, key=given_key(), **options)
    if not isinstance(memory, Memory):
        raise InputError(f"{app} is a {type(memory).__name__}, not a Memory.")
    with memory:
        yield Operator(memory)


@contextmanager
def memory_at(location: str | None, app: str | None, *, create: bool = False, **options: Any) -> Iterator["Memory"]:
    """The same, for a command that needs only the public API."""
    with operator_at(location, app, create=create, **options) as operator:
        yield operator.memory


class Opened(NamedTuple):
    """A scope, and the operator of its memory."""

    scope: "Scope"
    operator: "Operator"

    def full_id(self, start: str) -> str:
        """The id that begins so. If there is none, `start` itself, so that the error comes from its use."""
        if len(start) < _MIN_ID_CHARS:
            return start
        found = self.operator.ids_beginning(self.scope, start)
        if len(found) > 1:
            raise InputError(f"Several ids begin with {start!r}. Give more of it; --json prints them whole.")
        return found[0] if found else start


@contextmanager
def scope_at(
    location: str | None, app: str | None, labels: Sequence[str] | None, *, create: bool = False
) -> Iterator[Opened]:
    labels = required(labels)  # Before opening, which may make a folder.
    with operator_at(location, app, create=create) as operator:
        yield Opened(scope_in(operator.memory, labels, must_exist=not create), operator)


def scope_in(memory: "Memory", labels: Sequence[str] | None, *, must_exist: bool = True) -> "Scope":
    labels = required(labels)
    scope = memory.scope(*labels)
    if must_exist and scope.labels not in [held.labels for held in memory.scopes(*labels)]:
        raise NotFoundError(
            f"Nothing is held on the scope {list(labels)}. `langmem-plus scopes` lists those there are."
        )
    return scope


def required(labels: Sequence[str] | None) -> Sequence[str]:
    if not labels:
        raise ScopeError("Say whose memory, with --scope LABEL. `langmem-plus scopes` lists them.")
    return names.labels(labels)


def confirm(question: str, yes: bool) -> None:
    if not yes:
        typer.confirm(question, abort=True, err=True)
