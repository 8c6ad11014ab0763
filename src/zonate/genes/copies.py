"""Cells that are present twice, as where fields of view overlap or a file was appended to itself.

A cell agrees with its copy in every gene, which a test would take for a very fine pattern.
"""

import numpy as np
from scipy import sparse

from zonate.arrays import Bools, Float32, Float64
from zonate.counts.blocks import Counts

_REACH = 0.5  # in spot spacings
# Neighbours share a profile that is more common than this by chance, as empty cells do.
_COMMON_SHARE = 0.05
_COMMON_SPOTS = 4


def find_copies(counts: Counts, points: Float64, spacing: float) -> Bools:
    """Marks all but one of each set of spots with the same values and nearly the same position."""
    weights = np.random.default_rng(0).random(counts.shape[1], np.float32)
    prints = np.concatenate(list(counts.map(_fingerprints, weights, step="Looking for copies")))
    _, profile, sizes = np.unique(prints, return_inverse=True, return_counts=True)
    shared = (sizes > 1) & (sizes <= max(_COMMON_SHARE * len(prints), _COMMON_SPOTS))
    rows = np.flatnonzero(shared[profile])
    rows = rows[np.lexsort([*points[rows].T[::-1], profile[rows]])]
    close = np.linalg.norm(np.diff(points[rows], axis=0), axis=1) < _REACH * spacing
    copies = np.zeros(len(prints), bool)
    copies[rows[1:]] = close & (np.diff(profile[rows]) == 0)
    # With few counts, neighbours also match by chance. A spot has about one within reach.
    frequent = sizes > _COMMON_SPOTS
    by_chance = (sizes * (sizes - 1.0))[shared & frequent].sum() / (2 * len(prints))
    if copies[frequent[profile]].sum() <= by_chance + 3 * np.sqrt(by_chance):
        copies[frequent[profile]] = False
    return copies


def _fingerprints(block: sparse.csr_matrix, weights: Float32) -> Float32:
    return block @ weights
