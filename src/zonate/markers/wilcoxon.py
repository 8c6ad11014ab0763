"""Each domain's genes, by the Wilcoxon rank-sum test on log-normalised values."""

import numpy as np
from scipy.special import log_ndtr

from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.genes.evidence import q_values
from zonate.markers.ranks import rank_sums

# As in scanpy: keeps the fold change finite for a gene that one side lacks.
_TINY = 1e-9


def marker_statistics(
    counts: Counts,
    summary: Summary,
    labels: np.ndarray,
    in_reference: np.ndarray,
    tie_correct: bool = True,
) -> dict[str, np.ndarray]:
    """Genes x domains statistics: each domain against the reference domains other than itself."""
    sums = rank_sums(counts, summary, labels, in_reference)
    n = np.bincount(labels[labels >= 0], minlength=len(in_reference)).astype(np.float64)

    def pooled(tally: np.ndarray) -> np.ndarray:
        return tally[..., in_reference].sum(axis=-1, keepdims=True)

    def others(tally: np.ndarray) -> np.ndarray:
        return pooled(tally) - tally * in_reference

    m = others(n)
    zeros = n - sums.positive - sums.negative
    wins = sums.wins + sums.positive * pooled(zeros)
    wins += zeros * (pooled(sums.negative) + pooled(zeros) / 2)
    # A domain inside the reference has also met itself, and won half of those pairs.
    wins -= in_reference * n**2 / 2
    tied_zeros = zeros + others(zeros)
    ties = (sums.ties + tied_zeros * (tied_zeros**2 - 1)) * tie_correct

    with np.errstate(divide="ignore", invalid="ignore"):
        variance = n * m / 12 * (n + m + 1 - ties / ((n + m) * (n + m - 1)))
        # With all values equal, rounding leaves a variance near 0 and of either sign.
        score = np.where(variance > 1e-6, (wins - n * m / 2) / np.sqrt(variance), 0.0)
        mean, mean_reference = sums.totals / n, others(sums.totals) / m
        fold = (np.expm1(mean) + _TINY) / (np.expm1(np.maximum(mean_reference, 0)) + _TINY)
        log_p = np.log(2) + log_ndtr(-np.abs(score))
        return {
            "score": score,
            # Centred values have no ratio.
            "log2_fold_change": np.log2(fold * np.nan if summary.kind == "scaled" else fold),
            "share_in": sums.positive / n,
            "share_out": others(sums.positive) / m,
            "mean_in": mean,
            "mean_out": mean_reference,
            "pval": np.exp(log_p),
            "qval": np.apply_along_axis(q_values, 0, log_p),
        }
