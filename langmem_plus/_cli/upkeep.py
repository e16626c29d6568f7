"""Commands that keep a memory in order."""

import logging
import signal
from contextlib import suppress
from typing import Annotated

import typer

from .._core.errors import JobError
from .opening import App, Json, Location, Yes, confirm, memory_at
from .output import console, say, show


def maintain(
    memory: Location = None,
    app: App = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only report what would change.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Apply the application's lifetimes and decay now."""
    with memory_at(memory, app) as opened:
        report = opened.maintain(dry_run=True)
        deleting = [f"{count} {name}" for name, count in report.changes.items() if name.endswith("deleted")]
        if not dry_run:
            confirm(f"This means: {', '.join(deleting)}. Go on?", yes or not deleting)
            report = opened.maintain()
        show(report, json)


def reindex(
    memory: Location = None,
    app: App = None,
    embeddings: Annotated[
        str | None, typer.Option(help="Move to this embedder: local, a folder, or provider:name.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Rebuild Chroma from the stored vectors, or embed everything anew with --embeddings."""
    with memory_at(memory, app) as opened:
        if embeddings:
            confirm("The present vectors will be replaced, and the application must use the new embedder. Go on?", yes)
            opened.reembed(embeddings)
        else:
            opened._use_cases.chroma_sync.rebuild()
            opened.flush(progress=True)
        say(
            "Done."
            if embeddings or opened._use_cases.chroma_sync.chroma
            else "Chroma is not in use here. For a server, pass --app."
        )


def doctor(
    memory: Location = None,
    app: App = None,
    repair: Annotated[bool, typer.Option("--repair", help="Rebuild the index and retry failed work.")] = False,
    json: Json = False,
) -> None:
    """Check integrity, index drift and failed jobs. The exit code is 1 if something is wrong."""

    with memory_at(memory, app) as opened, console(stderr=True).status("Checking"):
        checks = opened._use_cases.doctor.examine()
        if repair and checks[0].ok:
            opened._use_cases.doctor.repair()
            try:
                opened.flush()
            except JobError as error:
                say(str(error), "yellow", stderr=True)
            checks = opened._use_cases.doctor.examine()
    rows = [{"check": each.name, "state": "ok" if each.ok else "PROBLEM", "detail": each.detail} for each in checks]
    show([each._asdict() for each in checks], json, rows)
    if not all(each.ok for each in checks):
        say("Jobs that need a model are retried only with --app." if repair else "Try --repair.", stderr=True)
        raise typer.Exit(1)


def worker(memory: Location = None, app: App = None) -> None:
    """Run consolidation, indexing, purges and lifetimes apart from the application. Its models need --app."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), memory_at(memory, app) as opened:
        say(f"Working on {opened.location}. Press Ctrl-C to stop.", stderr=True)
        opened._worker.serve()


COMMANDS = (maintain, reindex, doctor, worker)
