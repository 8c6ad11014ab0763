"""Choose the mixture that divides SECE's embedding into domains.

With few components, quite different mixtures are about equally likely, and the likeliest often
spends one on scattered extreme cells. Some starts therefore come from the embedding's most
spatially coherent directions, and the fits are also judged by how they hold together in space.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial import KDTree
from scipy.special import entr

from zonate.arrays import Float32, Float64, Ints
from zonate.domains.shared.mixture import Mixture, Points, fit_mixture, kmeans, refine
from zonate.runtime.parallel import map_threads
from zonate.spatial.neighbors import slice_rows

_MOST_SPOTS = 30_000
_STARTS = 12  # of each kind
# The second ring of neighbours. The first agrees with a spot by the attention's averaging alone.
_RING = np.arange(13, 20)
# As in a Markov field on a lattice, which has two edges for each spot.
_EDGES_PER_SPOT = 2


@dataclass(frozen=True)
class Sample:
    """Spots, and others a little way from each."""

    rows: Ints
    points: Points
    pairs: Ints  # a row for each spot: its own row of `values`, then its partners'
    values: Float32


def draw_sample(
    spatial: Float32, positions: Float64, slices: Ints, rng: np.random.Generator
) -> Sample:
    rows = np.sort(rng.permutation(len(spatial))[:_MOST_SPOTS])
    partners = np.empty((len(rows), len(_RING)), np.int64)
    for members, places in zip(slice_rows(slices), slice_rows(slices[rows]), strict=False):
        if len(places):
            tree = KDTree(positions[members], balanced_tree=False, compact_nodes=False)
            ranks = np.minimum(_RING, len(members))
            partners[places] = members[tree.query(positions[rows[places]], ranks)[1]]
    used, pairs = np.unique(np.column_stack([rows, partners]), return_inverse=True)
    return Sample(rows, Points(spatial[rows]), pairs.reshape(len(rows), -1), spatial[used])


def choose_mixture(sample: Sample, k: int, rng: np.random.Generator) -> Mixture:
    """The best by log-likelihood and coherence, of the fits with the fewest empty components."""
    factors = _coherent_factors(sample, k)
    reduced = Points(factors)

    def attempt(coherent: bool, seed: np.random.Generator) -> tuple[int, float, Mixture]:
        if coherent:
            centres = kmeans(reduced, k, seed).means
            groups = (factors @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
            # EM is left out: it would drift back to the extreme cells.
            fit = refine(
                sample.points, sample.points.from_labels(groups, k), tolerance=0, max_steps=0
            )
        else:
            fit = fit_mixture(sample.points, k, seed)
        labels = fit.assign(sample.values)[sample.pairs]
        merit = fit.log_likelihood + _EDGES_PER_SPOT * _mutual_information(labels, k)
        return len(np.unique(labels[:, 0])), merit, fit

    tasks = [(i % 2 == 1, seed) for i, seed in enumerate(rng.spawn(2 * _STARTS))]
    return max(map_threads(attempt, tasks), key=lambda result: result[:2])[2]


def _coherent_factors(sample: Sample, n: int) -> Float64:
    """The `n` maximum autocorrelation factors, each of variance one."""
    points = sample.points
    around = sample.values[sample.pairs[:, 1:]].mean(axis=1) - points.centre
    lagged = points.rows.T @ around
    return points.rows @ eigh(lagged + lagged.T, points.scatter + points.ridge)[1][:, -n:]


def _mutual_information(labels: Ints, k: int) -> float:
    """Between the first column and the others."""
    joint = np.bincount((labels[:, :1] * k + labels[:, 1:]).ravel(), minlength=k * k).reshape(k, k)
    joint = joint / joint.sum()
    return float(entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum())
