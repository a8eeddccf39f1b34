"""Progress bars and warnings. Both go to stderr, so that stdout holds only the result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_LOG_PERIOD = 30  # s between lines in a job's log, where no bar can move


@contextmanager
def progress_bar(
    label: str, total: int, done: int = 0, moving: bool = True
) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar. One that moves would draw over a debugger."""
    title = TextColumn("{task.description:<22}", markup=False)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not moving) as bars:
        bar = bars.add_task(label, total=total, completed=done)
        logged = time.monotonic()

        def advance(count: int) -> None:
            nonlocal logged
            bars.advance(bar, count)
            if not (moving and console.is_terminal) and time.monotonic() > logged + _LOG_PERIOD:
                logged = time.monotonic()
                console.print(f"{label}: {bars.tasks[0].completed:.0f} of {total}")

        yield advance


def warn(message: str) -> None:
    console.print(f"warning: {message}", style="yellow")
