"""Move blurred borders back to where the spots' own expression puts them."""

import numpy as np

from zonate.domains.mixture import Mixture
from zonate.numerics.jit import kernel
from zonate.numerics.products import map_spans, sum_by_label
from zonate.spatial.smoothing import Graph

_ROUNDS, _STEPS = 4, 2
# Evidence beyond this counts only by its logarithm: a stray cell of another type is no domain.
_FULL_EVIDENCE = 5
# The fitted domains count as this many spots each, which steadies those that a slice lacks.
_PRIOR_SPOTS = 10


def sharpen(
    labels: np.ndarray, features: np.ndarray, fitted: Mixture, graph: Graph, hops: float
) -> np.ndarray:
    """Mean-field steps of a Potts model, which weighs a spot's evidence against its neighbours'.

    Each round measures the domains again: a thin one is diluted while its borders are blurred.
    """
    k = len(fitted.weights)
    products = np.sum(map_spans(lambda rows: _products(features[rows]), len(labels)), axis=0)
    products += _PRIOR_SPOTS * (k * fitted.covariance + fitted.means.T @ fitted.means)
    beliefs = np.eye(k, dtype=np.float32)[labels]
    # Noisier tissue needs more smoothing, and for the same reason a stronger, wider prior.
    strength = np.float32(np.interp(hops, [0, 3], [2, 9]))
    reach = round(np.interp(hops, [1, 3, 12, 24], [1, 3, 3, 8]))

    def update(rows: slice) -> None:
        scores = slopes @ features[rows].T + offsets[:, None]
        against = _FULL_EVIDENCE * np.log1p((scores.max(axis=0) - scores) / _FULL_EVIDENCE)
        _update(against, around[rows], strength, beliefs[rows])

    for _ in range(_ROUNDS):
        sizes, sums = sum_by_label(features, labels, k)
        sizes, sums = sizes + _PRIOR_SPOTS, sums + _PRIOR_SPOTS * fitted.means
        means = sums / sizes[:, None]
        domains = Mixture(sizes, means, (products - means.T @ sums) / sizes.sum())
        slopes, offsets = (array.astype(np.float32) for array in domains.discriminant())
        for _ in range(_STEPS):
            around = graph.smooth(beliefs, reach)
            map_spans(update, len(labels))
        labels = beliefs.argmax(axis=1)
    return labels


def _products(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    return rows.T @ rows


@kernel
def _update(
    against: np.ndarray, around: np.ndarray, strength: np.float32, beliefs: np.ndarray
) -> None:
    k = beliefs.shape[1]
    for row in range(len(beliefs)):
        top, total = np.float32(-np.inf), np.float32(0)
        for j in range(k):
            beliefs[row, j] = strength * around[row, j] - against[j, row]
            top = max(top, beliefs[row, j])
        for j in range(k):
            gap = beliefs[row, j] - top
            beliefs[row, j] = np.exp(gap) if gap > -8 else 0
            total += beliefs[row, j]
        for j in range(k):
            beliefs[row, j] /= total
