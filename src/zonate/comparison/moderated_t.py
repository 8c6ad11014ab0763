"""The moderated t-test of Smyth (2004), as in limma's `lmFit` and `eBayes`.

Each feature's residual variance s², on d degrees of freedom, is drawn towards a prior s0² on d0
that all features estimate together: t = effect / (unscaled sd x sqrt((d0 s0² + d s²) / (d0 + d))).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from zonate.arrays import Float64
from zonate.comparison.design import Model
from zonate.comparison.trend import lowess

_MOST_ENTRIES = 2**22


@dataclass(frozen=True)
class Test:
    """Each features x the model's groups."""

    effect: Float64
    score: Float64
    pval: Float64


def moderated_t(
    values: Float64, model: Model, weights: Float64 | None = None, *, trend: bool = False
) -> Test:
    """Test features x samples. With `trend`, the prior variance follows a feature's mean."""
    coefficients, unscaled, variances = least_squares(values, model.matrix, weights)
    df = model.matrix.shape[0] - model.matrix.shape[1]
    posterior, prior_df = squeeze_variances(variances, df, values.mean(axis=1) if trend else None)
    tested = slice(-len(model.groups), None)
    effect = coefficients[:, tested]
    score = effect / np.sqrt(unscaled[:, tested] * posterior[:, None])
    total_df = min(df + prior_df, df * len(values))
    return Test(effect, score, 2 * special.stdtr(total_df, -np.abs(score)))


def least_squares(
    values: Float64, matrix: Float64, weights: Float64 | None = None
) -> tuple[Float64, Float64, Float64]:
    """Each feature's coefficients, their variances for unit noise, and its residual variance."""
    n, p = matrix.shape
    if weights is None:
        weights, inverse = np.ones(n), np.linalg.inv(matrix.T @ matrix)
        coefficients = values @ matrix @ inverse
        unscaled = np.broadcast_to(inverse.diagonal(), coefficients.shape)
    else:
        products = (matrix[:, :, None] * matrix[:, None]).reshape(n, p * p)
        coefficients, unscaled = np.empty((2, len(values), p))
        for start in range(0, len(values), step := max(_MOST_ENTRIES // p**2, 1)):
            rows = slice(start, start + step)
            inverse = np.linalg.inv((weights[rows] @ products).reshape(-1, p, p))
            moments = (weights[rows] * values[rows]) @ matrix
            coefficients[rows] = np.einsum("gij,gj->gi", inverse, moments)
            unscaled[rows] = np.einsum("gii->gi", inverse)
    residuals = values - coefficients @ matrix.T
    return coefficients, unscaled, (weights * residuals**2).sum(axis=1) / (n - p)


def squeeze_variances(
    variances: Float64, df: int, means: Float64 | None = None
) -> tuple[Float64, float]:
    """Posterior variances and the prior's degrees of freedom, from the moments of log s²."""
    from scipy.optimize import brentq

    # The last term stands above rounding error, so that equal values never look different.
    variances = np.maximum(variances, max(1e-5 * float(np.median(variances)), 1e-12))
    if len(variances) < 3:
        return variances, 0.0
    logs = np.log(variances) - special.digamma(df / 2) + np.log(df / 2)
    centre = logs.mean() if means is None else np.interp(means, *lowess(means, logs, rounds=1))
    excess = np.square(logs - centre).sum() / (len(logs) - 1) - special.polygamma(1, df / 2)
    if excess < 1e-8:
        return np.full_like(
            variances, variances.mean() if means is None else np.exp(centre)
        ), np.inf
    half = brentq(lambda x: special.polygamma(1, x) - excess, 1e-4, 1e9)
    prior = np.exp(centre + special.digamma(half) - np.log(half))
    return (2 * half * prior + df * variances) / (2 * half + df), 2 * half
