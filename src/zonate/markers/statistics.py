"""Every column of the marker table, free of the differences between slices."""

import numpy as np
from scipy import special

from zonate.arrays import Bools, Float64, Floats, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.fdr import FDR, benjamini_hochberg
from zonate.groups import crosstab
from zonate.markers.group_sums import group_sums
from zonate.markers.selection import margins, marker_ranks
from zonate.markers.wilcoxon import wilcoxon

# A domain is compared within slices if they hold this share of its comparison, or this many
# spots' worth of it. Below both, it fills its slices, and its few neighbours there are strays.
_LEAST_OVERLAP = 0.1
_ENOUGH_OVERLAP = 50


def marker_statistics(
    counts: Counts,
    summary: Summary,
    labels: Ints,
    slices: Ints,
    in_reference: Bools,
    tie_correct: bool = True,
) -> dict[str, Floats | Ints]:
    """Genes x domains columns: each domain against the reference domains other than itself.

    A domain that fills its slices is ranked on the pooled spots, and gets no p-values. Its
    markers are the genes that are significant with each slice as one observation.
    """
    spots = crosstab(slices, labels, (int(slices.max()) + 1, len(in_reference)))
    sizes = spots.sum(axis=0)
    apart = _fills_its_slices(spots, in_reference)
    strata = slices * (~apart & (sizes > 0)).any()
    columns = wilcoxon(counts, summary, labels, strata, in_reference, tie_correct)
    levels = columns.pop("level")
    if apart.any() and strata.any():
        pooled = wilcoxon(counts, summary, labels, 0 * slices, in_reference, tie_correct)
        columns = {name: np.where(apart, pooled[name], own) for name, own in columns.items()}
    auc, pval = columns.pop("auc"), columns["pval"]
    if apart.any():
        pval[:, apart] = _between_slices(counts, summary, labels, slices, spots, in_reference)[
            :, apart
        ]
    qval = benjamini_hochberg(pval)
    significant = qval < FDR
    pval[:, apart] = qval[:, apart] = np.nan
    columns |= {"qval": qval, "auc": auc, "margin": margins(levels, in_reference, sizes)}
    return {**columns, "marker_rank": marker_ranks(columns, significant, sizes)}


def _fills_its_slices(spots: Ints, in_reference: Bools) -> Bools:
    def overlap(n: Ints) -> Float64:
        m = (n @ in_reference)[:, None] - n * in_reference
        return (n * m / np.maximum(n + m, 1)).sum(axis=0)

    pooled = overlap(spots.sum(axis=0, keepdims=True))
    return overlap(spots) < np.minimum(_LEAST_OVERLAP * pooled, _ENOUGH_OVERLAP)


def _between_slices(
    counts: Counts,
    summary: Summary,
    labels: Ints,
    slices: Ints,
    spots: Ints,
    in_reference: Bools,
) -> Float64:
    """Student's p-values on slice means, genes x domains.

    A slice stands for its largest domain. The variance is that among slices of one domain.
    """
    n_slices, n_domains = spots.shape
    largest, n = spots.argmax(axis=1), spots.max(axis=1)
    groups = np.where(labels == largest[slices], slices, -1)
    sums = group_sums(counts, summary, groups, n_slices, normalise=True)
    means, members = sums[n > 0] / n[n > 0, None], np.eye(n_domains)[largest[n > 0]]
    k = members.sum(axis=0)
    centres = members.T @ means / np.maximum(k, 1)[:, None]
    df = len(means) - (k > 0).sum()
    other_k = k @ in_reference - k * in_reference
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.square(means - members @ centres).sum(axis=0)[:, None] / df
        totals = centres.T * k * in_reference
        rise = centres.T - (totals.sum(axis=1, keepdims=True) - totals) / other_k
        t = rise / np.sqrt(variance * (1 / k + 1 / other_k))
    return np.nan_to_num(2 * special.stdtr(df, -np.abs(t)), nan=1.0)
