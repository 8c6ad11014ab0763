"""A mixture of Gaussians that share one covariance (mclust's EEE model), fitted by EM.

With a shared covariance, log p(k | x) is linear in x. A step of EM is then one pass that
scores the points and sums them by component, and the rest is algebra on small matrices.
"""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float32, Float64, Floats, Ints
from zonate.domains.shared.em import CHUNK, run_em
from zonate.numerics.products import sum_by_label
from zonate.records import stored
from zonate.runtime.parallel import map_threads

# Added to the covariance, relative to the mean variance, so that it is never singular.
_RIDGE = 1e-6
_SEEDING_POINTS = 4096
KMEANS_STEPS = 8
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Mixture:
    weights: Float64 = stored("weights")
    means: Float64 = stored("means")
    covariance: Float64 = stored("covariance")
    log_likelihood: float = 0.0  # the mean over the points, once EM has fitted it

    def discriminant(self) -> tuple[Floats, Floats]:
        """Slopes and offsets: log p(k | x) = slopes[k] @ x + offsets[k] + constant."""
        slopes = np.linalg.solve(self.covariance, self.means.T).T
        return slopes, np.log(self.weights) - 0.5 * (slopes * self.means).sum(axis=1)

    def separations(self) -> Float64:
        """The squared Mahalanobis distance between each pair of components."""
        products = self.means @ self.discriminant()[0].T
        return np.diag(products) + np.diag(products)[:, None] - 2 * products

    def scores(self, x: Floats) -> Float64:
        """Points x components: the log posterior, up to a constant for each point."""
        slopes, offsets = self.discriminant()
        return x @ slopes.T + offsets

    def assign(self, x: Floats) -> Ints:
        """Each point's likeliest component."""
        return self.scores(x).argmax(axis=1)


class Points:
    """Points prepared once for many fits: centred, and stored in chunks that suit SIMD."""

    def __init__(self, x: Floats) -> None:
        self.n, self.n_dims = x.shape
        self.centre = x.mean(axis=0, dtype=np.float64)
        centred = x - self.centre
        self.scatter = centred.T @ centred / self.n
        self.ridge = _RIDGE * (np.trace(self.scatter) / self.n_dims or 1.0) * np.eye(self.n_dims)
        self.rows = centred.astype(np.float32)
        padded = np.pad(self.rows, ((0, -self.n % CHUNK), (0, 0)))
        self.chunks = padded.reshape(-1, CHUNK, self.n_dims).transpose(0, 2, 1).copy()

    def em(self, start: Mixture, tolerance: float, n_steps: int, *, hard: bool = False) -> Mixture:
        """Steps of EM, or of k-means if `hard`. The means are not centred."""
        weights, covariance = start.weights.astype(np.float64), start.covariance.copy()
        means, total = start.means - self.centre, self.scatter + self.ridge
        state = weights, means, covariance
        fit = run_em(self.chunks, self.n, self.scatter, total, *state, tolerance, n_steps, hard)
        return Mixture(weights / weights.sum(), means + self.centre, covariance, fit)

    def m_step(self, sizes: Float64, sums: Float64) -> Mixture:
        sizes = sizes + 1e-8
        means = sums / sizes[:, None]
        within = self.scatter - means.T @ sums / self.n
        return Mixture(sizes / sizes.sum(), means, within + self.ridge)

    def from_labels(self, labels: Ints, k: int) -> Mixture:
        """The mixture whose components are these groups of points."""
        model = self.m_step(*sum_by_label(self.rows, labels, k))
        return Mixture(model.weights, model.means + self.centre, model.covariance)


def fit_mixture(
    points: Points,
    k: int,
    rng: np.random.Generator,
    *,
    tolerance: float = 1e-5,
    max_steps: int = 500,
) -> Mixture:
    """One fit, from a k-means start."""
    return refine(points, kmeans(points, k, rng), tolerance=tolerance, max_steps=max_steps)


def refine(points: Points, start: Mixture, *, tolerance: float, max_steps: int) -> Mixture:
    """EM from `start` until a step gains less than `tolerance` in mean log-likelihood."""
    return points.em(start, tolerance, max_steps)


def best_mixture(x: Floats, k: int, rng: np.random.Generator, *, starts: int = 20) -> Mixture:
    """The most likely of several fits, among those that leave the fewest components empty."""
    points = Points(x)
    fits = map_threads(fit_mixture, [(points, k, seed) for seed in rng.spawn(starts)])
    return max(fits, key=lambda fit: (len(np.unique(fit.assign(x))), fit.log_likelihood))


def kmeans(
    points: Points, k: int, rng: np.random.Generator | None, n_steps: int = KMEANS_STEPS
) -> Mixture:
    """Without `rng`, the seeding draws an evenly spread sequence in place of random numbers."""
    shape = k + 1, 2 + int(np.log(k))
    if rng is None:
        rows, draws = (
            points.rows,
            np.arange(1, np.prod(shape) + 1).reshape(shape) * _GOLDEN_RATIO % 1,
        )
    else:
        rows = points.rows[rng.permutation(points.n)[: max(_SEEDING_POINTS, k)]]
        draws = rng.random(shape)
    # k-means is EM with a tiny round covariance.
    tiny = np.eye(points.n_dims) * (np.trace(points.scatter) or 1.0) / 1e4
    start = Mixture(np.ones(k), _spread_seeds(rows, draws) + points.centre, tiny)
    return points.em(start, -np.inf, n_steps, hard=True)


def _spread_seeds(x: Float32, draws: Floats) -> Float64:
    """Greedy k-means++: of a few far-flung candidates, keep the one that helps most."""
    norms = np.square(x).sum(axis=1)
    chosen, gaps = [], np.full(len(x), np.inf, np.float32)
    candidates = (draws[0, :1] * len(x)).astype(int)
    for draw in draws[1:]:
        options = np.clip(norms + norms[candidates, None] - 2 * x[candidates] @ x.T, 0, gaps)
        best = options.sum(axis=1).argmin()
        chosen.append(candidates[best])
        gaps = options[best]
        reach = np.cumsum(gaps, dtype=np.float64)
        candidates = np.searchsorted(reach[:-1], draw * reach[-1])
    return x[chosen].astype(np.float64)
