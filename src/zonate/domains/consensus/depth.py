"""What depth alone does to log-normalised counts.

The mean of log(1 + scaled count) rises with depth, as fewer counts are zero. Left in, that makes a
shallow part of a slide look like another tissue.
"""

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from zonate.arrays import Float64, Floats

DEPTHS = np.sqrt(2) ** np.arange(41)  # from 1 to a million counts
_LARGEST_RATE = 20  # beyond it, the mean of the logarithm is the logarithm of the mean


def depth_design(totals: Floats, depths: Floats) -> sparse.csr_matrix:
    """Spots x depths: the weights that interpolate, in log depth, between the rows of a table."""
    place = np.interp(np.log(np.maximum(totals, 1)), np.log(depths), np.arange(len(depths)))
    below, part = np.divmod(place, 1)
    columns = np.minimum(np.column_stack([below, below + 1]), len(depths) - 1).astype(np.int32)
    weights = np.column_stack([1 - part, part]).astype(np.float32)
    arrays = weights.ravel(), columns.ravel(), 2 * np.arange(len(totals) + 1)
    return sparse.csr_matrix(arrays, (len(totals), len(depths)))


def poisson_means(shares: Floats, target_total: float) -> Float64:
    """Depths x genes: the mean log-normalised value of genes with these shares of the counts."""
    counts, rates = np.arange(3 * _LARGEST_RATE)[:, None], np.geomspace(1e-4, _LARGEST_RATE, 64)
    chances = np.exp(counts * np.log(rates) - rates - gammaln(counts + 1))
    scaling = target_total / DEPTHS[:, None]
    # The log of the mean is exact for large rates; this is the share of it left for smaller ones.
    kept = np.log1p(scaling * counts.T) @ chances / np.log1p(scaling * rates)
    logs = np.log(np.maximum(shares, 1e-30) * DEPTHS[:, None])
    rows = [np.interp(own, np.log(rates), row) for own, row in zip(logs, kept, strict=True)]
    return np.array(rows) * np.log1p(shares * target_total)
