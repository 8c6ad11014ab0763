"""The one neighbour graph: a table with a row of nearest spots for each spot."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from zonate.arrays import Bools, Float32, Floats, Ints
from zonate.runtime.parallel import thread_count

_QUERY_ROWS = 2**17


@dataclass(frozen=True)
class Neighbors:
    """Row i lists spot i's neighbours, nearest first. A spare slot holds i, infinitely far."""

    index: Ints  # spots x k, int32
    distance: Float32  # spots x k

    @property
    def present(self) -> Bools:
        return np.isfinite(self.distance)


def slice_rows(slices: Ints) -> list[Ints]:
    """The ascending row numbers of each slice, given codes 0, 1, 2, ..."""
    return np.split(np.argsort(slices, kind="stable"), np.cumsum(np.bincount(slices))[:-1])


def nearest_neighbors(
    positions: Floats, k: int, *, slices: Ints | None = None, radius: float = np.inf
) -> Neighbors:
    """Each spot's `k` nearest other spots in its own slice, no farther than `radius`."""
    n = len(positions)
    index = np.repeat(np.arange(n, dtype=np.int32)[:, None], k, axis=1)
    distance = np.full((n, k), np.inf, np.float32)
    for rows in [np.arange(n)] if slices is None else slice_rows(slices):
        if len(rows) < 2:
            continue
        tree = KDTree(positions[rows], balanced_tree=False, compact_nodes=False)
        # Querying in the tree's own order keeps its nodes in the processor's cache.
        for start in range(0, len(rows), _QUERY_ROWS):
            own = tree.indices[start : start + _QUERY_ROWS]
            gaps, found = tree.query(
                tree.data[own],
                k + 1,
                distance_upper_bound=radius * (1 + 1e-9),
                workers=min(thread_count(), len(own) // 2048 + 1),  # a thread is slow to start
            )
            # Where spots coincide, a spot need not come first in its own list.
            found = np.where(found == own[:, None], found[:, :1], found)[:, 1:]
            index[rows[own]] = rows[np.where(found < len(rows), found, own[:, None])]
            distance[rows[own]] = gaps[:, 1:]
    return Neighbors(index, distance)
