"""A sample of a large tissue that covers it evenly and keeps neighbourhoods whole."""

import numpy as np
from scipy.spatial import KDTree

from zonate.arrays import Float64, Ints
from zonate.spatial.neighbors import slice_rows

_PATCH_SPOTS = 256


def sample_patches(
    positions: Float64,
    slices: Ints,
    size: int,
    rng: np.random.Generator,
    patch_spots: int = _PATCH_SPOTS,
) -> Ints:
    """About `size` ascending rows, in compact patches spread over every slice."""
    if len(positions) <= size:
        return np.arange(len(positions))
    chosen = []
    for rows in filter(len, slice_rows(slices)):
        # A balanced tree's order, halved again and again, falls into compact patches.
        order = rows[KDTree(positions[rows], patch_spots // 2, compact_nodes=False).indices]
        n_patches = 2 ** max(round(np.log2(len(rows) / patch_spots)), 0)
        edges = np.arange(n_patches + 1) * len(rows) // n_patches
        n_wanted = max(round(n_patches * size / len(positions)), 1)
        # One patch from each run of consecutive ones, so that no region is skipped.
        runs = np.arange(n_wanted + 1) * n_patches // n_wanted
        chosen += [order[edges[i] : edges[i + 1]] for i in rng.integers(runs[:-1], runs[1:])]
    return np.sort(np.concatenate(chosen))
