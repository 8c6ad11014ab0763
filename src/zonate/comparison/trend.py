"""Cleveland's LOWESS, for the trend of genes' variances with their means."""

import numpy as np

from zonate.arrays import Float64

_N_ANCHORS = 40
_FEWEST_NEIGHBORS = 25


def lowess(x: Float64, y: Float64, rounds: int = 4) -> tuple[Float64, Float64]:
    """Points on the curve, for `np.interp`. Each is a line fitted to the nearer half of the data.

    Every round after the first gives less weight to outliers.
    """
    anchors = np.linspace(x.min(), x.max(), _N_ANCHORS)
    offsets = x - anchors[:, None]
    last = min(max(len(x) // 2, _FEWEST_NEIGHBORS), len(x)) - 1
    distances = np.abs(offsets)
    distances /= np.partition(distances, last, axis=1)[:, [last]] * 1.001 + 1e-9
    closeness = np.maximum(1 - distances * distances * distances, 0)
    closeness *= closeness * closeness
    trust = np.ones(len(x))
    for _ in range(rounds):
        weights = closeness * trust
        weights /= weights.sum(axis=1, keepdims=True)
        moment = weights * offsets
        centre, level = moment.sum(axis=1), weights @ y
        spread = np.einsum("ij,ij->i", moment, offsets) - centre**2
        curve = level - centre * (moment @ y - centre * level) / (spread + 1e-9)
        misses = np.abs(y - np.interp(x, anchors, curve))
        trust = np.maximum(1 - np.square(misses / (6 * np.median(misses) + 1e-9)), 1e-4) ** 2
    return anchors, curve.clip(y.min(), y.max())
