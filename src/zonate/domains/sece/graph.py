"""The table of neighbours, and attention over it with its gradients."""

import numpy as np

from zonate.arrays import Float32, Float64, Ints
from zonate.domains.sece.settings import MOST_NEIGHBORS, SeceSettings
from zonate.errors import InputError, Option
from zonate.numerics.jit import kernel
from zonate.spatial.neighbors import nearest_neighbors


def neighbor_table(positions: Float64, slices: Ints, settings: SeceSettings) -> Ints:
    """Row i holds i, then its neighbours. Spare slots come last, and hold i again."""
    radius = np.inf if settings.radius is None else settings.radius
    k = settings.n_neighbors or MOST_NEIGHBORS + 1
    neighbors = nearest_neighbors(positions, k, slices=slices, radius=radius)
    width = int(neighbors.present.any(axis=0).sum())
    if width > MOST_NEIGHBORS:
        raise InputError(
            Option("radius", bare=True),
            f" {radius:g} gives some spots over {MOST_NEIGHBORS} neighbours; lower it, or set ",
            Option("n_neighbors", bare=True),
            " too, to keep the nearest.",
        )
    if width == 0 and settings.radius is not None:
        raise InputError(
            "No spot has a neighbour within ",
            Option("radius", bare=True),
            f" {radius:g}; give it in the unit of the positions, or use ",
            Option("n_neighbors", bare=True),
            ".",
        )
    return np.column_stack([np.arange(len(positions), dtype=np.int32), neighbors.index[:, :width]])


def edge_weights(scores: Float32, table: Ints, leak: float) -> tuple[Float32, Float32]:
    """Each edge's weight, and that times the leaky ReLU's slope at its score.

    `scores` has each spot's score as a source, then as a target.
    """
    # Slots x spots, since NumPy reduces fastest along the long axis.
    sources = np.ascontiguousarray(table.T)
    weights = scores[0].take(sources) + scores[1].take(sources[0])
    slopes = np.maximum(weights > 0, np.float32(leak))
    weights *= slopes
    weights[1:][sources[1:] == sources[0]] = -np.inf
    weights -= weights.max(axis=0)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=0)
    return weights, weights * slopes


@kernel
def weighted_means(values: Float32, weights: Float32, table: Ints) -> Float32:
    means = np.zeros((len(table), values.shape[1]), np.float32)
    for row in range(len(table)):
        for slot in range(table.shape[1]):
            source, weight = np.uint32(table[row, slot]), weights[slot, row]
            for column in range(values.shape[1]):
                means[row, column] += weight * values[source, column]
    return means


@kernel
def mean_gradients(
    by_means: Float32,
    values: Float32,
    means: Float32,
    weights: Float32,
    gains: Float32,
    table: Ints,
) -> tuple[Float32, Float32]:
    """For the values and the scores, with no spots x neighbours x features array."""
    by_values, by_scores = np.zeros_like(values), np.zeros((2, len(values)), np.float32)
    for row in range(len(table)):
        for slot in range(table.shape[1]):
            source, weight = np.uint32(table[row, slot]), weights[slot, row]
            pull = np.float32(0)
            for column in range(values.shape[1]):
                pull += by_means[row, column] * (values[source, column] - means[row, column])
            for column in range(values.shape[1]):
                by_values[source, column] += weight * by_means[row, column]
            by_scores[0, source] += gains[slot, row] * pull
            by_scores[1, row] += gains[slot, row] * pull
    return by_values, by_scores
