"""Averaging over neighbours, at any scale, by repeated steps on the neighbour graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from zonate.numerics.products import multiply
from zonate.spatial.neighbors import nearest_neighbors

_NEIGHBORS = 8


@dataclass(frozen=True)
class Graph:
    """One slice's spots, in an order that keeps neighbours close together in memory."""

    rows: np.ndarray
    step: sparse.csr_matrix  # each row holds a spot and its neighbours, and sums to 1

    def smooth(self, values: np.ndarray, hops: float) -> np.ndarray:
        """A fraction of a hop blends the values before and after it."""
        for _ in range(int(hops)):
            values = multiply(self.step, values)
        if part := np.float32(hops % 1):
            values = (1 - part) * values + part * multiply(self.step, values)
        return values

    def ladder(self, values: np.ndarray, hops: Iterable[float]) -> Iterator[np.ndarray]:
        """The values smoothed by each of the ascending `hops`, sharing the work."""
        done = 0
        for total in hops:
            values = self.smooth(values, int(total) - done)
            done = int(total)
            yield self.smooth(values, total - done)


def build_graph(positions: np.ndarray, rows: np.ndarray, *, reorder: bool = True) -> Graph:
    """The graph of these rows of `positions`, which must lie in one slice."""
    if reorder:
        rows = rows[KDTree(positions[rows], 32, compact_nodes=False, balanced_tree=False).indices]
    near = nearest_neighbors(positions[rows], _NEIGHBORS + 1)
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
    indptr = np.arange(n + 1) * (_NEIGHBORS + 1)
    return Graph(rows, sparse.csr_matrix((weights.ravel(), near.index.ravel(), indptr), (n, n)))
