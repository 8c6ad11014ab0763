"""The paper's filters, and the choice of the genes that the autoencoder models."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Float64, Ints, Strings
from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors
from zonate.domains.sece.settings import SeceSettings
from zonate.errors import InputError, Option
from zonate.runtime.memory import require_memory
from zonate.tissue import Tissue

_TREND_SPAN = 0.3
_TREND_KNOTS = 40


@dataclass(frozen=True)
class TrainingSet:
    genes: Strings  # names of the genes that pass the filter
    shares: Float64  # of a spot's total, on average, for each of `genes`
    modelled: Ints  # which of `genes` are in `counts`
    columns: Ints  # the same, as columns of the tissue
    counts: sparse.csr_matrix
    totals: Float32  # over all of `genes`


def filter_spots(tissue: Tissue, settings: SeceSettings, fewest: int = 1) -> Ints:
    least = max(settings.min_counts, 1)
    rows = np.flatnonzero(tissue.summary.spot_totals >= least)
    if len(rows) < fewest:
        raise InputError(
            f"Only {len(rows)} spots have {least:,} counts or more, and SECE needs {fewest}; "
            "lower ",
            Option("min_counts", bare=True),
            ", or give more spots.",
        )
    return rows


def filter_genes(tissue: Tissue, settings: SeceSettings) -> Ints:
    least = max(settings.min_spots, 1)
    genes = np.flatnonzero(tissue.summary.gene_spots >= least)
    if len(genes) < 2:
        raise InputError(
            f"SECE needs two genes that are seen in {least:,} spots or more, and there are "
            f"{len(genes)}; lower ",
            Option("min_spots", bare=True),
            ", or give more genes.",
        )
    return genes


def training_set(
    tissue: Tissue, rows: Ints, genes: Ints, n_genes: int, required: Ints
) -> TrainingSet:
    """Load the `n_genes` most variable of `genes`, and the `required` ones."""
    counts = tissue.counts.select(rows)
    # Repeated names are matched in order later, so a kept gene keeps its namesakes.
    counted = np.isin(tissue.genes, tissue.genes[np.union1d(genes, required)])
    totals, shares = zip(*counts.map(_totals_and_shares, counted.astype(np.float32)), strict=True)
    if len(genes) > n_genes:
        genes = genes[np.argsort(-variability(counts, genes), kind="stable")[:n_genes]]
    chosen = np.union1d(genes, required)
    n_entries = tissue.summary.gene_spots[chosen].sum() * len(rows) / len(tissue.positions)
    require_memory(
        28 * n_entries,
        "Training SECE",
        "Lower ",
        Option("sample_size", bare=True),
        " or ",
        Option("n_genes", bare=True),
        ".",
    )
    loaded = counts.select(genes=chosen).load()
    if not loaded.data.all():
        loaded = loaded.copy()
        loaded.eliminate_zeros()
    return TrainingSet(
        tissue.genes[counted],
        (np.sum(shares, axis=0, dtype=float)[counted] + 1e-6) / len(rows),
        np.searchsorted(np.flatnonzero(counted), chosen),
        chosen,
        loaded,
        np.concatenate(totals),
    )


def variability(counts: Counts, genes: Ints) -> Float64:
    """Variance over that of genes with a like mean, with outliers clipped (Seurat v3's score)."""
    n, n_columns = counts.shape
    ceilings = np.full(n_columns, np.inf, np.float32)

    def moments() -> Float64:
        blocks = counts.map(_power_sums, ceilings.copy(), step="Choosing genes")
        return reduce(np.add, blocks)[:, genes] / n

    means, squares = moments()
    variances = (squares - means**2) * n / (n - 1)
    varies = variances > 0
    expected = np.ones(len(genes))
    if varies.any():
        expected[varies] = np.exp(_trend(np.log(means[varies]), np.log(variances[varies])))
    ceilings[genes] = means + np.sqrt(expected * n)
    first, second = moments()
    return (second - 2 * means * first + means**2) / expected


def _trend(x: Float64, y: Float64) -> Float64:
    """Local quadratic regression, fitted at a few knots and interpolated."""
    even = np.linspace(0, 1, _TREND_KNOTS)
    knots = np.union1d(np.quantile(x, even), x.min() + even * np.ptp(x))
    fitted = []
    for knot in knots:
        reach = np.quantile(np.abs(x - knot), _TREND_SPAN) * 1.001 + 1e-9
        near = np.abs(x - knot) < reach
        gaps = (x[near] - knot) / reach
        roots = (1 - np.abs(gaps) ** 3) ** 1.5
        fitted.append(np.linalg.lstsq(np.vander(gaps, 3) * roots[:, None], y[near] * roots)[0][-1])
    return np.interp(x, knots, fitted)


def _totals_and_shares(block: sparse.csr_matrix, counted: Float32) -> tuple[Float32, Float32]:
    totals = block @ counted
    return totals, depth_factors(totals, 1.0) @ block


def _power_sums(block: sparse.csr_matrix, ceilings: Float32) -> Float64:
    columns = block.indices.astype(np.intp)
    values = np.minimum(block.data, ceilings[columns], dtype=float)
    return np.array([np.bincount(columns, v, block.shape[1]) for v in (values, values**2)])
