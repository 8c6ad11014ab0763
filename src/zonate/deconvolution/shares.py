"""Deconvolve a tissue: calibrate on a sample of its spots, then fit them all in blocks."""

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.deconvolution.mixture import fit_molecules
from zonate.deconvolution.profiles import calibrate

# The sample holds about this many non-zero counts, and no fewer spots than this.
_SAMPLE_ENTRIES, _SAMPLE_SPOTS = 1_000_000, 1000


def fit_shares(
    counts: Counts, summary: Summary, genes: Ints, sums: Float64
) -> tuple[Float32, Float32]:
    """Spots x types of shares, and each spot's fit. Both are NaN where there are no counts.

    `sums` is the reference's types x genes, for the ascending columns `genes`, which both have
    counts of.
    """
    rows = np.flatnonzero(summary.spot_genes)
    size = max(len(rows) * _SAMPLE_ENTRIES // summary.gene_spots[genes].sum(), _SAMPLE_SPOTS)
    # Rows drawn at random, unlike every n-th, cannot fall in step with an array's columns.
    rows = np.sort(np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False))
    sample = counts.select(rows, genes).load()
    # Giving the other genes no weight costs less than taking them out of every block.
    profiles, weights = np.zeros((len(sums), counts.shape[1])), np.zeros(counts.shape[1])
    profiles[:, genes], weights[genes] = calibrate(sums, summary.gene_totals[genes], sample)

    result, start = np.empty((counts.shape[0], len(sums) + 1), np.float32), 0
    for part in counts.map(_fit_block, profiles, weights, step="Finding cell types"):
        result[start : start + len(part)] = part
        start += len(part)
    return result[:, :-1], result[:, -1]


def _fit_block(block: sparse.csr_matrix, profiles: Float64, weights: Float64) -> Float32:
    """The shares, then exp(-misfit per molecule)."""
    molecules, misfit = fit_molecules(block, profiles, weights)
    used = (weights > 0).astype(np.float32)
    with np.errstate(invalid="ignore"):
        fit = np.exp(-np.maximum(misfit @ used, 0) / (block @ used))
        return np.column_stack([molecules / molecules.sum(axis=1, keepdims=True), fit])
