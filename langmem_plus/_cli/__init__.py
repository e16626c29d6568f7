"""The `langmem-plus` command: it parses, calls Memory, and shows."""

import typer

app = typer.Typer(help="See, fix and move what your agent remembers.", no_args_is_help=True, add_completion=False)


@app.callback()
def _root() -> None:
    pass


@app.command()
def demo() -> None:
    """Watch an agent remember across threads. Needs no API key."""
    from .demo import run

    run()


def main() -> None:
    app()
