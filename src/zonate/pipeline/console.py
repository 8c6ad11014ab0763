"""What a command shows while it works: a line for each step, and a bar for the current one."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from zonate.errors import Message
from zonate.pipeline.wording import with_flags
from zonate.runtime.progress import listening


class Display(logging.Handler):
    """Also shows Zonate's notes, each of them once."""

    def __init__(self) -> None:
        super().__init__()
        # Names from the user's files must print as they are.
        self.console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self.timings: dict[str, float] = {}
        self._said: set[str] = set()
        self._conclusion: str | None = None

    def say(self, text: str, style: str | None = None) -> None:
        self.console.print(text, style=style, soft_wrap=True)

    def conclude(self, text: str) -> None:
        """Say this under the current step's line, once the step is done."""
        self._conclusion = text

    def emit(self, record: logging.LogRecord) -> None:
        message = with_flags(record.msg) if isinstance(record.msg, Message) else record.getMessage()
        if message not in self._said:
            self._said.add(message)
            self.say(f"Note: {message}", "yellow")

    @contextmanager
    def showing_notes(self) -> Iterator[Self]:
        logger = logging.getLogger("zonate")
        logger.addHandler(self)
        try:
            yield self
        finally:
            logger.removeHandler(self)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
        live = self.console.is_terminal
        bar = Progress(
            *columns, TimeElapsedColumn(), console=self.console, transient=True, disable=not live
        )
        task = bar.add_task(name, total=None)

        def show(step: str, done: int, total: int) -> None:
            # A finished bar would stop its clock, though the step goes on.
            bar.update(task, description=f"{name}: {step.lower()}", completed=done, total=total + 1)

        start, self._conclusion = time.perf_counter(), None
        with bar, listening(show):
            yield
        self.timings[name] = round(time.perf_counter() - start, 2)
        self.say(f"{name:<16}{self.timings[name]:>7.1f} s", "dim")
        if self._conclusion:
            self.say(self._conclusion)
