"""The error for bad input, and checks of settings that raise it."""

import logging
import math
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real

_logger = logging.getLogger("zonate")


@dataclass(frozen=True)
class Option:
    """An option that a message names. Python shows it as a keyword, and the commands as a flag."""

    name: str
    value: object = None
    bare: bool = False  # as a word of the sentence, without "="

    def __str__(self) -> str:
        if self.bare:
            return self.name
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Message:
    """Text and the options within it, kept apart so that each interface can spell them its way."""

    def __init__(self, *parts: "str | Option | Message") -> None:
        self.parts: list[str | Option] = []
        for part in parts:
            self.parts += part.parts if isinstance(part, Message) else [part]

    def spelled(self, spell: Callable[[Option], str]) -> str:
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)

    def __str__(self) -> str:
        return self.spelled(str)


class InputError(ValueError):
    """Data or settings that Zonate cannot use. The message names the cause and the remedy."""

    def __init__(self, *parts: str | Option | Message) -> None:
        self.message = Message(*parts)
        super().__init__(str(self.message))


def notify(*parts: str | Option | Message) -> None:
    """Tell the user about a choice made for them. Python shows it unless logging is set up."""
    _logger.warning(Message(*parts))


@contextmanager
def quietly() -> Iterator[None]:
    """Withhold notices, as when a tool is run again and the user has had them."""

    def withhold(record: logging.LogRecord) -> bool:
        return record.thread != thread

    thread = threading.get_ident()
    _logger.addFilter(withhold)
    try:
        yield
    finally:
        _logger.removeFilter(withhold)


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, for use in a message."""
    shown = [repr(str(name)) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "") or "none"


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            Option(name, bare=True),
            f" is {value!r}; choose one of {listing(choices, len(choices))}.",
        )


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse anything but a finite number from `low` to `high`, both included."""
    if isinstance(value, Real) and not isinstance(value, bool):
        fits = math.isfinite(value) and low <= float(value) <= high
        if fits and (isinstance(value, Integral) or not whole):
            return
    span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
    raise InputError(
        Option(name, bare=True), f" is {value!r}; give a {'whole ' * whole}number {span}."
    )
