"""One pass over a matrix: its totals, and what kind of values it holds."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.numerics.jit import kernel

Kind = Literal["counts", "intensities", "log", "scaled"]

# Log-normalised expression stays below this even in base 2; linear scales run far above it.
_LARGEST_LOG = 25.0
_SAMPLE_SPOTS = 500


@dataclass(frozen=True)
class Summary:
    spot_totals: Float64
    spot_genes: Ints  # non-zero entries in each row
    gene_totals: Float64
    gene_spots: Ints  # non-zero entries in each column
    smallest: float
    largest: float
    n_fractional: int
    logged: bool = False
    left_out: Bools | None = None  # spots that take no part, and so read as empty

    @property
    def included(self) -> Bools:
        return np.ones(len(self.spot_genes), bool) if self.left_out is None else ~self.left_out

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.spot_totals).all())

    @property
    def mostly_whole(self) -> bool:
        return self.n_fractional <= 0.01 * self.gene_spots.sum()

    @property
    def kind(self) -> Kind:
        """Counts, other linear values, values on a log scale, or centred values."""
        if self.smallest < 0:
            return "scaled"
        if self.n_fractional == 0:
            return "counts"
        return "log" if self.logged else "intensities"


def summarise(counts: Counts) -> Summary:
    n_genes = counts.shape[1]
    gene_totals, gene_spots = np.zeros(n_genes), np.zeros(n_genes, np.int64)
    spot_totals, spot_genes = [], []
    smallest, largest, n_fractional = 0.0, 0.0, 0
    for totals, genes, column_totals, spots, low, high, fractional in counts.map(_summarise_block):
        spot_totals.append(totals)
        spot_genes.append(genes)
        gene_totals += column_totals
        gene_spots += spots
        smallest, largest = min(smallest, low), max(largest, high)
        n_fractional += fractional
    per_spot = np.concatenate(spot_totals), np.concatenate(spot_genes)
    summary = Summary(*per_spot, gene_totals, gene_spots, smallest, largest, n_fractional)
    if smallest < 0 or largest > _LARGEST_LOG or summary.mostly_whole or not summary.finite:
        return summary
    # From the first blocks alone, which spares a matrix on disk a second pass.
    rows = np.flatnonzero(summary.spot_genes)[: 8 * _SAMPLE_SPOTS]
    sample = counts.select(rows[:: max(len(rows) // _SAMPLE_SPOTS, 1)]).load().astype(np.float64)
    sample.eliminate_zeros()
    return replace(summary, logged=_looks_logged(sample))


def _looks_logged(sample: sparse.csr_matrix) -> bool:
    """Tell logarithms from small fractional counts, by any of the marks that a logarithm leaves."""
    values, starts, sizes = sample.data, sample.indptr[:-1], np.diff(sample.indptr)
    lowest = np.minimum.reduceat(values, starts)
    above = np.where(values > 1.001 * np.repeat(lowest, sizes), values, np.inf)
    second = np.minimum.reduceat(above, starts)
    lowest, second = lowest[np.isfinite(second)], second[np.isfinite(second)]
    spread = np.log(np.add.reduceat(values, starts)).std()
    for log_base in np.log([np.e, 2, 10]):
        # With the logarithm undone, a spot's two lowest values are one count and two,
        doubled = np.abs(np.expm1(second * log_base) / np.expm1(lowest * log_base) - 2) < 0.02
        # or its total is more like the others', since it was normalised,
        linear = np.expm1(values * log_base)
        even = np.log(np.add.reduceat(linear, starts)).std() < spread
        # or its values lie near whole numbers, as molecules that are shared between cells do.
        whole = _wholeness(linear) > max(_wholeness(values), 0) + 0.25
        if doubled.sum() > len(doubled) / 2 or even or whole:
            return True
    # Counts vary at least as much as their mean, and logarithms of large numbers far less.
    means = np.ravel(sample.mean(axis=0))
    top = np.argsort(-means)[: max(len(means) // 100, 5)]
    variances = sample[:, top].toarray().var(axis=0)
    return bool(np.median(variances / np.maximum(means[top], 1e-12)) < 0.65)


def _wholeness(values: Float64) -> float:
    """1 for whole numbers, and about 0 for any smooth spread. Traces near 0 say nothing."""
    values = values[values > 0.5]
    return float(np.cos(2 * np.pi * values).sum() / max(len(values), 100))


def _summarise_block(block: sparse.csr_matrix) -> tuple:
    extremes = float(block.data.min(initial=0)), float(block.data.max(initial=0))
    *sums, n_fractional = _tally(block.data, block.indices, block.indptr, block.shape[1])
    return *sums, *extremes, n_fractional


@kernel
def _tally(data: Float32, indices: Ints, indptr: Ints, n_genes: int) -> tuple:
    n_rows = len(indptr) - 1
    spot_totals, spot_genes = np.zeros(n_rows), np.zeros(n_rows, np.int32)
    gene_totals, gene_spots = np.zeros(n_genes), np.zeros(n_genes, np.int64)
    n_fractional = 0
    for row in range(n_rows):
        total, seen = 0.0, 0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value, gene = data[entry], np.uint32(indices[entry])
            total += value
            seen += value != 0
            gene_totals[gene] += value
            gene_spots[gene] += value != 0
            n_fractional += value != np.floor(value)
        spot_totals[row], spot_genes[row] = total, seen
    return spot_totals, spot_genes, gene_totals, gene_spots, n_fractional
