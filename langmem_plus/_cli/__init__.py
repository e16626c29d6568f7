"""The `langmem-plus` command: it parses, calls Memory, and shows."""

import io
import os
import re
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from .._core.errors import InputError, LangMemError
from . import changing, moving, reading, serving, trying, upkeep
from .output import FAILURE, MISUSE, say

app = typer.Typer(
    help="See, fix and move what your agent remembers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"langmem-plus {version('langmem-plus')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _naming_commands(message: str) -> str:
    """Advice that names a method, such as pending(), names the command instead, where there is one."""
    commands = "|".join(command.name or "" for command in app.registered_commands)
    return re.sub(rf"(?<= )({commands})\(\)", r"`langmem-plus \1`", message)


def _reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Turn our errors into one line and an exit code, in place of a traceback."""

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            command(**options)
        except BrokenPipeError:  # As after `| head`. Python flushes again at exit, so the output must lead somewhere.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (LangMemError, OSError) as error:
            say(f"Error: {_naming_commands(str(error))}", "red", stderr=True)
            raise typer.Exit(MISUSE if isinstance(error, InputError) else FAILURE) from None

    return run


_PANELS = {"Look": reading, "Fix": changing, "Move": moving, "Keep": upkeep, "Serve": serving, "Try": trying}
for _panel, _module in _PANELS.items():
    for _command in _module.COMMANDS:
        app.command(_command.__name__.rstrip("_"), rich_help_panel=_panel)(_reporting_errors(_command))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Stored text may not fit the terminal's encoding.
    app()
