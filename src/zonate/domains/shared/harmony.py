"""Harmony (Korsunsky et al. 2019) on niches: each kind of tissue gets a correction of its own."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from zonate.arrays import Float64, Floats
from zonate.domains.shared.mixture import Points, kmeans
from zonate.records import stored

_CLUSTERS = 16


@dataclass(frozen=True)
class Harmony:
    """Soft clusters that every batch is encouraged to fill."""

    centres: Float64 = stored("centres")
    shares: Float64 = stored("shares")
    diversity: float = stored("diversity", 2.0)
    width: float = stored("width", 0.2)  # twice the paper's, as niches are few and far apart
    n_rounds: int = stored("n_rounds", 10)
    ridge: float = stored("ridge", 0.01)  # as a share of the batch

    def offsets(self, niches: Floats, weights: Floats) -> Float64:
        """What to subtract near each of one batch's niches."""
        moved = niches
        for _ in range(self.n_rounds):
            moved = self.step(niches, weights, moved)[1]
        return niches - moved

    def step(self, niches: Floats, weights: Floats, moved: Floats) -> tuple[Float64, Float64]:
        """Each niche's weight in each cluster, and the niches as these clusters correct them."""
        scores = 2 * _unit(moved) @ _unit(self.centres).T / self.width
        penalty = np.zeros(len(self.centres))
        for _ in range(self.n_rounds):
            resp = softmax(scores + penalty, axis=1)
            held = weights @ resp
            wanted = self.diversity * np.log((self.shares + self.ridge) / (held + self.ridge))
            penalty += (wanted - penalty) / (1 + self.diversity)  # a full step would oscillate
        mass = resp * weights[:, None]
        gaps = (mass.T @ niches - held[:, None] * self.centres) / (held + self.ridge)[:, None]
        return mass, niches - resp @ gaps


def fit_harmony(niches: list[Float64], weights: list[Float64]) -> Harmony:
    """Every batch counts the same, whatever its size."""
    pooled = np.vstack(niches)
    start = kmeans(Points(pooled), min(_CLUSTERS, len(pooled)), None)
    harmony, moved = Harmony(start.means, start.weights), niches
    for _ in range(harmony.n_rounds):
        steps = [harmony.step(*batch) for batch in zip(niches, weights, moved, strict=True)]
        mass, moved = np.vstack([mass for mass, _ in steps]) + 1e-12, [new for _, new in steps]
        held = mass.sum(axis=0)
        harmony = replace(
            harmony, centres=mass.T @ pooled / held[:, None], shares=held / held.sum()
        )
    return harmony


def _unit(rows: Floats) -> Float64:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)
