"""What every domain method is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from zonate.arrays import Float32, Float64, Ints
from zonate.errors import InputError
from zonate.spatial.neighbors import slice_rows
from zonate.tissue import Tissue

MOST_DOMAINS = 200


@dataclass(frozen=True)
class Batches:
    """The groups of spots whose technical differences may be corrected."""

    codes: Ints  # each spot's index into `names`
    names: list[str]
    fields: Ints | None = None  # each spot's field of view, numbered across all the slices
    given: bool = False  # by the user, and not just taken from the slices

    @property
    def groups(self) -> Ints:
        """The finest groups, numbered from 0."""
        return self.codes if self.fields is None else self.fields


@dataclass(frozen=True)
class Study:
    """The data to label."""

    tissue: Tissue
    batches: Batches | None  # None: correct nothing
    embedding: Float32 | None = None  # the tissue's matrix as an array, if it is the user's own


@dataclass
class Labelling:
    """A row for every spot. One that is left out has the label -1, and NaN elsewhere."""

    labels: Ints  # levels x spots
    confidence: Float32  # levels x spots
    expression: Float32
    spatial: Float32
    # For each batch, the mean squared length of the correction.
    corrected: Float64 = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def blank(cls, n_levels: int, expression: Float32) -> Self:
        shape = n_levels, len(expression)
        labels, confidence = np.full(shape, -1, np.int16), np.full(shape, np.nan, np.float32)
        return cls(labels, confidence, expression, np.full(expression.shape, np.nan, np.float32))


def slice_members(tissue: Tissue, rows: Ints) -> list[Ints]:
    """These ascending rows, split by slice. Slices with none are skipped."""
    return [rows[part] for part in slice_rows(tissue.slices[rows]) if len(part)]


def check_enough_spots(n_spots: int, levels: Sequence[int] | None) -> None:
    if n_spots < (needed := max(*(levels or [1]), 3)):
        raise InputError(
            f"Only {n_spots:,} spots have expression to use, and {needed:,} are needed; "
            "ask for fewer domains, or check your filters."
        )


def too_alike(k: int, found: int) -> InputError:
    return InputError(
        f"The spots are so alike that only {found} of {k} domains can be told apart; ask for fewer."
    )
