"""What is known about one result."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from zonate.results.fields import Field


@dataclass
class Entry:
    tool: str  # its name in `tl`
    n_spots: int
    writes: dict[Field, Any]  # each field's stamp
    reads: dict[Field, int | None]  # each field's checksum
    options: dict[str, Any] | None = None  # with which the tool makes it again, if it can
    naming_domains: list[str] = field(default_factory=list)  # options that list domains
    serial: int = 0  # counts results in the order of their writing

    def rests_on(self, fields: Collection[Field]) -> bool:
        return any(read in fields for read in self.reads)


def table_result(key: str, name: str) -> str:
    """The name of the result whose first table is `uns[key][name]`."""
    return f"{key}/{name}"
