"""The inner loop of EM for Gaussians that share a covariance. It runs without the GIL."""

import numpy as np

from zonate.arrays import Float32, Float64
from zonate.numerics.jit import kernel

CHUNK = 256


@kernel
def run_em(
    chunks: Float32,
    n: int,
    scatter: Float64,
    total: Float64,
    weights: Float64,
    means: Float64,
    covariance: Float64,
    tolerance: float,
    n_steps: int,
    hard: bool,
) -> float:
    """Update the mixture in place, and return its mean log-likelihood.

    The points are centred, `scatter` is their covariance, and `total` that with a ridge. If
    `hard`, points are assigned with the first covariance and equal weights throughout.
    """
    k, n_dims = means.shape
    precision, log_det = _invert(covariance)
    slopes, offsets = np.empty((k, n_dims), np.float32), np.empty(k, np.float32)
    previous = current = -np.inf
    for step in range(n_steps + (not hard)):
        spread = 0.0
        for j in range(k):
            offset = 0.0 if hard else np.log(weights[j])
            for a in range(n_dims):
                slope = 0.0
                for b in range(n_dims):
                    slope += precision[a, b] * means[j, b]
                    spread += precision[a, b] * scatter[a, b] / k
                slopes[j, a] = slope
                offset -= 0.5 * slope * means[j, a]
            offsets[j] = offset
        sizes, sums, normaliser = _e_step(chunks, n, slopes, offsets)
        current = normaliser / n - 0.5 * (spread + log_det + n_dims * np.log(2 * np.pi))
        if current - previous < tolerance or step == n_steps:
            break
        previous = current
        for j in range(k):
            weights[j] = (sizes[j] + 1e-8) / n
            for a in range(n_dims):
                means[j, a] = sums[j, a] / (sizes[j] + 1e-8)
        for a in range(n_dims):
            for b in range(n_dims):
                covariance[a, b] = total[a, b]
                for j in range(k):
                    covariance[a, b] -= weights[j] * means[j, a] * means[j, b]
        if not hard:
            precision, log_det = _invert(covariance)
    return current


@kernel
def _invert(matrix: Float64) -> tuple[Float64, float]:
    """A positive definite matrix's inverse and log determinant. LAPACK's compile slowly."""
    inverse, log_det = matrix.copy(), 0.0
    for p in range(len(inverse)):
        pivot, inverse[p, p] = inverse[p, p], 1
        log_det += np.log(pivot)
        for b in range(len(inverse)):
            inverse[p, b] /= pivot
        for a in range(len(inverse)):
            if a != p:
                factor, inverse[a, p] = inverse[a, p], 0
                for b in range(len(inverse)):
                    inverse[a, b] -= factor * inverse[p, b]
    return inverse, log_det


@kernel
def _e_step(
    chunks: Float32, n: int, slopes: Float32, offsets: Float32
) -> tuple[Float64, Float64, float]:
    k, n_dims = slopes.shape
    sizes, sums, normaliser = np.zeros(k), np.zeros((k, n_dims)), 0.0
    scores = np.empty((k, CHUNK), np.float32)
    top, total = np.empty(CHUNK, np.float32), np.empty(CHUNK, np.float32)
    for c in range(len(chunks)):
        x = chunks[c]
        for i in range(CHUNK):
            top[i], total[i] = -np.inf, 0
        for j in range(k):
            for i in range(CHUNK):
                scores[j, i] = offsets[j]
            for d in range(n_dims):
                slope = slopes[j, d]
                for i in range(CHUNK):
                    scores[j, i] += slope * x[d, i]
            for i in range(CHUNK):
                top[i] = max(top[i], scores[j, i])
        for j in range(k):
            for i in range(CHUNK):
                scores[j, i] = _exp_negative(scores[j, i] - top[i])
                total[i] += scores[j, i]
        for i in range(CHUNK):
            if c * CHUNK + i < n:
                normaliser += top[i] + np.log(total[i])
                total[i] = 1 / total[i]
            else:
                total[i] = 0
        for j in range(k):
            size = np.float32(0)
            for i in range(CHUNK):
                scores[j, i] *= total[i]
                size += scores[j, i]
            sizes[j] += size
            for d in range(n_dims):
                dot = np.float32(0)
                for i in range(CHUNK):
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
