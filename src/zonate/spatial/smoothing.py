"""Averaging over neighbours, at any scale, by repeated steps on the neighbour graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from zonate.arrays import Float32, Float64, Ints
from zonate.numerics.products import multiply
from zonate.spatial.neighbors import nearest_neighbors

N_NEIGHBORS = 8


@dataclass(frozen=True)
class SmoothingGraph:
    """One slice's spots, in an order that keeps neighbours close together in memory."""

    rows: Ints
    step: sparse.csr_matrix  # each row holds a spot and its neighbours, and sums to 1

    def smooth(self, values: Float32, hops: float) -> Float32:
        """A fraction of a hop blends the values before and after it."""
        # Two arrays take turns: on large slices, fresh memory costs more than the hop.
        spare = None
        for hop in range(int(hops)):
            values, spare = multiply(self.step, values, spare), values if hop else None
        if part := np.float32(hops % 1):
            values = (1 - part) * values + part * multiply(self.step, values)
        return values

    def at_scales(self, values: Float32, scales: Iterable[float]) -> Iterator[Float32]:
        """The values smoothed by each of the ascending numbers of hops, sharing the work."""
        done = 0
        for hops in scales:
            values = self.smooth(values, int(hops) - done)
            done = int(hops)
            yield self.smooth(values, hops - done)


def build_graph(
    positions: Float64, rows: Ints, n_neighbors: int = N_NEIGHBORS, *, reorder: bool = True
) -> SmoothingGraph:
    """The graph of these rows of `positions`, which must lie in one slice."""
    if reorder:
        rows = rows[KDTree(positions[rows], 32, compact_nodes=False, balanced_tree=False).indices]
    near = nearest_neighbors(positions[rows], n_neighbors + 1)
    n = len(rows)
    # Weights fall to zero at the next nearest spot, so a tie in distance never matters.
    # That spot's slot then holds the spot itself.
    reach = near.distance[:, -1:]
    with np.errstate(invalid="ignore"):
        weights = 1 - np.square(near.distance / reach)
    unclear = np.isnan(weights)
    weights[unclear] = near.present[unclear]
    weights[:, -1], near.index[:, -1] = 1, np.arange(n)
    weights /= weights.sum(axis=1, keepdims=True)
    indptr = np.arange(n + 1) * (n_neighbors + 1)
    step = sparse.csr_matrix((weights.ravel(), near.index.ravel(), indptr), (n, n))
    return SmoothingGraph(rows, step)


def smooth_slices(values: Float32, graphs: Iterable[SmoothingGraph], hops: float) -> Float32:
    """Rows stay in their order. Those that are in no graph are left undefined."""
    smoothed = np.empty_like(values)
    for graph in graphs:
        smoothed[graph.rows] = graph.smooth(values[graph.rows], hops)
    return smoothed
