"""The score statistic at each level of the pyramid, and its cumulants under the null.

The statistic is the sum of K[i, j] r[i] r[j] over pairs of *different* spots, with K centred.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from zonate.genes.pyramid import Level
from zonate.genes.residuals import Scores
from zonate.numerics.jit import kernel

# No quadratic form in normal variables is more skewed than chi-square(1).
_CHI_SQUARE_SKEW = np.sqrt(8)


@dataclass(frozen=True)
class Statistics:
    """Levels x genes. The null mean is zero."""

    value: np.ndarray
    variance: np.ndarray
    skew: np.ndarray


def level_statistics(scores: Scores, levels: list[Level]) -> Statistics:
    """Cumulants are those of dealing the gene's own scores out to the spots at random.

    They so hold for any distribution of counts, however sparse. They are then inflated where
    spots of high variance, such as deep ones, lie together. Overwrites the scores.
    """
    n = len(scores.values)
    n_pairs = n * (n - 1.0)
    s2, s3, s4, s6 = scores.power_sums
    total, own = scores.variance_sums
    squares, cubes, triangles = np.array([(k.squares, k.cubes, k.triangles) for k in levels]).T[
        :, :, None
    ]
    value, spread = _quadratic_forms(scores, levels)
    inflation = np.maximum(spread / (total**2 - own) * n_pairs / squares, 1e-3)
    variance = np.maximum(2 * squares * inflation * (s2**2 - s4) / n_pairs, 1e-30)
    from_pairs = 4 * cubes * inflation * (s3**2 - s6) / n_pairs
    triples = (s2**3 - 3 * s2 * s4 + 2 * s6) / (n_pairs * (n - 2))
    from_triangles = 8 * triangles * inflation**2.5 * triples
    skew = np.minimum(from_triangles / variance**1.5, _CHI_SQUARE_SKEW) + from_pairs / variance**1.5
    return Statistics(value, variance, skew)


def _quadratic_forms(scores: Scores, levels: list[Level]) -> tuple[np.ndarray, np.ndarray]:
    """The statistic, and the sum of K[i, j]² variance[i] variance[j], at each level."""
    n = len(scores.values)
    own_score, (total, own_variance) = scores.power_sums[0], scores.variance_sums
    # Only the levels whose kernel is centred need the nodes' sums of squares.
    first_broad = next(i for i, level in enumerate(levels) if level.broad)
    spot_node = reduce(
        lambda node, level: level.parent[node], levels[: first_broad + 1], np.arange(n)
    )
    squares = _pool(scores.values, spot_node, levels[first_broad], squared=True)
    sums, variances = (
        _merge_runs(rows, levels[0].parent) for rows in (scores.values, scores.variances)
    )
    values, spreads = [], []
    for i, level in enumerate(levels):
        if i > 0:
            sums, variances = (_pool(rows, level.parent, level) for rows in (sums, variances))
        if i > first_broad:
            squares = _pool(squares, level.parent, level)
        links = level.links.data, level.links.indices, level.links.indptr
        value, spread = _level_forms(*links, sums, variances) - [own_score, own_variance]
        if i < first_broad:
            value += level.total / n**2 * own_score
        else:
            # Centre the kernel on its rows' means, weighted by the gene's variances.
            near = (variances + level.links @ variances + level.links.T @ variances) / total
            mean = np.einsum("ag,ag->g", near, variances) / total
            value += 2 * np.einsum("ag,ag->g", near, squares) - mean * own_score
            spread -= 2 * total * np.einsum("ag,ag,ag->g", near, near, variances)
            spread += (total * mean) ** 2 + own_variance * mean * (2 - mean)
        values.append(value)
        spreads.append(spread)
    return np.array(values), np.array(spreads)


def _pool(rows: np.ndarray, node: np.ndarray, level: Level, *, squared: bool = False) -> np.ndarray:
    pooled = np.zeros((len(level.sizes), rows.shape[1]), np.float32)
    _pool_rows(rows, node, squared, pooled)
    return pooled


@kernel
def _pool_rows(rows: np.ndarray, node: np.ndarray, squared: bool, out: np.ndarray) -> None:
    for row in range(len(rows)):
        target = np.uint32(node[row])
        if squared:
            for gene in range(rows.shape[1]):
                out[target, gene] += rows[row, gene] * rows[row, gene]
        else:
            for gene in range(rows.shape[1]):
                out[target, gene] += rows[row, gene]


@kernel
def _merge_runs(rows: np.ndarray, node: np.ndarray) -> np.ndarray:
    """Sum rows within ascending nodes, in place, since the first level is as large as a panel."""
    held = np.zeros(rows.shape[1], np.float32)
    for row in range(len(rows)):
        for gene in range(len(held)):
            held[gene] += rows[row, gene]
        if row + 1 == len(rows) or node[row + 1] != node[row]:
            target = np.uint32(node[row])
            for gene in range(len(held)):
                rows[target, gene], held[gene] = held[gene], 0
    return rows[: node[-1] + 1]


@kernel
def _level_forms(
    weights: np.ndarray, others: np.ndarray, indptr: np.ndarray, x: np.ndarray, v: np.ndarray
) -> np.ndarray:
    """x'Kx and v'K²v for each column, where K has a unit diagonal and the given upper triangle."""
    n, width = x.shape
    totals = np.zeros((2, width))
    near_x, near_v = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for row in range(n):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            weight, other = weights[entry], np.uint32(others[entry])
            both_ways = weight + weight
            for gene in range(width):
                near_x[gene] += both_ways * x[other, gene]
                near_v[gene] += both_ways * weight * v[other, gene]
        for gene in range(width):
            totals[0, gene] += x[row, gene] * (x[row, gene] + near_x[gene])
            near_x[gene] = 0
        for gene in range(width):
            totals[1, gene] += v[row, gene] * (v[row, gene] + near_v[gene])
            near_v[gene] = 0
    return totals
