"""Spots that keep their rows but take no part: off the tissue, unplaced, or failing QC."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from anndata import AnnData
from scipy import sparse

from zonate.arrays import Bools
from zonate.counts.blocks import Counts
from zonate.errors import InputError, listing, notify
from zonate.inputs.positions import marked_false, off_tissue, unplaced_spots

T = TypeVar("T")


def included_spots(
    adata: AnnData, spatial_key: str = "spatial", *, passed_qc: bool = True
) -> Bools:
    """False where `in_tissue` is 0, the position is missing, or `tl.qc` failed the spot."""
    reasons = {"lie off the tissue (in_tissue is 0)": off_tissue(adata)}
    if passed_qc:
        reasons["failed quality control (passes_qc is False)"] = marked_false(adata, "passes_qc")
    # Markers and references need no positions; the tools that do need them report their faults.
    with suppress(InputError):
        reasons["have no position"] = unplaced_spots(adata, spatial_key)
    included = np.ones(adata.n_obs, bool)
    for reason, marked in reasons.items():
        if not (marked := marked & included).any():
            continue
        included &= ~marked
        if not included.any():
            raise InputError(f"No spot is left without those that {reason}; correct that column.")
        names = listing(adata.obs_names[marked], 3)
        notify(f"Leaving out {marked.sum():,} spots that {reason}: {names}.")
    return included


@dataclass(frozen=True)
class MaskedCounts(Counts):
    """Counts in which the spots that are not included read as empty."""

    included: Bools = field(kw_only=True)  # for each row of the source

    def map(
        self, func: Callable[..., T], *shared: Any, per_row: Sequence[Any] = (), **options: Any
    ) -> Iterator[T]:
        included = self.included if self.rows is None else self.included[self.rows]
        return super().map(partial(_masked, func), *shared, per_row=(included, *per_row), **options)


def _masked(func: Callable[..., T], block: sparse.csr_matrix, included: Bools, *args: Any) -> T:
    if not included.all():
        sizes = np.diff(block.indptr)
        kept, ends = np.repeat(included, sizes), np.cumsum(np.r_[0, sizes * included])
        arrays = block.data[kept], block.indices[kept], ends.astype(np.int32)
        block = sparse.csr_matrix(arrays, block.shape)
    return func(block, *args)
