"""Turn a panel of spots x genes into scores: weighted residuals from each gene's baseline.

Genes lie along the last axis, so that the inner loops use SIMD.
"""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.genes.baseline import Baseline
from zonate.genes.depth import OUTLIER_FACTOR, OUTLIERS
from zonate.numerics.jit import kernel
from zonate.numerics.products import scatter_rows

# Weights treat no spot as shallower than this share of the gene's mean.
_LEAST_MEAN = np.float32(0.1)
_ZERO, _ONE = np.float32(0), np.float32(1)


@dataclass(frozen=True)
class Scores:
    values: Float32  # spots x genes; each column sums to zero
    variances: Float32  # what the model expects of each value, up to a factor for each gene
    power_sums: Float64  # of the values, for the powers 2, 3, 4 and 6
    variance_sums: Float64  # of the variances, for the powers 1 and 2
    varies: Bools  # whether the baseline leaves anything to test


def to_scores(values: Float32, baseline: Baseline) -> Scores:
    """The negative binomial score, (y - mean) / (1 + φ mean). Overwrites `values`."""
    n, width = values.shape
    top = np.zeros((OUTLIERS + 1, width), np.float32)
    _largest(values, top)
    caps = OUTLIER_FACTOR * top[-1]
    for gene in np.flatnonzero((caps > 0) & (caps < top[0])):
        np.minimum(values[:, gene], caps[gene], out=values[:, gene])
    collector = baseline.collector
    collected = np.zeros((collector.shape[0], width))
    scatter_rows(collector.data, collector.indices, collector.indptr, values, collected)
    mix, levels = baseline.fit(collected)
    weights, columns = baseline.design.data.reshape(n, -1), baseline.design.indices.reshape(n, -1)
    work, sums = np.empty_like(values), np.zeros((10, width))
    _subtract_means(values, work, baseline.depths, mix, weights, columns, levels, sums[:3])
    squares, total, mean_squares = sums[:3]

    varies = squares > 1e-9 * mean_squares
    typical = np.maximum(total / n, 1e-30)
    dispersion = np.maximum(squares - total, 0) / np.maximum(mean_squares, 1e-30)
    scale = varies / np.sqrt(squares / n + 1e-60)
    factors = np.array([1 / typical, dispersion * typical, scale], np.float32)
    _weigh(values, work, factors, sums[3:5])
    _centre(values, work, (sums[3] / sums[4]).astype(np.float32), sums[5:])
    varies &= sums[5] ** 2 - sums[7] > 1e-6 * sums[5] ** 2
    return Scores(values, work, sums[5:9], sums[[4, 9]], varies)


# The kernels are handed their outputs, since allocating in one doubles the time to compile it.


@kernel
def _largest(values: Float32, top: Float32) -> None:
    """Fill `top` with each gene's largest values, in falling order."""
    n, width = values.shape
    last = len(top) - 1
    for spot in range(n):
        n_above = 0
        for gene in range(width):
            n_above += values[spot, gene] > top[last, gene]
        for gene in range(width if n_above else 0):
            value, place = values[spot, gene], last
            if value > top[last, gene]:
                while place > 0 and value > top[place - 1, gene]:
                    top[place, gene] = top[place - 1, gene]
                    place -= 1
                top[place, gene] = value


@kernel
def _subtract_means(
    values: Float32,
    means: Float32,
    depths: Float32,
    mix: Float32,
    weights: Float32,
    columns: Ints,
    levels: Float32,
    sums: Float64,
) -> None:
    """Fill `means` and subtract them. Adds up residual², mean and mean²."""
    n, width = values.shape
    for spot in range(n):
        first, second = depths[spot, 1], depths[spot, 2]
        for entry in range(weights.shape[1]):
            weight, column = weights[spot, entry], np.uint32(columns[spot, entry])
            for gene in range(width):
                depth = mix[0, gene] + first * mix[1, gene] + second * mix[2, gene]
                held = means[spot, gene] if entry else _ZERO
                means[spot, gene] = held + depth * weight * levels[column, gene]
        for gene in range(width):
            values[spot, gene] -= means[spot, gene]
        for gene in range(width):
            mean, residual = means[spot, gene], values[spot, gene]
            sums[0, gene] += residual * residual
            sums[1, gene] += mean
            sums[2, gene] += mean * mean


@kernel
def _weigh(residuals: Float32, means: Float32, factors: Float32, sums: Float64) -> None:
    """Turn residuals into negative binomial scores, and means into their relative variances.

    The `factors` are 1 / the gene's mean, its dispersion and a scale. Adds up both results.
    """
    n, width = residuals.shape
    for spot in range(n):
        for gene in range(width):
            mean = means[spot, gene] * factors[0, gene]
            mean = mean if mean > _LEAST_MEAN else _LEAST_MEAN
            weight = (_ONE + factors[1, gene]) / (_ONE + factors[1, gene] * mean)
            means[spot, gene] = mean * weight
            residuals[spot, gene] *= weight * factors[2, gene]
        for gene in range(width):
            sums[0, gene] += residuals[spot, gene]
            sums[1, gene] += means[spot, gene]


@kernel
def _centre(scores: Float32, variances: Float32, offset: Float32, sums: Float64) -> None:
    """Make scores sum to zero. Adds up their powers 2, 3, 4 and 6, and variance²."""
    n, width = scores.shape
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
