"""Scores for a set of domain labels. Spots with a missing label are left out."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import KDTree

from zonate.arrays import Bools, Floats, Ints
from zonate.errors import InputError, check_number
from zonate.runtime.parallel import thread_count

__all__ = ["accuracy", "ari", "lisi", "silhouette"]

_BLOCK_ROWS = 2**11


def ari(truth: ArrayLike, labels: ArrayLike) -> float:
    """The adjusted Rand index: 1 for the same partition, and about 0 for unrelated ones."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(*_paired_codes(truth, labels)))


def accuracy(truth: ArrayLike, labels: ArrayLike) -> float:
    """The share of spots that are right under the best one-to-one matching of the labels."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    table = contingency_matrix(*_paired_codes(truth, labels))
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def silhouette(
    embedding: ArrayLike, labels: ArrayLike, *, max_spots: int = 20_000, rng: int = 0
) -> float:
    """The mean silhouette width, from -1 to 1: how well the embedding separates the labels.

    It takes quadratic time, so above `max_spots` it is computed on a random sample.
    """
    from sklearn import config_context
    from sklearn.metrics import silhouette_score

    points, codes = _labelled_points(embedding, labels)
    rows = np.random.default_rng(rng).permutation(len(codes))[:max_spots]
    if not 1 < len(np.unique(codes[rows])) < len(rows):
        raise InputError("The silhouette needs at least two labels, and more spots than labels.")
    with config_context(working_memory=64):
        return float(silhouette_score(points[rows], codes[rows]))


def lisi(
    positions: ArrayLike, labels: ArrayLike, *, perplexity: float = 30, max_spots: int = 100_000
) -> float:
    """The mean local inverse Simpson index: the effective number of labels around a spot.

    It runs from 1, for unmixed domains, to the number of labels. Neighbours get Gaussian
    weights whose effective count is `perplexity` (Korsunsky et al., 2019). Above `max_spots`, the
    mean is over that many spots, spread evenly over the tissue, each with all its neighbours.
    """
    check_number("perplexity", perplexity, 1)
    check_number("max_spots", max_spots, 1, whole=True)
    points, codes = _labelled_points(positions, labels)
    if len(codes) == 1:
        return 1.0
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    n, k = min(len(codes), max_spots), min(int(3 * perplexity), len(codes) - 1)
    # The tree's own order runs through the tissue patch by patch.
    centres = tree.indices[np.arange(n) * len(codes) // n]
    total = 0.0
    for own in np.array_split(centres, n // _BLOCK_ROWS + 1):
        gaps, found = tree.query(points[own], k + 1, workers=thread_count())
        # Where spots coincide, a spot need not come first in its own list.
        around = codes[np.where(found == own[:, None], found[:, :1], found)[:, 1:]]
        mixed = (around != around[:, :1]).any(axis=1)
        total += (~mixed).sum() + _inverse_simpson(around[mixed], gaps[mixed, 1:], perplexity).sum()
    return float(total / n)


def _inverse_simpson(around: Ints, gaps: Floats, perplexity: float) -> Floats:
    n, k = around.shape
    weights = _weights(np.square(gaps), perplexity).ravel()
    shape = n, around.max(initial=0) + 1
    shares = sparse.csr_array((weights, around.ravel(), np.arange(n + 1) * k), shape).toarray()
    return 1 / np.square(shares, dtype=np.float64).sum(axis=1)


def _weights(gaps: Floats, perplexity: float) -> Floats:
    """Each row's exp(-rate x gap), normalised, with the rate found by Newton's method."""
    gaps = gaps - gaps[:, :1]
    energy = (8 * gaps / np.where(gaps[:, -1:] > 0, gaps[:, -1:], 1)).astype(np.float32)
    weights, rows = np.empty_like(energy), np.arange(len(energy))
    for turn in range(30):
        own = np.exp(-np.minimum(energy, 60))
        mass = own.sum(axis=1)
        weights[rows] = own = own / mass[:, None]
        mean = np.einsum("ij,ij->i", own, energy)
        excess = np.log(mass) + mean - np.log(perplexity, dtype=np.float32)
        # The entropy falls with the rate's logarithm as fast as the energy's variance.
        variance = np.einsum("ij,ij,ij->i", own, energy, energy) - mean**2
        step = np.clip(excess / np.maximum(variance, 1e-6), -2 * 0.9**turn, 2 * 0.9**turn)
        if not (unsettled := np.abs(excess) > 1e-4).any():
            break
        energy, rows = (energy * np.exp(step)[:, None])[unsettled], rows[unsettled]
    return weights


def _codes(labels: ArrayLike, n: int | None = None) -> Ints:
    codes = pd.factorize(pd.Series(labels))[0]
    if n is not None and len(codes) != n:
        raise InputError(f"There are {len(codes):,} labels for {n:,} spots; give one for each.")
    return codes


def _some(kept: Bools) -> Bools:
    if not kept.any():
        raise InputError("No spot has a label to score; check that the labels are not all missing.")
    return kept


def _paired_codes(truth: ArrayLike, labels: ArrayLike) -> tuple[Ints, Ints]:
    first = _codes(truth)
    second = _codes(labels, len(first))
    kept = _some((first >= 0) & (second >= 0))
    return first[kept], second[kept]


def _labelled_points(values: ArrayLike, labels: ArrayLike) -> tuple[Floats, Ints]:
    points = np.asarray(values, dtype=np.float64)
    codes = _codes(labels, len(points))
    kept = _some((codes >= 0) & np.isfinite(points).all(axis=1))
    return points[kept], codes[kept]
