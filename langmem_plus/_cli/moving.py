"""Commands that move memory in and out."""

import json as jsonlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from .._core import checks
from .._core.errors import InputError
from .opening import App, Json, Labels, Location, Yes, confirm, load, memory_at, scope_at, scope_in
from .output import console, say, show


def export(
    file: Annotated[
        Path | None, typer.Argument(help="Where to write. Without it, standard output.", show_default=False)
    ] = None,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.", show_default=False)] = None,
    format: Annotated[str, typer.Option(help="'memory' for all that is held; 'chat' for fine-tuning.")] = "memory",
    yes: Yes = False,
) -> None:
    """Write a scope as JSON Lines."""

    target = file or output
    if target and (target.is_dir() or not target.parent.is_dir()):
        raise InputError(f"Can't write {target}. Name a file in a folder that exists.")
    everything = checks.choice(format, "--format", ("memory", "chat")) == "memory"
    with scope_at(memory, app, scope) as opened:
        exporter = opened._use_cases.exporter
        write = exporter.export if everything else exporter.training_chats
        lines = (jsonlib.dumps(line, ensure_ascii=target is None) + "\n" for line in write(opened.labels))
        if target is None or target == Path("-"):
            sys.stdout.writelines(lines)
        else:
            if target.exists():
                confirm(f"Replace {target}?", yes)
            _write_whole(target, lines)


def _write_whole(target: Path, lines: Iterable[str]) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        partial = Path(folder, "export")
        partial.touch(0o600)
        with partial.open("w", encoding="utf-8", newline="\n") as out:
            out.writelines(lines)
        partial.replace(target)


def import_(
    file: Annotated[
        Path | None,
        typer.Argument(help="An export, a chat log, ChatGPT's export, or facts as CSV.", show_default=False),
    ] = None,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    user: Annotated[str | None, typer.Option(help="Which speaker of a chat log is the user.")] = None,
    store: Annotated[str | None, typer.Option(help="module:name of a LangGraph store to import from instead.")] = None,
    namespace: Annotated[list[str] | None, typer.Option(help="A label of the namespace in --store. Repeat it.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")] = None,
    use_model: Annotated[bool, typer.Option("--use-model", help="Extract facts with the model of --app.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Restore an export, or import chats or facts into --scope. A failed import changes nothing."""
    from .._transfer.restore import header_of

    if (file is None) == (store is None):
        raise InputError("Give a FILE, or --store module:name with --namespace.")
    is_table = file is not None and bool({".csv", ".tsv"} & {suffix.lower() for suffix in file.suffixes})
    restoring = header_of(file) if file and not is_table else None
    if restoring and scope and scope != restoring.get("scope"):
        raise InputError(
            f"This export is of the scope {restoring.get('scope')}, and is restored there. Leave out --scope."
        )
    if not restoring and not scope:
        raise InputError("Say whose memory this is for, with --scope LABEL.")
    existed = memory is None or "://" in memory or Path(memory).expanduser().exists()
    try:
        with memory_at(memory, app, create=True) as opened:
            with console(stderr=True).status("Importing") as status:
                if restoring:
                    result = opened.restore(file)
                elif store:
                    result = scope_in(opened, scope, must_exist=False).import_store(load(store), namespace or ())
                elif is_table and file:
                    result = scope_in(opened, scope, must_exist=False).import_facts(file, day_first=day_first)
                else:
                    target = scope_in(opened, scope, must_exist=False)
                    options: dict[str, Any] = {"user": user, "day_first": day_first, "use_model": use_model}
                    if use_model:
                        calls = target.import_chats(file, dry_run=True, **options).model_calls
                        status.stop()
                        say(f"This will make about {calls} model calls.", stderr=True)
                        confirm("Go on?", yes)
                    result = target.import_chats(file, **options)
            existed = True
            show(result, json)
            opened.flush(progress=True)
    except InputError:
        if not existed and not app and memory:
            shutil.rmtree(Path(memory).expanduser(), ignore_errors=True)  # This command made it, and it is empty.
        raise


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, which then opens as a memory.", show_default=False)],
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
    memory: Location = None,
    json: Json = False,
) -> None:
    """Copy a folder's memory, threads included, into Postgres, and verify it. The folder is left as it is."""
    from .._db import moving
    from .._db.location import is_postgres, open_location

    if memory is None or not is_postgres(url):
        raise InputError("Give the folder with --memory, and a postgresql:// URL to move it to.")
    with closing(open_location(memory, create=False)) as source, closing(open_location(url)) as target:
        with console(stderr=True).status("Moving") as status:
            counts = moving.move(source, target, lambda table: status.update(f"Moving {table}"))
        show(
            counts,
            json,
            [{"table": table, "rows moved and verified": count} for table, count in counts.items() if count],
        )


COMMANDS = (export, import_, backup, move)
