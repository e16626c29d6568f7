"""Commands that move memory in and out."""

import json as jsonlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._core import checks
from .._core.errors import InputError
from .._core.imported import Imported
from .opening import App, Json, Labels, Location, Yes, confirm, given_key, load, memory_at, scope_at, scope_in
from .output import console, say, show

if TYPE_CHECKING:
    from .._memory import Memory

_KINDS_THAT_TAKE = {"--user": ("chats", "facts"), "--namespace": ("store",), "--use-model": ("chats",)}


def export(
    file: Annotated[
        Path | None, typer.Argument(help="Where to write. Without it, standard output.", show_default=False)
    ] = None,
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.", show_default=False)] = None,
    format: Annotated[
        str, typer.Option(help="'memory' to restore, 'readable' for a person, 'chat' to fine-tune.")
    ] = "memory",
    yes: Yes = False,
) -> None:
    """Write a scope as JSON Lines."""
    target = file or output
    if target == Path("-"):
        target = None
    if file and output and file != output:
        say(f"--output is ignored, since {file} is given.", "yellow", stderr=True)
    if target and (target.is_dir() or not target.parent.is_dir()):
        raise InputError(f"Can't write {target}. Name a file in a folder that exists.")
    checks.choice(format, "--format", ("memory", "readable", "chat"))
    with scope_at(memory, app, scope) as opened:
        values = opened.operator.export_lines(opened.scope, format)
        # A pipe's encoding is unknown, so it is given ASCII.
        lines = (jsonlib.dumps(value, ensure_ascii=target is None) + "\n" for value in values)
        if target is None:
            sys.stdout.writelines(lines)
            return
        _check_outside(target, Path(opened.operator.memory.location))
        if target.exists():
            confirm(f"Replace {target}?", yes)
        count = _write_whole(target, lines)
    say(f"Wrote {count} line(s) to {target}.", stderr=True)


def _check_outside(target: Path, folder: Path) -> None:
    if not target.resolve().is_relative_to(folder.resolve()):
        return
    if ".sqlite3" in target.resolve().name:
        raise InputError(f"{target} is one of the memory's own files. Name a file outside {folder}.")
    say(f"{target} is inside the memory's folder, but erasure will not reach it.", "yellow", stderr=True)


def _write_whole(target: Path, lines: Iterable[str]) -> int:
    """Write a file that only its owner can read, and that appears whole or not at all. Gives the number of lines."""
    count = 0
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "export")
        draft.touch(0o600)
        with draft.open("w", encoding="utf-8", newline="\n") as out:
            for line in lines:
                out.write(line)
                count += 1
        draft.replace(target)
    return count


