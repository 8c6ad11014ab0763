"""Each domain's genes, by the Wilcoxon rank-sum test on log-normalised values.

Spots meet only spots of their own slice, and the slices are added up by van Elteren's rule:
z = Σ w (U - n m / 2) / sqrt(Σ w² var U), with w = 1 / (n + m + 1) in each slice.
"""

from collections import defaultdict

import numpy as np
from scipy import special

from zonate.arrays import Bools, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.markers.ranks import RankSums, rank_sums

Statistics = dict[str, Float64]

# The weight of the plain means, which set the level of domains that share no slice.
_POOLED_WEIGHT = 0.01


def wilcoxon(
    counts: Counts,
    summary: Summary,
    labels: Ints,
    slices: Ints,
    in_reference: Bools,
    tie_correct: bool = True,
) -> Statistics:
    """Genes x domains statistics: each domain against the reference domains other than itself.

    `level` is the domain's mean in a model that also gives each slice a mean.
    """
    sums: Statistics = defaultdict(lambda: np.zeros(()))
    for tallies in rank_sums(counts, summary, labels, slices, in_reference):
        for name, terms in _slice_sums(tallies, in_reference, tie_correct).items():
            sums[name] = sums[name] + terms
    n, totals, positive = sums["n"], sums["totals"], sums["positive"]
    m = _others(n, in_reference)
    system = sums["contacts"] + np.diag(np.maximum(n[0], 1) * _POOLED_WEIGHT)
    with np.errstate(divide="ignore", invalid="ignore"):
        score = np.where(sums["variance"] > 0, sums["excess"] / np.sqrt(sums["variance"]), 0.0)
        typical = totals.sum(axis=1, keepdims=True) / positive.sum(axis=1, keepdims=True).clip(1)
        fold = _log2_fold(sums["in"], sums["out"], sums["weight"], typical / 2 / np.minimum(n, m))
        return {
            "score": score,
            # Centred values have no ratio.
            "log2_fold_change": fold * np.nan if summary.kind == "scaled" else fold,
            "share_in": positive / n,
            "share_out": _others(positive, in_reference) / m,
            "mean_in": totals / n,
            "mean_out": _others(totals, in_reference) / m,
            "pval": 2 * special.ndtr(-np.abs(score)),
            "auc": 0.5 + sums["excess"] / sums["weight"],
            "level": np.linalg.solve(system, (sums["residuals"] + _POOLED_WEIGHT * totals).T).T,
        }


def _slice_sums(sums: RankSums, in_reference: Bools, tie_correct: bool) -> Statistics:
    """All that adds up over slices."""

    def pooled(tally: Float64) -> Float64:
        return (tally @ in_reference)[..., None]

    n, m = sums.n_spots, _others(sums.n_spots, in_reference)
    zeros = n - sums.positive - sums.negative
    wins = sums.wins + sums.positive * pooled(zeros)
    wins += zeros * (pooled(sums.negative) + pooled(zeros) / 2)
    # A domain inside the reference has also met itself, and won half of those pairs.
    wins -= in_reference * n**2 / 2
    tied_zeros = zeros + _others(zeros, in_reference)
    ties = (sums.ties + tied_zeros * (tied_zeros**2 - 1)) * tie_correct
    untied = n + m + 1 - ties / np.maximum((n + m) * (n + m - 1), 1)
    # With all values equal, rounding leaves a variance near 0 and of either sign.
    untied[untied < 1e-6] = 0
    w = 1 / (n + m + 1)
    shares = n / np.maximum(n.sum(axis=-1, keepdims=True), 1)
    terms = {
        "n": n,
        "totals": sums.totals,
        "positive": sums.positive,
        "excess": w * (wins - n * m / 2),
        "variance": w**2 * n * m / 12 * untied,
        "weight": w * n * m,
        "in": w * m * sums.totals,
        "out": w * n * _others(sums.totals, in_reference),
        "residuals": sums.totals - shares * sums.totals.sum(axis=-1, keepdims=True),
    }
    contacts = np.diag(n.sum(axis=(0, 1))) - n[:, 0].T @ shares[:, 0]
    return {name: term.sum(axis=0) for name, term in terms.items()} | {"contacts": contacts}


def _others(tally: Float64, in_reference: Bools) -> Float64:
    return (tally @ in_reference)[..., None] - tally * in_reference


def _log2_fold(inside: Float64, outside: Float64, weight: Float64, floor: Float64) -> Float64:
    """scanpy's ratio, with each mean at least `floor`: what half a spot would have shown."""
    floor = np.maximum(floor, 1e-9)
    high, low = (np.expm1(np.maximum(total / weight, floor)) for total in (inside, outside))
    return np.log2(high / low)
