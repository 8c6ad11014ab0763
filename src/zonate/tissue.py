"""The checked arrays that every method works on."""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float64, Ints, Strings
from zonate.counts.blocks import Counts
from zonate.counts.summary import Kind, Summary


@dataclass(frozen=True)
class Tissue:
    """Expression and positions of one or more slices, with a row for every spot."""

    counts: Counts
    summary: Summary
    genes: Strings  # names
    positions: Float64  # spots x 2 or 3, in the user's own unit and origin
    slices: Ints  # each spot's index into `slice_names`
    slice_names: list[str]

    @property
    def kind(self) -> Kind:
        return self.summary.kind

    @property
    def occupied(self) -> Ints:
        """The rows of the spots that are not empty."""
        return np.flatnonzero(self.summary.spot_genes)
