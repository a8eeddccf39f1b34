"""Progress bars and warnings. Both go to stderr, so that stdout holds only the result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar."""
    title = TextColumn("{task.description:<22}", markup=False)
    with Progress(
        title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=console
    ) as bars:
        bar = bars.add_task(label, total=total, completed=done)
        yield lambda count: bars.advance(bar, count)


def warn(message: str) -> None:
    console.print(f"warning: {message}", style="yellow")
