"""A Gaussian similarity between all pairs of spots, held between small groups of them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from zonate.arrays import Float32, Float64, Ints
from zonate.spatial.neighbors import slice_rows

# Groups are made small enough for about this many to lie within one bandwidth.
_GROUPS_IN_REACH = 10
_FEWEST_GROUPS, _MOST_GROUPS = 2**10, 2**12


@dataclass(frozen=True)
class GroupedKernel:
    """One slice's kernel: two spots are as similar as their groups."""

    rows: Ints  # the slice's rows, group by group
    offsets: Ints  # where each group starts in `rows`, then the end
    similarity: Float32  # groups x groups, symmetric, float32


def gaussian_kernels(positions: Float64, slices: Ints, quantile: float) -> list[GroupedKernel]:
    """For each slice, exp(-squared distance / bandwidth), averaged with its transpose.

    A spot's bandwidth is the given quantile of its squared distances. The kernel is exact for
    a slice of up to 1,024 spots, where every spot is its own group.
    """
    wanted = np.clip(_GROUPS_IN_REACH / quantile, _FEWEST_GROUPS, _MOST_GROUPS)
    kernels = []
    for rows in filter(len, slice_rows(slices)):
        points = positions[rows] - positions[rows].mean(axis=0)
        points /= np.abs(points).max() or 1
        order, offsets = _compact_groups(points, n_halvings=int(np.ceil(np.log2(wanted))))
        centres = np.add.reduceat(points[order], offsets[:-1]) / np.diff(offsets)[:, None]
        kernels.append(GroupedKernel(rows[order], offsets, _similarity(centres, quantile)))
    return kernels


def _compact_groups(points: Float64, n_halvings: int) -> tuple[Ints, Ints]:
    """Halve every group across its longest side, again and again."""
    order, offsets = np.arange(len(points)), np.array([0, len(points)])
    for _ in range(n_halvings):
        placed, starts = points[order], offsets[:-1]
        sides = np.maximum.reduceat(placed, starts) - np.minimum.reduceat(placed, starts)
        groups = np.repeat(np.arange(len(starts)), np.diff(offsets))
        along = placed[np.arange(len(placed)), sides.argmax(axis=1)[groups]]
        order = order[np.lexsort((along, groups))]
        offsets = np.union1d(offsets, (starts + offsets[1:]) // 2)
    return order, offsets


def _similarity(centres: Float64, quantile: float) -> Float32:
    squares = cdist(centres, centres, "sqeuclidean").astype(np.float32)
    # Where the quantile is zero, only coincident spots are similar.
    bandwidths = np.maximum(np.quantile(squares, quantile, axis=1), 1e-20).astype(np.float32)
    # The floor keeps out subnormal numbers, which slow many processors down.
    halves = np.exp(np.maximum(squares / -bandwidths, -30))
    return (halves + halves.T) / 2
