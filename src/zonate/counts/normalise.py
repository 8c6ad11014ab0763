"""The one normalisation: log(1 + value x typical total / spot total)."""

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Floats, Ints
from zonate.counts.summary import Kind


def typical_total(totals: Floats | Ints) -> float:
    """The median total of the non-empty spots."""
    return float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0


def depth_factors(totals: Floats, target: float | None = None) -> Float32:
    """What each spot is multiplied by to reach `target`, by default the typical total."""
    target = typical_total(totals) if target is None else target
    return (target / np.where(totals > 0, totals, target)).astype(np.float32)


def log_normalise(block: sparse.csr_matrix, factors: Float32, kind: Kind) -> sparse.csr_matrix:
    """A normalised copy of the block. Log and scaled values are normalised already."""
    if kind in ("log", "scaled"):
        return block
    values = np.repeat(factors, np.diff(block.indptr))
    values *= block.data
    np.log1p(values, out=values)
    return sparse.csr_matrix((values, block.indices, block.indptr), shape=block.shape)
