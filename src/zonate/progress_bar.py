"""A progress bar for terminals and notebooks, shown once a call has proved slow."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from zonate.runtime.progress import listening

_PATIENCE_SECONDS = 3.0


@contextmanager
def showing_progress() -> Iterator[None]:
    """Use as `with showing_progress():` or as the decorator `@showing_progress()`."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("")
    due = time.monotonic() + _PATIENCE_SECONDS

    with ExitStack() as stack:

        def show(step: str, done: int, total: int) -> None:
            bar.update(task, description=step, completed=done, total=total)
            if console.is_terminal and not bar.live.is_started and time.monotonic() > due:
                stack.enter_context(bar)

        with listening(show):
            yield
