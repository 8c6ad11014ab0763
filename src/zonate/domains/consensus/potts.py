"""Move blurred borders back to where the spots' own expression puts them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.domains.shared.mixture import Mixture
from zonate.numerics.jit import kernel
from zonate.numerics.products import map_spans, sum_by_label
from zonate.records import stored
from zonate.spatial.smoothing import SmoothingGraph

_FULL_STRENGTH = 9


@dataclass(frozen=True)
class Potts:
    """A Potts model, which weighs a spot's own evidence against its neighbours' beliefs."""

    columns: Ints = stored("columns")  # the features that are a spot's evidence
    strength: float = stored("strength")
    reach: int = stored("reach")  # in hops
    n_rounds: int = stored("n_rounds", 4)
    n_steps: int = stored("n_steps", 2)
    # Evidence beyond this counts only by its logarithm: a stray cell of another type is no domain.
    full_evidence: float = stored("full_evidence", 5.0)
    # Less than full strength, so that no spot holds out alone against all its neighbours.
    most_evidence: float = stored("most_evidence", 7.5)
    # The fitted domains count as this many spots each, which steadies those that a slice lacks.
    prior_spots: float = stored("prior_spots", 10.0)

    @classmethod
    def for_smoothing(cls, hops: float, columns: Ints) -> Self:
        """Neighbours count as far as the smoothing spread, and less where it hardly left a spot."""
        strength, reach = _FULL_STRENGTH * min(hops / 2, 1), int(np.ceil(np.sqrt(hops)))
        return cls(columns, strength, reach)

    def sharpen(
        self,
        labels: Ints,
        features: Float32,
        fitted: Mixture,
        graph: SmoothingGraph,
        barred: Bools | None = None,
    ) -> Ints:
        """Mean-field steps. `barred` (spots x domains) keeps spots out of domains.

        Each round measures the domains again: a thin one is diluted while its borders are blurred.
        """
        k, own = len(fitted.weights), features.take(self.columns, axis=1)
        products = np.sum(map_spans(lambda rows: _products(own[rows]), len(labels)), axis=0)
        products += self.prior_spots * (k * fitted.covariance + fitted.means.T @ fitted.means)
        beliefs = np.eye(k, dtype=np.float32)[labels]

        def update(rows: slice) -> None:
            scores = slopes @ own[rows].T + offsets[:, None]
            if barred is not None:
                scores[barred[rows].T] = -np.inf
            shortfall = (scores.max(axis=0) - scores) / self.full_evidence
            against = self.full_evidence * np.log1p(shortfall)
            np.minimum(against, self.most_evidence, out=against, where=against < np.inf)
            _update(against, around[rows], np.float32(self.strength), beliefs[rows])

        for _ in range(self.n_rounds):
            sizes, sums = sum_by_label(own, labels, k)
            sizes, sums = sizes + self.prior_spots, sums + self.prior_spots * fitted.means
            means = sums / sizes[:, None]
            domains = Mixture(sizes, means, (products - means.T @ sums) / sizes.sum())
            slopes, offsets = (array.astype(np.float32) for array in domains.discriminant())
            for _ in range(self.n_steps):
                around = graph.smooth(beliefs, self.reach)
                map_spans(update, len(labels))
            labels = beliefs.argmax(axis=1)
        return labels


def _products(rows: Float32) -> Float64:
    wide = rows.astype(np.float64)
    return wide.T @ wide


@kernel
def _update(against: Float32, around: Float32, strength: np.float32, beliefs: Float32) -> None:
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
