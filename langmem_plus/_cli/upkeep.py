"""Commands that keep a memory in order."""

import logging
import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from .._core.errors import InputError, JobError
from .opening import (
    KEY_VARIABLE,
    NEW_KEY_VARIABLE,
    App,
    Json,
    Location,
    Yes,
    confirm,
    given_key,
    memory_at,
    operator_at,
)
from .output import FAILURE, console, say, show


def maintain(
    *,
    memory: Location = None,
    app: App = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only report what would change.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Apply the application's lifetimes and decay now."""
    with memory_at(memory, app) as opened:
        preview = opened.maintain(dry_run=True)
        if dry_run:
            show(preview, json)
            return
        deletions = [f"{count} {name}" for name, count in preview.changes.items() if name.endswith("deleted")]
        if deletions:
            confirm(f"This means: {', '.join(deletions)}. Go on?", yes)
        show(opened.maintain(), json)


def reindex(
    *,
    memory: Location = None,
    app: App = None,
    embeddings: Annotated[
        str | None, typer.Option(help="Move to this embedder: local, a folder, or provider:name.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Rebuild Chroma from the stored vectors, or embed everything anew with --embeddings."""
    with operator_at(memory, app) as operator:
        if embeddings:
            confirm("The present vectors will be replaced, and the application must use the new embedder. Go on?", yes)
            operator.memory.reembed(embeddings)
        else:
            operator.rebuild_index()
        if embeddings or operator.has_chroma:
            say("Done.")
        else:
            say("Chroma is not in use here. For a server, pass --app.")


def doctor(
    *,
    memory: Location = None,
    app: App = None,
    repair: Annotated[bool, typer.Option("--repair", help="Rebuild the index and retry failed work.")] = False,
    json: Json = False,
) -> None:
    """Check integrity, index drift and failed jobs. The exit code is 1 if something is wrong."""
    with operator_at(memory, app) as operator, console(stderr=True).status("Checking"):
        checks = operator.examine()
        integrity = checks[0]
        if repair and integrity.ok:  # A damaged database needs a backup, and writing to it could do more harm.
            try:
                operator.repair()
            except JobError as error:
                say(str(error), "yellow", stderr=True)
            checks = operator.examine()
    results = [{"name": check.name, "ok": check.ok, "detail": check.detail} for check in checks]
    rows = [{"check": check.name, "state": "ok" if check.ok else "PROBLEM", "detail": check.detail} for check in checks]
    show(results, json, rows)
    if not all(check.ok for check in checks):
        if integrity.ok:  # For damage, the check itself has given the advice.
            say("Jobs that need a model are retried only with --app." if repair else "Try --repair.", stderr=True)
        raise typer.Exit(FAILURE)


def worker(*, memory: Location = None, app: App = None) -> None:
    """Run consolidation, indexing, purges and lifetimes apart from the application. Its models need --app."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop as cleanly as on Ctrl-C.
    with suppress(KeyboardInterrupt), operator_at(memory, app) as operator:
        say(f"Working on {operator.memory.location}. Press Ctrl-C to stop.", stderr=True)
        operator.serve()


def encrypt(*, memory: Location = None) -> None:
    """Encrypt a folder with $LANGMEM_PLUS_KEY, or change its key from that to $LANGMEM_PLUS_NEW_KEY."""
    new_key = os.environ.get(NEW_KEY_VARIABLE, given_key())
    if new_key is None:
        raise InputError(f"Set {KEY_VARIABLE} to the key. To change a key, also set {NEW_KEY_VARIABLE}.")
    if _change_key(memory, new_key):
        say("Encrypted. Open it with this key from now on. Earlier backups and exports are as they were.")
    else:
        say(f"It is already encrypted with this key. To change the key, set {NEW_KEY_VARIABLE} to another.")


def decrypt(*, memory: Location = None, yes: Yes = False) -> None:
    """Take the encryption off a folder, given $LANGMEM_PLUS_KEY."""
    confirm("Anyone who can read the folder will be able to read the memory. Go on?", yes)
    say("Decrypted." if _change_key(memory, None) else "It is not encrypted.")


def _change_key(folder: str | None, new_key: str | None) -> bool:
    from .._attached import Operator

    with console(stderr=True).status("Rewriting"):
        return Operator.change_key(folder, given_key(), new_key)


COMMANDS = (maintain, reindex, doctor, worker, encrypt, decrypt)
