"""Turn a panel of spots x genes into scores: weighted residuals from each gene's baseline.

Genes lie along the last axis, so that the inner loops use SIMD.
"""

from dataclasses import dataclass

import numpy as np

from zonate.genes.baseline import Baseline
from zonate.genes.depth import OUTLIER_FACTOR, OUTLIERS
from zonate.numerics.jit import kernel
from zonate.numerics.products import scatter_rows

# Weights treat no spot as shallower than this share of the gene's mean.
_LEAST_MEAN = np.float32(0.1)
_ONE = np.float32(1)


@dataclass(frozen=True)
class Scores:
    values: np.ndarray  # spots x genes; each column sums to zero
    variances: np.ndarray  # what the model expects of each value, up to a factor for each gene
    power_sums: np.ndarray  # of the values, for the powers 2, 3, 4 and 6
    variance_sums: np.ndarray  # of the variances, for the powers 1 and 2
    varies: np.ndarray  # whether the baseline leaves anything to test


def to_scores(values: np.ndarray, baseline: Baseline) -> Scores:
    """The negative binomial score, (y - mean) / (1 + φ mean). Overwrites `values`."""
    n, width = values.shape
    _cap_outliers(values)
    collector = baseline.collector
    collected = np.zeros((collector.shape[0], width))
    scatter_rows(collector.data, collector.indices, collector.indptr, values, collected)
    mix, levels = baseline.fit(collected)
    design = baseline.design.data.reshape(n, -1), baseline.design.indices.reshape(n, -1)
    work = np.empty_like(values)
    squares, total, mean_squares = _subtract_means(
        values, work, baseline.depths, mix, *design, levels
    )

    varies = squares > 1e-9 * mean_squares
    typical = np.maximum(total / n, 1e-30)
    dispersion = np.maximum(squares - total, 0) / np.maximum(mean_squares, 1e-30)
    scale = varies / np.sqrt(squares / n + 1e-60)
    factors = np.array([1 / typical, dispersion * typical, scale], np.float32)
    score_sum, variance_sum = _weigh(values, work, *factors)
    sums = _centre(values, work, (score_sum / variance_sum).astype(np.float32))
    varies &= sums[0] ** 2 - sums[2] > 1e-6 * sums[0] ** 2
    return Scores(values, work, sums[:4], np.array([variance_sum, sums[4]]), varies)


@kernel
def _cap_outliers(values: np.ndarray) -> None:
    n, width = values.shape
    top = np.zeros((OUTLIERS + 1, width), np.float32)
    bar = top[OUTLIERS]
    for spot in range(n):
        n_above = 0
        for gene in range(width):
            n_above += values[spot, gene] > bar[gene]
        if n_above:
            for gene in range(width):
                value = values[spot, gene]
                if value > bar[gene]:
                    for place in range(OUTLIERS + 1):
                        held = top[place, gene]
                        top[place, gene], value = max(held, value), min(held, value)
    for gene in range(width):
        cap = OUTLIER_FACTOR * bar[gene]
        if 0 < cap < top[0, gene]:
            for spot in range(n):
                values[spot, gene] = min(values[spot, gene], cap)


@kernel
def _subtract_means(
    values: np.ndarray,
    means: np.ndarray,
    depths: np.ndarray,
    mix: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    levels: np.ndarray,
) -> np.ndarray:
    """Fill `means` and subtract them. Returns the sums of residual², mean and mean²."""
    n, width = values.shape
    sums = np.zeros((3, width))
    level = np.empty(width, np.float32)
    for spot in range(n):
        level[:] = 0
        for entry in range(weights.shape[1]):
            weight, column = weights[spot, entry], np.uint32(columns[spot, entry])
            for gene in range(width):
                level[gene] += weight * levels[column, gene]
        first, second = depths[spot, 1], depths[spot, 2]
        for gene in range(width):
            depth = mix[0, gene] + first * mix[1, gene] + second * mix[2, gene]
            means[spot, gene] = depth * level[gene]
        for gene in range(width):
            values[spot, gene] -= means[spot, gene]
        for gene in range(width):
            mean, residual = means[spot, gene], values[spot, gene]
            sums[0, gene] += residual * residual
            sums[1, gene] += mean
            sums[2, gene] += mean * mean
    return sums


@kernel
def _weigh(
    residuals: np.ndarray,
    means: np.ndarray,
    per_typical: np.ndarray,
    dispersion: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    """Turn residuals into negative binomial scores, and means into their relative variances.

    Returns the sums of both.
    """
    n, width = residuals.shape
    sums = np.zeros((2, width))
    weight = np.empty(width, np.float32)
    for spot in range(n):
        for gene in range(width):
            mean = max(means[spot, gene] * per_typical[gene], _LEAST_MEAN)
            weight[gene] = (_ONE + dispersion[gene]) / (_ONE + dispersion[gene] * mean)
            means[spot, gene] = mean * weight[gene]
        for gene in range(width):
            residuals[spot, gene] *= weight[gene] * scale[gene]
        for gene in range(width):
            sums[0, gene] += residuals[spot, gene]
            sums[1, gene] += means[spot, gene]
    return sums


@kernel
def _centre(scores: np.ndarray, variances: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Make scores sum to zero. Returns the sums of their powers 2, 3, 4, 6, and of variance²."""
    n, width = scores.shape
    sums = np.zeros((5, width))
    for spot in range(n):
        for gene in range(width):
            scores[spot, gene] -= offset[gene] * variances[spot, gene]
        for gene in range(width):
            score = scores[spot, gene]
            square = score * score
            sums[0, gene] += square
            sums[1, gene] += square * score
            sums[2, gene] += square * square
        for gene in range(width):
            score, variance = scores[spot, gene], variances[spot, gene]
            cube = score * score * score
            sums[3, gene] += cube * cube
            sums[4, gene] += variance * variance
    return sums
