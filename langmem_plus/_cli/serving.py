"""The command that offers a memory to other programs."""

import sys
from contextlib import ExitStack, redirect_stdout, suppress
from typing import Annotated

import typer

from .._core.errors import InputError
from .opening import App, Labels, Location, scope_at


def mcp(
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    trust_writes: Annotated[
        bool, typer.Option("--trust-writes", help="Make what the client saves a fact, not a note from the assistant.")
    ] = False,
) -> None:
    """Serve one scope's memory tools and brief to an MCP client, over stdio."""
    try:
        from .._mcp.server import make_server
    except ImportError as error:
        raise InputError(f"This needs version 2 of the MCP SDK ({error}). Install langmem-plus[mcp].") from error

    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):  # The application's module may print, and stdout is for the protocol.
            opened = stack.enter_context(scope_at(memory, app, scope, create=True))
        server = make_server(opened.operator.use_cases, opened.scope.labels, trust_writes=trust_writes)
        with suppress(KeyboardInterrupt):
            server.run("stdio")


COMMANDS = (mcp,)
