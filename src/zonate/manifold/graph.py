"""The neighbour graph of an embedding, built on a sample when there are many spots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from zonate.arrays import Float32, Floats, Ints
from zonate.manifold.search import nearest, nearly_nearest
from zonate.runtime.parallel import library_threads
from zonate.spatial.neighbors import slice_rows

_DENSE_SPOTS = 300


@dataclass(frozen=True)
class EmbeddingGraph:
    """Nodes are the `sampled` rows of `embedding`. Only the `usable` rows get results."""

    embedding: Float32  # float32
    usable: Ints
    sampled: Ints
    points: Float32  # the sampled rows
    index: Ints  # each node's nearest other nodes
    weights: sparse.csr_matrix  # symmetric, from 0 to 1

    def extend(self, values: NDArray[Any], fill: float, k: int = 5) -> NDArray[Any]:
        """Node values for every row. Others take the vote, or the median, of `k` near nodes."""
        result = np.full((len(self.embedding), *values.shape[1:]), fill, values.dtype)
        result[self.sampled] = values
        rest = np.setdiff1d(self.usable, self.sampled, assume_unique=True)
        if len(rest):
            found = values[nearly_nearest(self.points, self.embedding, rest, k)]
            result[rest] = _vote(found) if values.dtype.kind == "i" else np.median(found, axis=1)
        return result


def build_graph(
    embedding: Float32, usable: Ints, sampled: Ints, n_neighbors: int
) -> EmbeddingGraph:
    """UMAP's graph. As in scanpy, `n_neighbors` counts the spot itself."""
    points = embedding[sampled]
    found = nearest(points, points, n_neighbors)
    # Where points coincide, a point need not come first in its own list.
    index = np.where(found == np.arange(len(found))[:, None], found[:, :1], found)[:, 1:]
    distance = np.column_stack([np.linalg.norm(points - points[own], axis=1) for own in index.T])
    n, k = index.shape
    directed = sparse.csr_matrix(
        (_memberships(distance).ravel(), index.ravel().copy(), np.arange(n + 1) * k), (n, n)
    )
    weights = directed + directed.T - directed.multiply(directed.T)
    return EmbeddingGraph(embedding, usable, sampled, points, index, weights.tocsr())


def sample_rows(
    rows: Ints, most: int, random: np.random.Generator, labels: Ints | None = None
) -> Ints:
    """About `most` of the rows, ascending. With `labels`, no small group is left out."""
    if len(rows) <= most:
        return rows
    if labels is None:
        return np.sort(random.choice(rows, most, replace=False))
    groups = [rows[members] for members in slice_rows(labels[rows])]
    shares = [max(round(most * len(group) / len(rows)), 50) for group in groups]
    parts = [sample_rows(group, n, random) for group, n in zip(groups, shares, strict=True)]
    return np.sort(np.concatenate(parts))


def diffusion_map(graph: EmbeddingGraph, n: int) -> tuple[Floats, Floats]:
    """The `n` slowest modes of a random walk, after the constant one: rates, and nodes x n."""
    weights = _joined(graph)
    # Dividing by density leaves the shape of the data, however it was sampled.
    inverse = sparse.diags(1 / np.asarray(weights.sum(axis=1)).ravel())
    kernel = inverse @ weights @ inverse
    root = np.sqrt(np.asarray(kernel.sum(axis=1)).ravel())
    walk = sparse.diags(1 / root) @ kernel @ sparse.diags(1 / root)
    if len(root) <= _DENSE_SPOTS:
        rates, modes = np.linalg.eigh(walk.toarray())
    else:
        start = np.random.default_rng(0).standard_normal(len(root))
        with library_threads(1):
            rates, modes = eigsh(walk, n + 1, which="LA", v0=start, tol=1e-7, ncv=2 * n + 30)
    slowest = np.argsort(-rates)[1 : n + 1]
    return rates[slowest], modes[:, slowest] / root[:, None]


def _joined(graph: EmbeddingGraph) -> sparse.csr_matrix:
    """The weights, with each island tied to its nearest nodes outside, so a walk can cross."""
    weights = graph.weights
    while (found := connected_components(weights, directed=False))[0] > 1:
        ends = []
        for inside in sorted(slice_rows(found[1]), key=len)[:-1]:
            outside = np.flatnonzero(found[1] != found[1][inside[0]])
            across = outside[nearest(graph.points[outside], graph.points[inside], 1)[:, 0]]
            gaps = np.linalg.norm(graph.points[inside] - graph.points[across], axis=1)
            closest = np.argsort(gaps)[: graph.index.shape[1]]
            ends.append([inside[closest], across[closest]])
        first, second = np.hstack(ends)
        bridges = sparse.csr_matrix((np.ones(len(first)), (first, second)), weights.shape)
        weights = weights.maximum(bridges).maximum(bridges.T)
    return weights


def _memberships(distance: Floats) -> Floats:
    """Weights that fall from 1 at the nearest neighbour, and sum to log2(k + 1) in each row."""
    excess = (distance - distance.min(axis=1, keepdims=True)).astype(np.float64)
    excess /= np.maximum(excess.max(axis=1, keepdims=True), np.finfo(float).tiny)
    log_width = np.full((len(excess), 1), -3.0)
    for step in 2.0 ** -np.arange(-1, 15):
        total = np.exp(-excess / np.exp(log_width)).sum(axis=1, keepdims=True)
        log_width += np.where(total > np.log2(excess.shape[1] + 1), -step, step)
    return np.maximum(np.exp(-excess / np.exp(log_width)), 1e-4)


def _vote(labels: Ints) -> Ints:
    """Each row's commonest label. The earliest wins a tie."""
    support = (labels[:, :, None] == labels[:, None, :]).sum(axis=2)
    return labels[np.arange(len(labels)), support.argmax(axis=1)]
