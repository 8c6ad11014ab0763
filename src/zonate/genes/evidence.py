"""What a test says about each gene, and how that is combined over scales and slices."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from zonate.arrays import Float64, Ints
from zonate.fdr import benjamini_hochberg

# A pattern with this share of the variance correlates with the values at about 0.3.
_STRONG_FRACTION = 0.1
_SMALLEST = 1e-290
# Below this log p-value, the Cauchy combination equals the harmonic mean to working precision.
_FAR_TAIL = -25.0
# A p-value of exactly 1 has a Cauchy score of minus infinity, which would veto all the others.
_CAUCHY_SHRINK = 0.03
# The rule is exact for independent or identical tests, and this much too bold in between.
_CAUCHY_EXCESS = 0.12


@dataclass(frozen=True)
class Evidence:
    """One value for each gene. `log_p` is NaN for a gene that was not tested."""

    score: Float64
    log_p: Float64
    fraction: Float64
    length: Float64

    @classmethod
    def untested(cls, n_genes: int) -> "Evidence":
        missing = np.full(n_genes, np.nan)
        return cls(np.zeros(n_genes), missing, np.zeros(n_genes), missing.copy())

    def fill(self, genes: Ints, part: "Evidence") -> None:
        for name, values in vars(self).items():
            values[genes] = getattr(part, name)


def strong_fraction(spots_per_node: int = 1) -> float:
    """The spatial fraction of a strongly spatial gene. Pooling divides noise, and so raises it."""
    return _STRONG_FRACTION / (_STRONG_FRACTION + (1 - _STRONG_FRACTION) / spots_per_node)


def log_gamma_tail(shape: Float64 | float, x: Float64) -> Float64:
    """log P(Gamma(shape) > x), which stays finite where the probability underflows."""
    shape, x = np.broadcast_arrays(shape, np.maximum(x, 0))
    tail = special.gammaincc(shape, x)
    log_tail = np.log(np.maximum(tail, _SMALLEST))
    far = tail < _SMALLEST
    shape, x = shape[far], x[far]
    log_tail[far] = shape * np.log(x) - x - special.gammaln(shape) - np.log(x - shape + 1)
    return log_tail


def cauchy_combination(log_p: Float64, weights: Float64) -> Float64:
    """Combine each column's dependent tests. Each column of `weights` sums to 1."""
    p = np.exp(np.maximum(log_p, 2 * _FAR_TAIL))
    statistic = (weights / np.tan(np.pi * p * (1 - _CAUCHY_SHRINK * p))).sum(axis=0)
    harmonic = -special.logsumexp(-log_p, b=weights, axis=0)
    p = np.arctan2(1, statistic) / np.pi
    near = np.log(p + _CAUCHY_EXCESS * p * (1 - p))
    return np.where(harmonic < _FAR_TAIL, harmonic + np.log1p(_CAUCHY_EXCESS), near)


def combine_slices(slices: list[Evidence], n_spots: Ints) -> Evidence:
    """Fisher's combination over the slices in which each gene was tested. Scores add up."""
    if len(slices) == 1:
        return slices[0]
    score, log_p, fraction, length = map(
        np.array, zip(*(vars(s).values() for s in slices), strict=True)
    )
    tested = np.isfinite(log_p)
    n_tests = tested.sum(axis=0)
    combined = log_gamma_tail(np.maximum(n_tests, 1), -np.nansum(log_p, axis=0))
    # A length means something only in the slices that show the pattern.
    trust = np.where(np.isfinite(length), _SMALLEST - log_p, 0)
    with np.errstate(invalid="ignore"):
        log_length = np.nansum(trust * np.log(length), axis=0) / trust.sum(axis=0)
    return Evidence(
        score.sum(axis=0),
        np.where(n_tests > 0, combined, np.nan),
        n_spots @ fraction / np.maximum(n_spots @ tested, 1),
        np.exp(log_length),
    )


def q_values(log_p: Float64) -> Float64:
    """Benjamini-Hochberg over the tested genes, which stays valid when every gene is spatial."""
    q, tested = np.full(len(log_p), np.nan), ~np.isnan(log_p)
    q[tested] = benjamini_hochberg(np.exp(np.minimum(log_p[tested], 0)))
    return q
