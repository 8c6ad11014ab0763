"""Whether a tissue has any spatial structure to find domains in."""

import numpy as np
from scipy.special import chdtrc

from zonate.arrays import Ints
from zonate.counts.normalise import depth_factors
from zonate.domains.labelling import slice_members
from zonate.genes.evidence import q_values
from zonate.genes.score import score_test
from zonate.genes.slices import has_total, score_slices
from zonate.numerics.products import sum_by_label
from zonate.tissue import Tissue

_TESTED_GENES, _TESTED_SPOTS = 32, 30_000
_FALSE_ALARM = 1e-3
# At a false discovery rate of 5%, noise gives one gene in 20 tissues, and three in 400.
_FDR, _FEWEST_GENES = 0.05, 3


def has_structure(tissue: Tissue, ranked: Ints) -> bool:
    """Whether one of the first genes is clearly spatial, or several genes are at all."""
    if _has_clear_gene(tissue, ranked[:_TESTED_GENES]):
        return True
    (outcome,) = score_slices(tissue, "total" if has_total(tissue) else None)
    return bool((q_values(outcome.combined.log_p) < _FDR).sum() >= _FEWEST_GENES)


def _has_clear_gene(tissue: Tissue, columns: Ints) -> bool:
    """A quick test, which allows for these genes' being the best of all."""
    members = sorted(slice_members(tissue, tissue.occupied), key=len, reverse=True)
    threshold = np.log(_FALSE_ALARM / (len(tissue.genes) * len(members)))
    for rows in members:
        some = rows[:: -(-len(rows) // _TESTED_SPOTS)]
        evidence = score_test(
            tissue.counts.select(some, columns),
            tissue.summary.gene_spots[columns],
            tissue.positions[some],
            kind=tissue.kind,
            depth="total" if has_total(tissue) else None,
        )
        if (evidence.log_p < threshold).any():
            return True
    return False


def slices_differ(tissue: Tissue, ranked: Ints) -> bool:
    """Whether one of the first genes differs between slices, by an analysis of variance."""
    rows, n_slices = tissue.occupied, len(tissue.slice_names)
    if n_slices == 1 or len(rows) <= n_slices:
        return False
    rows = rows[:: -(-len(rows) // _TESTED_SPOTS)]
    values = tissue.counts.select(rows, ranked[:_TESTED_GENES]).load().toarray()
    if tissue.kind in ("counts", "intensities"):
        values *= depth_factors(tissue.summary.spot_totals[rows])[:, None]
    values -= values.mean(axis=0)
    sizes, sums = sum_by_label(values, tissue.slices[rows], n_slices)
    between = (np.square(sums) / np.maximum(sizes, 1)[:, None]).sum(axis=0)
    statistics = between / np.maximum(values.var(axis=0), 1e-30)
    return bool(chdtrc(n_slices - 1, statistics.max()) < _FALSE_ALARM / len(tissue.genes))
