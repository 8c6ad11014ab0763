"""Slide a batch's features until its niches meet known ones.

A niche is a k-means centre of smoothed features. Only where niches lie is compared, never how
common they are, and a niche without a partner has no pull. Batches of different make-up are
therefore not forced to look alike, as they are by centring each.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from zonate.arrays import Float32, Float64, Floats, Ints
from zonate.domains.shared.mixture import KMEANS_STEPS, Mixture, Points, kmeans
from zonate.records import stored


@dataclass(frozen=True)
class NicheSearch:
    n_niches: int = stored("n_niches", 32)
    spots_per_niche: int = stored("spots_per_niche", 20)
    most_spots: int = stored("most_spots", 4096)
    n_steps: int = stored("n_steps", KMEANS_STEPS)

    def find(self, smoothed: Float32) -> Mixture:
        """The typical kinds of neighbourhood in one batch."""
        spots = smoothed[:: -(-len(smoothed) // self.most_spots)]
        k = int(np.clip(len(spots) // self.spots_per_niche, 1, self.n_niches))
        found = kmeans(Points(spots), k, None, self.n_steps)
        kept = found.weights * len(spots) > 0.5
        return Mixture(found.weights[kept], found.means[kept], found.covariance)


@dataclass(frozen=True)
class ReferenceNiches:
    """The niches of the training batches, after alignment."""

    niches: Float64 = stored("niches")
    reach: float = stored("reach")  # the squared distance within which niches are of one kind
    scales: Float64 = stored("scales")  # put the features on one scale
    n_partners: int = stored("n_partners", 64)  # known niches that propose shifts
    n_candidates: int = stored("n_candidates", 8)
    n_steps: int = stored("n_steps", 12)
    cost_of_moving: float = stored("cost_of_moving", 0.02)
    # A squared shift under this many standard errors comes from where k-means put the niches.
    least_shift: float = stored("least_shift", 4.0)
    # With a limit on the squared shift, there is no search: the niches are only nudged together.
    most_shift: float | None = stored("most_shift", None)

    def shift(self, niches: Floats) -> Float32:
        """What to subtract from the features of a batch that has these niches."""
        own, known = niches * self.scales, self.niches * self.scales
        shifts = 0 * own[:1] if self.most_shift else self._propose(own, known)
        for _ in range(self.n_steps):
            _, nearest, closeness = self._match(own, known, shifts)
            pull = np.square(closeness)[:, :, None]
            shifts = (pull * (own - known[nearest])).sum(axis=1) / pull.sum(axis=1)
        best = shifts[self._match(own, known, shifts)[0].argmax()]
        real = self.least_shift * self.reach / len(own) < best @ best < (self.most_shift or np.inf)
        return (real * best / self.scales).astype(np.float32)

    def _propose(self, own: Floats, known: Floats) -> Floats:
        """Every pairing of one niche with another proposes a shift, as does doing nothing."""
        partners = known[:: -(-len(known) // self.n_partners)]
        proposals = (own[:, None] - partners).reshape(-1, own.shape[1])
        plain = np.array([0 * own[0], own.mean(axis=0) - known.mean(axis=0)])
        order = np.argsort(-self._match(own, known, proposals)[0], kind="stable")
        return np.vstack([plain, proposals[order[: self.n_candidates]]])

    def _match(self, own: Floats, known: Floats, shifts: Floats) -> tuple[Floats, Ints, Floats]:
        """For each shift: its score, and each niche's nearest partner and closeness to it."""
        between = cdist(own, known, "sqeuclidean").astype(np.float32)
        gaps = between + (2 * shifts @ known.T).astype(np.float32)[:, None]
        nearest = gaps.argmin(axis=2)
        lengths = np.square(shifts).sum(axis=1)
        gaps = np.take_along_axis(gaps, nearest[:, :, None], 2)[:, :, 0]
        gaps = np.maximum(gaps - 2 * shifts @ own.T + lengths[:, None], 0)
        closeness = 1 / (1 + gaps / self.reach)
        # Of two shifts that fit about as well, the smaller is the likelier.
        cost = self.cost_of_moving * np.log1p(lengths / self.reach)
        return closeness.mean(axis=1) - cost, nearest, closeness


def spacing(niches: Floats) -> float:
    """The usual squared distance from a niche to the next."""
    gaps = np.sort(cdist(niches, niches, "sqeuclidean"), axis=1)
    return float(np.median(gaps[:, min(1, len(niches) - 1)])) or 1.0


def join_niches(
    batches: list[Float64], scales: Float64, most_shift: float | None
) -> ReferenceNiches:
    """Join the batches' niches, starting from the batch with the widest range of them."""
    first, *others = sorted(batches, key=lambda niches: -(niches * scales).var(axis=0).sum())
    reference = ReferenceNiches(first, spacing(first * scales), scales, most_shift=most_shift)
    for niches in others:
        moved = niches - reference.shift(niches)
        # Only niches of a new kind are added, or a batch would later be matched to itself.
        gaps = cdist(moved * scales, reference.niches * scales, "sqeuclidean")
        new = gaps.min(axis=1) > 2 * reference.reach
        reference = replace(reference, niches=np.vstack([reference.niches, moved[new]]))
    return reference
