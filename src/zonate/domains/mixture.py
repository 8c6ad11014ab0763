"""A mixture of Gaussians that share one covariance (mclust's EEE model), fitted by EM.

With a shared covariance, log p(k | x) is linear in x. A step of EM is then one pass that
scores the points and sums them by component, and the rest is algebra on small matrices.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from zonate.numerics.jit import kernel
from zonate.numerics.products import sum_by_label
from zonate.runtime.parallel import map_threads

# Added to the covariance, relative to the mean variance, so that it is never singular.
_RIDGE = 1e-6
_CHUNK = 256
_SEEDING_POINTS = 4096
_KMEANS_STEPS = 8


@dataclass(frozen=True)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    covariance: np.ndarray
    log_likelihood: float = 0.0  # the mean over the points, once EM has fitted it

    def discriminant(self) -> tuple[np.ndarray, np.ndarray]:
        """Slopes and offsets: log p(k | x) = slopes[k] @ x + offsets[k] + constant."""
        slopes = np.linalg.solve(self.covariance, self.means.T).T
        return slopes, np.log(self.weights) - 0.5 * (slopes * self.means).sum(axis=1)

    def separations(self) -> np.ndarray:
        """The squared Mahalanobis distance between each pair of components."""
        products = self.means @ self.discriminant()[0].T
        return np.diag(products) + np.diag(products)[:, None] - 2 * products

    def posterior(self, x: np.ndarray) -> np.ndarray:
        """Points x components."""
        slopes, offsets = self.discriminant()
        return softmax(x @ slopes.T + offsets, axis=1)

    def assign(self, x: np.ndarray) -> np.ndarray:
        """Each point's likeliest component."""
        slopes, offsets = self.discriminant()
        return (x @ slopes.T + offsets).argmax(axis=1)


