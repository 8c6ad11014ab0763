"""Choose how far to smooth, from how the likeness of spots falls with their distance."""

import numpy as np
from scipy.spatial import KDTree

from zonate.arrays import Float32, Float64, Ints
from zonate.domains.consensus.settings import MOST_HOPS
from zonate.spatial.smoothing import N_NEIGHBORS

# Rings of neighbours, by rank. The nearest four are left out: touching cells share molecules.
_RINGS = np.array([4, 10, 20, 40, 80, 160])
_PROBES = 1500
_SPOTS_AT_ONE_HOP = 60
_HOPS_PER_NOISE = 4
_MOLECULE_MARGIN = 3


def correlogram(positions: Float64, features: Float32, slices: list[Ints]) -> Float64:
    """For each ring, the correlation between the features of spots and of those in the ring."""
    products, pairs, squares = np.zeros(_RINGS[-1] + 1), np.zeros(_RINGS[-1] + 1), []
    n_spots = sum(map(len, slices))
    for rows in slices:
        n_probes, reach = int(_PROBES * len(rows) / n_spots) + 1, min(len(products), len(rows))
        probes = rows[np.unique(np.linspace(0, len(rows) - 1, n_probes).astype(int))]
        tree = KDTree(positions[rows], compact_nodes=False, balanced_tree=False)
        around = rows[tree.query(positions[probes], reach)[1].reshape(len(probes), -1)]
        products[:reach] += (features[around] @ features[probes, :, None]).sum(axis=0)[:, 0]
        pairs[:reach] += len(probes)
        squares.append(np.square(features[probes]).sum(axis=1))
    products, pairs = (np.add.reduceat(x[1:], _RINGS[:-1]) for x in (products, pairs))
    return products / np.maximum(pairs, 1) / (np.concatenate(squares).mean() or 1)


def choose_hops(correlations: Float64, spots_needed: float) -> float:
    """Smooth further where patterns are wider and spots noisier, but only as the noise needs.

    It takes `spots_needed` spots to gather molecules enough for any judgement.
    """
    signal = np.clip(correlations[0], 1e-3, 1)
    noise = (1 - signal) / signal
    # Correlations fall about exponentially with distance, which grows as the root of the rank.
    distances = np.sqrt((_RINGS[:-1] + _RINGS[1:]) / 2)
    fall = np.log(signal / np.maximum(np.minimum.accumulate(correlations), signal / 100))
    beyond = distances[0] + np.ptp(distances) * np.log(2) / max(fall[-1], 1e-3)
    half_range = np.interp(np.log(2), fall, distances, right=beyond) ** 2  # in spots
    hops = (half_range / _SPOTS_AT_ONE_HOP) ** 2 * np.sqrt(noise)
    hops *= min(hops, 1)  # a pattern as fine as the spots is blurred even by part of a hop
    fewest = (_MOLECULE_MARGIN * spots_needed - 1) / N_NEIGHBORS
    return float(min(max(min(hops, _HOPS_PER_NOISE * noise), fewest), MOST_HOPS))


def scales_around(hops: float) -> list[float]:
    """The scales at which fits are made."""
    steps = hops * np.array([0.5, 1, 2])
    return np.where(steps > 2, steps.round(), steps.round(2)).tolist()
