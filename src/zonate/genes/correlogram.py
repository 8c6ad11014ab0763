"""A gene's spatial fraction and length, from how its correlation falls over the levels."""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float64, Floats, Ints
from zonate.genes.pyramid import Level, Pyramid

_FEWEST_PAIRS, _MOST_PAIRS = 1000, 6000
_LENGTHS_PER_DOUBLING = 6
_SHORTEST = 0.7  # in spot spacings; anything finer cannot be told from noise


@dataclass(frozen=True)
class Correlogram:
    """The correlation that each level would show for a purely spatial gene of each length."""

    lengths: Float64
    curves: Float64  # levels x lengths
    patches: Float64  # about how many independent patches each level sees

    def fit(self, correlations: Float64, noise: Float64) -> tuple[Float64, Float64]:
        """Fractions and lengths, from levels x genes correlations and their null variances."""
        # A real pattern varies by chance too, most of all where it has few patches.
        signal = np.maximum(correlations, 0)
        chance = np.square(signal + 0.2 * signal.max(axis=0))
        weights = 1 / (noise + 2 * chance * (1 / self.patches[:, None] + 1e-3))
        cross = np.maximum(self.curves.T @ (weights * correlations), 0)
        squares = (self.curves**2).T @ weights
        fractions = np.minimum(cross / squares, 1)
        best = (fractions * (2 * cross - fractions * squares)).argmax(axis=0)
        fraction = fractions[best, np.arange(len(best))]
        return fraction, np.where(fraction > 0, self.lengths[best], np.nan)


def expected_correlogram(pyramid: Pyramid) -> Correlogram:
    """For the covariance exp(-distance² / 2 length²), averaged over sampled pairs of spots."""
    points, n = pyramid.points, len(pyramid.points)
    random = np.random.default_rng(0)
    n_pairs = min(max(n, _FEWEST_PAIRS), _MOST_PAIRS)
    anywhere = _squared_gaps(points, *random.integers(n, size=(2, n_pairs)))
    shortest = _SHORTEST * pyramid.spacing
    doublings = max(np.log2(np.sqrt(np.quantile(anywhere, 0.9)) / shortest + 1e-9), 1)
    lengths = shortest * 2 ** np.arange(0, doublings, 1 / _LENGTHS_PER_DOUBLING)

    rates = (-0.5 * (shortest / lengths[:, None]) ** 2).astype(np.float32)

    def correlation(squared: Float64) -> Floats:
        relative = (squared / shortest**2).astype(np.float32)
        return np.exp(np.maximum(rates * relative, -30)).mean(axis=1)

    # What all pairs share is lost with the gene's mean.
    shared = np.minimum(correlation(anywhere), 0.99)
    curves = []
    node: Ints = np.arange(n)
    for level in pyramid.levels:
        node = level.parent[node]
        linked = correlation(_squared_gaps(points, *_linked_spots(level, node, n_pairs, random)))
        curves.append((linked - shared) / (1 - shared))
    patches = np.array([n * n / (level.total + n) for level in pyramid.levels])
    return Correlogram(lengths, np.maximum(curves, 1e-9), patches)


def _squared_gaps(points: Float64, first: Ints, second: Ints) -> Float64:
    return np.square(points[first] - points[second]).sum(axis=1)[first != second]


def _linked_spots(level: Level, node: Ints, n_pairs: int, random: np.random.Generator) -> Ints:
    """Pairs of spots, drawn in proportion to the level's kernel."""
    sizes, links = level.sizes, level.links
    own = np.arange(len(sizes), dtype=np.int32)
    first, second = (np.concatenate([ends, own]) for ends in links.tocoo(copy=False).coords)
    weights = np.concatenate([2 * links.data, np.ones(len(own), np.float32)])
    cumulative = np.cumsum(weights * sizes[first] * sizes[second])
    drawn = np.searchsorted(cumulative, (np.arange(n_pairs) + 0.5) / n_pairs * cumulative[-1])
    pairs = np.array([first[drawn], second[drawn]])
    place = (np.cumsum(sizes) - sizes)[pairs] + random.random(pairs.shape) * sizes[pairs]
    return np.argsort(node, kind="stable")[place.astype(int)]
