"""UMAP's layout. The umap-learn package would compile for half a minute on first use."""

import numpy as np
from scipy.optimize import curve_fit

from zonate.manifold.graph import EmbeddingGraph, diffusion_map
from zonate.numerics.jit import kernel
from zonate.runtime.progress import track

_REPULSIONS = 5
_LARGEST_STEP = 4.0


def umap_layout(graph: EmbeddingGraph, min_dist: float, random: np.random.Generator) -> np.ndarray:
    """Two coordinates for every row, NaN where it is not usable."""
    start = diffusion_map(graph, 2)[1]
    start += 1e-3 * np.ptp(start) * random.standard_normal(start.shape)
    places = np.ascontiguousarray(10 * (start - start.min(axis=0)) / np.ptp(start, axis=0))
    edges = graph.weights.tocoo()
    heads, tails = edges.row.astype(np.int32), edges.col.astype(np.int32)
    a, b = _curve(min_dist)
    n_epochs = 500 if len(places) <= 10_000 else 200
    for epoch in track(range(n_epochs), "Laying out the UMAP", n_epochs):
        # An edge is visited in a share of the epochs equal to its weight.
        due = np.flatnonzero(np.floor((epoch + 1) * edges.data) > np.floor(epoch * edges.data))
        others = random.integers(len(places), size=(len(due), 1 + _REPULSIONS), dtype=np.int32)
        others[:, 0] = tails[due]
        _epoch(places, heads[due], others, a, b, 1 - epoch / n_epochs)
    return graph.extend(places.astype(np.float32), np.nan, k=3)


def _curve(min_dist: float) -> tuple[float, float]:
    """a and b such that 1 / (1 + a d^2b) is about 1 up to `min_dist`, then decays."""
    d = np.linspace(0.01, 3, 300)
    wanted = np.exp(-np.maximum(d - min_dist, 0))
    a, b = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), d, wanted)[0]
    return a, b


@kernel
def _epoch(
    places: np.ndarray, heads: np.ndarray, others: np.ndarray, a: float, b: float, rate: float
) -> None:
    """Pull each head towards the first of its `others`, and push it from the rest."""
    for turn in range(others.shape[1]):
        for edge in range(len(heads)):
            i, j = heads[edge], others[edge, turn]
            dx, dy = places[i, 0] - places[j, 0], places[i, 1] - places[j, 1]
            squared = dx * dx + dy * dy
            if squared == 0:
                continue
            bend = a * np.float32(squared) ** np.float32(b)
            force = 2 * b / (1 + bend) * (-bend / squared if turn == 0 else 1 / (squared + 1e-3))
            dx = rate * min(max(force * dx, -_LARGEST_STEP), _LARGEST_STEP)
            dy = rate * min(max(force * dy, -_LARGEST_STEP), _LARGEST_STEP)
            places[i, 0] += dx
            places[i, 1] += dy
            if turn == 0:
                places[j, 0] -= dx
                places[j, 1] -= dy