def import_(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="An export; chats, as a file, zip or folder; or facts, as CSV, mem0's JSON or Markdown.",
            show_default=False,
        ),
    ] = None,
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    user: Annotated[str | None, typer.Option(help="Which speaker or user_id in the file is the user.")] = None,
    each_user: Annotated[
        bool, typer.Option("--each-user", help="Give each user_id of the facts its own scope, under any --scope.")
    ] = False,
    store: Annotated[str | None, typer.Option(help="module:name of a LangGraph store to import from instead.")] = None,
    namespace: Annotated[list[str] | None, typer.Option(help="A label of the namespace in --store. Repeat it.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")] = None,
    use_model: Annotated[bool, typer.Option("--use-model", help="Extract facts with the model of --app.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Restore an export, or import chats or facts into --scope. A failed import changes nothing."""
    from .._transfer.kinds import kind_of  # Imported here, so that --help need not wait for it.

    if (file is None) == (store is None):
        raise InputError("Give a FILE, or --store module:name with --namespace.")
    kind = "store" if file is None else kind_of(file)
    _check_target(file, kind, scope, user=user, each_user=each_user)
    _check_options(kind, {"--user": user, "--namespace": namespace, "--use-model": use_model}, app)

    with _memory_to_fill(memory, app) as opened:
        if kind == "export":
            run_import = partial(opened.restore, file)
        elif file and each_user:
            run_import = partial(opened.import_facts, file, *scope or (), day_first=day_first)
        else:
            target = scope_in(opened, scope, must_exist=False)
            if file is None:
                run_import = partial(target.import_store, load(store or ""), namespace or ())
            elif kind == "facts":
                run_import = partial(target.import_facts, file, day_first=day_first, user=user)
            else:
                run_import = partial(target.import_chats, file, user=user, day_first=day_first, use_model=use_model)
                if use_model:
                    _confirm_model_calls(run_import, yes)
        with console(stderr=True).status("Importing"):
            result = run_import()
        show(result, json)
        opened.flush(progress=True)


def _check_target(file: Path | None, kind: str, scope: Labels, *, user: str | None, each_user: bool) -> None:
    if each_user and (kind != "facts" or user):
        raise InputError("--each-user is for facts as CSV or mem0's JSON, and doesn't go with --user.")
    if file and kind == "export":
        _check_scope_of_export(file, scope)
    elif not scope and not each_user:
        or_each = " Or give each user_id its own scope, with --each-user." if kind == "facts" else ""
        raise InputError(f"Say whose memory this is for, with --scope LABEL.{or_each}")


def _check_options(kind: str, given: dict[str, object], app: str | None) -> None:
    if given["--use-model"] and kind == "chats" and not app:
        raise InputError("--use-model needs --app module:name, of a Memory that has a model.")
    for option, value in given.items():
        if value and kind not in _KINDS_THAT_TAKE[option]:
            say(f"{option} is ignored: it has no bearing on this import ({kind}).", "yellow", stderr=True)


def _check_scope_of_export(file: Path, scope: list[str] | None) -> None:
    from .._attached import Operator

    header = Operator.export_header(file) or {}
    if scope and scope != header.get("scope"):
        raise InputError(
            f"This export is of the scope {header.get('scope')}, and is restored there. Leave out --scope."
        )


@contextmanager
def _memory_to_fill(location: str | None, app: str | None) -> Iterator["Memory"]:
    """Open or make a memory. A folder that was made here is removed again if the input is refused."""
    new_folder = None if app else _missing_folder(location)
    is_empty = True
    try:
        with memory_at(location, app, create=True) as memory:
            try:
                yield memory
            except InputError:
                is_empty = not memory.scopes()
                raise
    except InputError:
        if new_folder and is_empty:
            shutil.rmtree(new_folder, ignore_errors=True)
        raise


def _missing_folder(location: str | None) -> Path | None:
    if not location or "://" in location:
        return None
    folder = Path(location).expanduser()
    return None if folder.exists() else folder


def _confirm_model_calls(import_chats: Callable[..., Imported], yes: bool) -> None:
    with console(stderr=True).status("Reading"):
        calls = import_chats(dry_run=True).model_calls
    say(f"This will make about {calls} model calls.", stderr=True)
    confirm("Go on?", yes)


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, which then opens as a memory.", show_default=False)],
    *,
    memory: Location = None,
    app: App = None,
) -> None:
    """Copy a memory while it is in use."""
    with memory_at(memory, app) as opened, console(stderr=True).status("Copying"):
        opened.backup(folder)
    say(f"Backed up to {os.fspath(folder)}.")


def move(
    url: Annotated[
        str, typer.Argument(help="The postgresql:// URL of an empty database.", envvar="LANGMEM_PLUS_TARGET")
    ],
    *,
    memory: Location = None,
    json: Json = False,
) -> None:
    """Copy a folder's memory, threads included, into Postgres, and verify it. The folder is left as it is."""
    from .._attached import Operator

    with console(stderr=True).status("Moving") as status:
        counts = Operator.move(memory, url, report=lambda table: status.update(f"Moving {table}"), key=given_key())
    rows = [{"table": table, "rows moved and verified": count} for table, count in counts.items() if count]
    show(counts, json, rows)


COMMANDS = (export, import_, backup, move)
