"""The false discovery rate."""

from zonate.arrays import Float64

FDR = 0.05  # below this q-value, a result is shown as significant


def benjamini_hochberg(pvalues: Float64) -> Float64:
    """The q-values of each column."""
    from scipy.stats import false_discovery_control  # slow to import

    return false_discovery_control(pvalues, axis=0).reshape(pvalues.shape)