class Points:
    """Points prepared once for many fits: centred, and stored in chunks that suit SIMD."""

    def __init__(self, x: np.ndarray) -> None:
        self.n, self.n_dims = x.shape
        self.centre = x.mean(axis=0, dtype=np.float64)
        centred = x - self.centre
        self.scatter = centred.T @ centred / self.n
        self.ridge = _RIDGE * (np.trace(self.scatter) / self.n_dims or 1.0) * np.eye(self.n_dims)
        self.rows = centred.astype(np.float32)
        padded = np.pad(self.rows, ((0, -self.n % _CHUNK), (0, 0)))
        self.chunks = padded.reshape(-1, _CHUNK, self.n_dims).transpose(0, 2, 1).copy()

    def sums(self, slopes: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Each component's soft size and sum, and the total log normaliser."""
        return _expect(self.chunks, self.n, slopes.astype(np.float32), offsets.astype(np.float32))

    def maximise(self, sizes: np.ndarray, sums: np.ndarray) -> Mixture:
        sizes = sizes + 1e-8
        means = sums / sizes[:, None]
        within = self.scatter - means.T @ sums / self.n
        return Mixture(sizes / sizes.sum(), means, within + self.ridge)

    def from_labels(self, labels: np.ndarray, k: int) -> Mixture:
        """The mixture whose components are these groups of points."""
        model = self.maximise(*sum_by_label(self.rows, labels, k))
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
    mixture = Mixture(start.weights, start.means - points.centre, start.covariance)
    previous = -np.inf
    for step in range(max_steps + 1):
        sizes, sums, normaliser = points.sums(*mixture.discriminant())
        spread = np.trace(np.linalg.solve(mixture.covariance, points.scatter))
        volume = np.linalg.slogdet(2 * np.pi * mixture.covariance)[1]
        current = normaliser / points.n - 0.5 * (spread + volume)
        if current - previous < tolerance or step == max_steps:
            break
        mixture, previous = points.maximise(sizes, sums), current
    return Mixture(mixture.weights, mixture.means + points.centre, mixture.covariance, current)


def best_mixture(x: np.ndarray, k: int, rng: np.random.Generator, *, starts: int = 20) -> Mixture:
    """The most likely of several fits, among those that leave the fewest components empty."""
    points = Points(x)
    fits = map_threads(fit_mixture, [(points, k, seed) for seed in rng.spawn(starts)])
    return max(fits, key=lambda fit: (len(np.unique(fit.assign(x))), fit.log_likelihood))


def kmeans(points: Points, k: int, rng: np.random.Generator) -> Mixture:
    means = _spread_seeds(points.rows[rng.permutation(points.n)[: max(_SEEDING_POINTS, k)]], k, rng)
    # k-means is EM with a tiny round covariance.
    sharpness = 1e4 / (np.trace(points.scatter) or 1.0)
    for _ in range(_KMEANS_STEPS):
        offsets = -0.5 * np.square(means).sum(axis=1)
        start = points.maximise(*points.sums(sharpness * means, sharpness * offsets)[:2])
        means = start.means
    return Mixture(start.weights, means + points.centre, start.covariance)


def _spread_seeds(x: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few far-flung candidates, keep the one that helps most."""
    norms = np.square(x).sum(axis=1)
    chosen, gaps = [], np.full(len(x), np.inf, np.float32)
    candidates = rng.integers(len(x), size=1)
    for _ in range(k):
        options = np.clip(norms + norms[candidates, None] - 2 * x[candidates] @ x.T, 0, gaps)
        best = options.sum(axis=1).argmin()
        chosen.append(candidates[best])
        gaps = options[best]
        reach = np.cumsum(gaps, dtype=np.float64)
        candidates = np.searchsorted(reach[:-1], rng.random(2 + int(np.log(k))) * reach[-1])
    return x[chosen].astype(np.float64)


@kernel
def _expect(chunks: np.ndarray, n: int, slopes: np.ndarray, offsets: np.ndarray) -> tuple:
    k, n_dims = slopes.shape
    sizes, sums, normaliser = np.zeros(k), np.zeros((k, n_dims)), 0.0
    scores = np.empty((k, _CHUNK), np.float32)
    top, total = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    for c in range(len(chunks)):
        x = chunks[c]
        for i in range(_CHUNK):
            top[i], total[i] = -np.inf, 0
        for j in range(k):
            for i in range(_CHUNK):
                scores[j, i] = offsets[j]
            for d in range(n_dims):
                slope = slopes[j, d]
                for i in range(_CHUNK):
                    scores[j, i] += slope * x[d, i]
            for i in range(_CHUNK):
                top[i] = max(top[i], scores[j, i])
        for j in range(k):
            for i in range(_CHUNK):
                scores[j, i] = _exp_negative(scores[j, i] - top[i])
                total[i] += scores[j, i]
        for i in range(_CHUNK):
            if c * _CHUNK + i < n:
                normaliser += top[i] + np.log(total[i])
                total[i] = 1 / total[i]
            else:
                total[i] = 0
        for j in range(k):
            size = np.float32(0)
            for i in range(_CHUNK):
                scores[j, i] *= total[i]
                size += scores[j, i]
            sizes[j] += size
            for d in range(n_dims):
                dot = np.float32(0)
                for i in range(_CHUNK):
                    dot += scores[j, i] * x[d, i]
                sums[j, d] += dot
    return sizes, sums, normaliser


@kernel
def _exp_negative(value: np.float32) -> np.float32:
    """exp(value) for value <= 0, as a series raised to the 32nd power. Unlike exp, it uses SIMD."""
    t = max(value, np.float32(-40)) * np.float32(-1 / 32)
    one = np.float32(1)
    series = np.float32(1 / 24) + t * np.float32(1 / 120)
    y = one / (one + t * (one + t * (np.float32(1 / 2) + t * (np.float32(1 / 6) + t * series))))
    for _ in range(5):
        y *= y
    return y
