"""Summed counts as log counts per million with precision weights: TMM, then voom.

See Robinson and Oshlack (2010), and Law and others (2014). Arrays are genes x samples.
"""

import numpy as np

from zonate.arrays import Bools, Float64
from zonate.comparison.design import Model
from zonate.comparison.moderated_t import least_squares
from zonate.comparison.trend import lowess

# Below edgeR's 10, since a domain's sums are far shallower than bulk samples.
_LEAST_COUNT = 3
_LEAST_TOTAL = 15
# Where less is expected, the half count that is added before the logarithm looks like a rise.
_LEAST_EXPECTED = 2
_SELDOM_ZERO = 10
_FEWEST_GENES = 50


def well_expressed(counts: Float64, n_samples: int) -> Bools:
    """Genes with enough counts, at the median depth, in `n_samples` samples of any groups."""
    depths = counts.sum(axis=0)
    reached = counts * np.median(depths) >= _LEAST_COUNT * depths
    return (reached.sum(axis=1) >= n_samples) & (counts.sum(axis=1) >= _LEAST_TOTAL)


def comparable(counts: Float64, sizes: Float64, first: Bools, second: Bools) -> Bools:
    """Genes that would have counts in the shallower of two groups if nothing had changed."""
    both = first | second
    depth = np.exp(min(np.log(sizes[first]).mean(), np.log(sizes[second]).mean()))
    return counts[:, both].sum(axis=1) / sizes[both].sum() * depth >= _LEAST_EXPECTED


def tmm_sizes(counts: Float64) -> Float64:
    """Library sizes, scaled so that a few genes that change much do not shift all the others."""
    from scipy.stats import rankdata

    depths = np.maximum(counts.sum(axis=0), 1)
    shares = counts / depths
    quartiles = np.quantile(shares, 0.75, axis=0)
    typical = np.abs(quartiles - quartiles.mean()).argmin()
    usual = shares.mean(axis=1)
    top = np.sort(usual)[-_FEWEST_GENES:][0]
    log_factors = np.zeros(len(depths))
    for sample in range(len(depths)):
        pair, sizes = counts[:, [sample, typical]], depths[[sample, typical]]
        # Leaving out zeros biases the ratios of faint genes in a shallow sample, so skip them all.
        pair = pair[(usual >= min(_SELDOM_ZERO / sizes.min(), top)) & (pair > 0).all(axis=1)]
        own, other = (pair / sizes).T
        ratios, kept = np.log2(own / other), np.ones(len(pair), bool)
        for values, trim in ((ratios, 0.3), (np.log2(own) + np.log2(other), 0.05)):
            ranks, cut = rankdata(values), np.floor(len(pair) * trim)
            kept &= (ranks >= cut + 1) & (ranks <= len(pair) - cut)
        if kept.any():
            variances = (1 / pair[kept] - 1 / sizes).sum(axis=1)
            log_factors[sample] = np.average(ratios[kept], weights=1 / (variances + 1e-15))
    return depths * np.exp2(log_factors - log_factors.mean())


def centred_sizes(counts: Float64, sizes: Float64, model: Model) -> Float64:
    """Sizes at which the median fold change of the better expressed genes is 1 in each group.

    TMM sets each sample against one other, through all the noise between donors. Changes that go
    one way leave it a small bias, which a precise test would find in every gene.
    """
    counts, own = counts[:, model.samples], sizes[model.samples]
    usual = (counts / own).mean(axis=1)
    strong = (usual >= np.median(usual)) & (usual * own.min() >= _LEAST_EXPECTED)
    if strong.sum() < _FEWEST_GENES:
        return sizes
    groups = slice(-len(model.groups), None)
    effects = least_squares(log_cpm(counts[strong], own), model.matrix)[0][:, groups]
    sizes = sizes.copy()
    sizes[model.samples] *= np.exp2(model.matrix[:, groups] @ np.median(effects, axis=0))
    return sizes


def log_cpm(counts: Float64, sizes: Float64) -> Float64:
    return np.log2((counts + 0.5) / (sizes + 1) * 1e6)


def voom_weights(values: Float64, sizes: Float64, matrix: Float64) -> Float64:
    """The precision of each log count, from the trend of the genes' spread with their counts."""
    coefficients, _, variances = least_squares(values, matrix)
    offsets = np.log2((sizes + 1) / 1e6)
    trend = lowess(values.mean(axis=1) + offsets.mean(), variances**0.25)
    return np.maximum(np.interp(coefficients @ matrix.T + offsets, *trend), 1e-3) ** -4
