"""The score statistic at each level of the pyramid, and its cumulants under the null.

The statistic is the sum of K[i, j] r[i] r[j] over pairs of *different* spots, with K centred.
"""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float32, Float64, Ints
from zonate.genes.pyramid import Level
from zonate.genes.residuals import Scores
from zonate.numerics.jit import kernel

# No quadratic form in normal variables is more skewed than chi-square(1).
_CHI_SQUARE_SKEW = np.sqrt(8)


@dataclass(frozen=True)
class Statistics:
    """Levels x genes. The null mean is zero."""

    value: Float64
    variance: Float64
    skew: Float64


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


def _quadratic_forms(scores: Scores, levels: list[Level]) -> tuple[Float64, Float64]:
    """The statistic, and the sum of K[i, j]² variance[i] variance[j], at each level."""
    n, width = scores.values.shape
    own_score, (total, own_variance) = scores.power_sums[0], scores.variance_sums
    # Only the levels whose kernel is centred need the nodes' sums of squares.
    first_broad = next(i for i, level in enumerate(levels) if level.broad)
    squares = np.zeros((len(levels[first_broad].sizes), width), np.float32)
    sums, variances = scores.values, scores.variances
    node = levels[first_broad].parent
    for level in levels[:first_broad][::-1]:
        node = node[level.parent]
    _pool_rows(sums, node, True, squares)
    values, spreads = [], []
    for i, level in enumerate(levels):
        sums, variances = (_pool(rows, level, in_place=i == 0) for rows in (sums, variances))
        if i > first_broad:
            squares = _pool(squares, level)
        forms, links = np.zeros((2, width)), level.links
        scratch = np.zeros((2, width), np.float32)
        _level_forms(links.data, links.indices, links.indptr, sums, variances, scratch, forms)
        value, spread = forms - [own_score, own_variance]
        if i < first_broad:
            value += level.total / n**2 * own_score
        else:
            # Centre the kernel on its rows' means, weighted by the gene's variances.
            near = (variances + links @ variances + links.T @ variances) / total
            mean = np.einsum("ag,ag->g", near, variances) / total
            value += 2 * np.einsum("ag,ag->g", near, squares) - mean * own_score
            spread -= 2 * total * np.einsum("ag,ag,ag->g", near, near, variances)
            spread += (total * mean) ** 2 + own_variance * mean * (2 - mean)
        values.append(value)
        spreads.append(spread)
    return np.array(values), np.array(spreads)


def _pool(rows: Float32, level: Level, *, in_place: bool = False) -> Float32:
    """The first level is as large as a panel, but its nodes ascend, so it needs no new array."""
    if in_place:
        _merge_runs(rows, level.parent, np.zeros(rows.shape[1], np.float32))
        return rows[: len(level.sizes)]
    pooled = np.zeros((len(level.sizes), rows.shape[1]), np.float32)
    _pool_rows(rows, level.parent, False, pooled)
    return pooled


@kernel
def _pool_rows(rows: Float32, node: Ints, squared: bool, out: Float32) -> None:
    for row in range(len(rows)):
        target = np.uint32(node[row])
        for gene in range(rows.shape[1]):
            value = rows[row, gene]
            out[target, gene] += value * value if squared else value


@kernel
def _merge_runs(rows: Float32, node: Ints, held: Float32) -> None:
    for row in range(len(rows)):
        for gene in range(len(held)):
            held[gene] += rows[row, gene]
        if row + 1 == len(rows) or node[row + 1] != node[row]:
            target = np.uint32(node[row])
            for gene in range(len(held)):
                rows[target, gene] = held[gene]
                held[gene] = 0


@kernel
def _level_forms(
    weights: Float32,
    others: Ints,
    indptr: Ints,
    x: Float32,
    v: Float32,
    near: Float32,
    totals: Float64,
) -> None:
    """x'Kx and v'K²v for each column, where K has a unit diagonal and the given upper triangle."""
    n, width = x.shape
    near_x, near_v = near[0], near[1]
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
