"""Tables and progress in a terminal. Rich is imported on first use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. Text is shown as it is, never read as markup or cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(name, justify="right" if i else "left", overflow="fold")
        for i, name in enumerate(header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(title, soft_wrap=True)
    console.print(table)


@contextmanager
def progress_bar(description: str = "running") -> Iterator[Callable[[int, int], None]]:
    """A `progress` callback that draws a bar on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
