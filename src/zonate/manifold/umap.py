"""UMAP's layout. The umap-learn package would compile for half a minute on first use."""

import numpy as np
from scipy.optimize import curve_fit

from zonate.arrays import Float32, Ints
from zonate.manifold.graph import EmbeddingGraph
from zonate.numerics.jit import kernel
from zonate.runtime.progress import track

_REPULSIONS = 5
_LARGEST_STEP = np.float32(4)
# Forces are looked up by the leading bits of the squared distance, which is right to 0.4%.
_DROPPED_BITS = 16


def umap_layout(graph: EmbeddingGraph, min_dist: float, random: np.random.Generator) -> Float32:
    """Two coordinates for every row, NaN where it is not usable."""
    places = _start(graph.points, random)
    edges = graph.weights.tocoo()
    # In the graph's own order, each step would wait for the last one to move the same head.
    order = random.permutation(edges.nnz)
    heads, tails = edges.row[order].astype(np.int32), edges.col[order].astype(np.int32)
    weights = edges.data[order].astype(np.float32)
    pull, push = _forces(min_dist)
    strangers = random.integers(len(places), size=2 * _REPULSIONS * edges.nnz, dtype=np.int32)
    n_epochs = 500 if len(places) <= 10_000 else 200
    for epoch in track(range(n_epochs), "Laying out the UMAP", n_epochs):
        others = strangers[random.integers(len(strangers) // 2) :]
        rate = np.float32(1 - epoch / n_epochs)
        _epoch(places, heads, tails, weights, others, pull, push, epoch, rate)
    return graph.extend(places, np.nan, k=3)


def _start(points: Float32, random: np.random.Generator) -> Float32:
    """The first two principal components, in a square of side 10."""
    centred = points - points.mean(axis=0)
    start = random.standard_normal((len(points), 2))
    scores = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    start *= 1e-3 * np.ptp(scores) or 1
    start[:, : scores.shape[1]] += scores
    return (10 * (start - start.min(axis=0)) / np.ptp(start, axis=0)).astype(np.float32)


def _forces(min_dist: float) -> tuple[Float32, Float32]:
    """Attraction and repulsion for the similarity 1 / (1 + a d^2b), which is 1 to `min_dist`."""
    d = np.linspace(0.01, 3, 300)
    wanted = np.exp(-np.maximum(d - min_dist, 0))
    a, b = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), d, wanted)[0]
    bits = (2 * np.arange(2 ** (31 - _DROPPED_BITS), dtype=np.int32) + 1) << (_DROPPED_BITS - 1)
    finite = np.minimum(bits, np.float32(1e30).view(np.int32))
    squared = finite.view(np.float32).astype(np.float64)
    bend = a * squared**b
    pull, push = -2 * b * bend / (1 + bend) / squared, 2 * b / (1 + bend) / (squared + 1e-3)
    return pull.astype(np.float32), push.astype(np.float32)


@kernel
def _epoch(
    places: Float32,
    heads: Ints,
    tails: Ints,
    weights: Float32,
    others: Ints,
    pull: Float32,
    push: Float32,
    epoch: int,
    rate: np.float32,
) -> None:
    """Pull the ends of each edge together, and push its head from a few `others`."""

    def step(i: np.uint32, j: np.uint32, forces: Float32) -> tuple[np.float32, np.float32]:
        dx, dy = places[i, 0] - places[j, 0], places[i, 1] - places[j, 1]
        force = forces[np.uint32(np.float32(dx * dx + dy * dy).view(np.uint32) >> _DROPPED_BITS)]
        dx = min(max(force * dx, -_LARGEST_STEP), _LARGEST_STEP)
        dy = min(max(force * dy, -_LARGEST_STEP), _LARGEST_STEP)
        return rate * dx, rate * dy

    # An edge is visited in a share of the epochs equal to its weight.
    due, n_due = np.empty(len(heads), np.uint32), 0
    for edge in range(len(heads)):
        due[n_due] = edge
        n_due += int((epoch + 1) * weights[edge]) > int(epoch * weights[edge])
    for visit in range(n_due):
        i, j = np.uint32(heads[due[visit]]), np.uint32(tails[due[visit]])
        x, y = step(i, j, pull)
        places[j, 0] -= x
        places[j, 1] -= y
        for turn in range(_REPULSIONS):
            dx, dy = step(i, np.uint32(others[visit * _REPULSIONS + turn]), push)
            x, y = x + dx, y + dy
        places[i, 0] += x
        places[i, 1] += y
