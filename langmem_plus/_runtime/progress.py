"""A progress bar for long embedding work, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def embedding_bar() -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of pieces that are left."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bar:
        task = bar.add_task("Embedding", total=None)

        def report(left: int) -> None:
            total = max(bar.tasks[0].total or 0, left)
            bar.update(task, total=total, completed=total - left)

        yield report
