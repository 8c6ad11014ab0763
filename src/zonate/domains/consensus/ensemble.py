"""Many quick mixture fits, each scored by how well it explains the unsmoothed features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, product

import numpy as np

from zonate.arrays import Bools, Float64, Floats, Ints
from zonate.domains.consensus.sample import Sample
from zonate.domains.shared.mixture import Mixture, Points, fit_mixture, refine
from zonate.domains.shared.principal_axes import SMALL_ARRAY, SMALL_ARRAY_EFFORT
from zonate.domains.shared.wilks import Wilks
from zonate.runtime.parallel import map_threads
from zonate.runtime.progress import track

_WIDTHS = 16, 11, 22
# Every fourth fit starts with extra components and merges them, which finds small domains.
_SPARES = 0, 0, 0, 3
# The two halves of one Gaussian lie 2.65 standard deviations apart.
_LEAST_SEPARATION = 3
_SHORTLISTED = 1 / 3
_TOLERANCE, _MOST_STEPS, _POLISH_STEPS = 1e-3, 60, 10


@dataclass(frozen=True)
class Member:
    """One fit, as a linear classifier of the features at one scale."""

    scale: int
    slopes: Float64  # components x all features
    offsets: Floats
    labels: Ints  # of the sample
    merit: float
    alike: Bools  # components x components: whether two are only halves of one cloud


def _as_member(
    mixture: Mixture, points: Points, scale: int, columns: Ints, sample: Sample, wilks: Wilks
) -> Member:
    slopes, offsets = mixture.discriminant()
    scores = points.rows @ slopes.T.astype(np.float32)
    scores += (offsets + slopes @ points.centre).astype(np.float32)
    labels = scores.argmax(axis=1)
    padded = np.zeros((len(offsets), sample.features.shape[1]))
    padded[:, columns] = slopes
    alike = (mixture.separations() < _LEAST_SEPARATION**2) & ~np.eye(len(offsets), dtype=bool)
    return Member(scale, padded, offsets, labels, wilks.merit(labels, len(offsets)), alike)


def fit_members(
    sample: Sample, numbers: Sequence[int], wilks: Wilks, n_fits: int, rng: np.random.Generator
) -> list[list[Member]]:
    """`n_fits` members for each of the ascending `numbers`, over widths, scales and starts."""
    spares: Sequence[int] = _SPARES
    if len(sample.rows) < SMALL_ARRAY:
        # The few odd spots that a spare component would find there are no domain.
        spares, n_fits = [0], n_fits * SMALL_ARRAY_EFFORT
    readings = [columns for width in _WIDTHS for columns in sample.leading(width)]
    recipes = list(product(readings, range(len(sample.smoothed))))[:n_fits]
    seeds = rng.spawn(n_fits)

    def run(number: int) -> list[list[Member]]:
        columns, scale = recipes[number]
        points = Points(sample.smoothed[scale][:, columns])
        starts = zip(cycle(spares), seeds[number :: len(recipes)])
        return [merge_down(points, scale, columns, spare, seed) for spare, seed in starts]

    def merge_down(
        points: Points, scale: int, columns: Ints, spare: int, rng: np.random.Generator
    ) -> list[Member]:
        k = min(numbers[-1] + spare, points.n)
        mixture = fit_mixture(points, k, rng, tolerance=_TOLERANCE, max_steps=_MOST_STEPS)
        member, members = _as_member(mixture, points, scale, columns, sample, wilks), []
        for wanted in reversed(numbers):
            if wanted < k:
                start = points.from_labels(
                    wilks.merged(member.labels, member.alike, wanted), wanted
                )
                mixture = refine(points, start, tolerance=_TOLERANCE, max_steps=_POLISH_STEPS)
                member, k = _as_member(mixture, points, scale, columns, sample, wilks), wanted
            members.append(member)
        return members[::-1]

    done = map_threads(run, [(number,) for number in range(len(recipes))])
    paths = [path for group in track(done, "Fitting mixtures", len(recipes)) for path in group]
    return [list(members) for members in zip(*paths, strict=True)]


def shortlist(members: list[Member]) -> list[Member]:
    """The best at each scale. Less smoothing alone raises the merit."""
    # Cutting a large domain in two along smoothed noise earns as much merit as finding a rare one.
    ranked = sorted(members, key=lambda member: (member.alike.any(), -member.merit))
    by_scale = [[m for m in ranked if m.scale == scale] for scale in {m.scale for m in members}]
    return [m for group in by_scale for m in group[: int(np.ceil(len(group) * _SHORTLISTED))]]
