"""Which genes name a domain, and in what order."""

from collections.abc import Mapping

import numpy as np

from zonate.arrays import Bools, Float64, Floats, Ints

# The test's normal approximation flatters a gene that is seen in two or three spots.
_FEWEST_SPOTS = 5
_LEAST_SHARE = 0.1
# In shallow data no gene is widely seen, so this share of the commonest gene's spots will do.
_OF_COMMONEST = 0.25
_LEAST_LOG2_FOLD = 0.5
# Values that are seldom zero can part two domains well at a small fold change.
_CLEAR_AUC = 0.65


def margins(levels: Float64, in_reference: Bools, sizes: Ints) -> Float64:
    """How far each domain's level lies above the highest other in the reference. Genes x domains.

    A domain of a few spots is highest in many genes by chance, so it is the last choice of rival.
    """
    result = np.zeros_like(levels)
    by_domain = np.ascontiguousarray(levels.T)
    for domain in np.flatnonzero(sizes):
        others = in_reference & (sizes > 0) & (np.arange(len(sizes)) != domain)
        if others.any():
            rivals = others & (sizes >= min(_FEWEST_SPOTS, sizes[others].max()))
            result[:, domain] = by_domain[domain] - by_domain[rivals].max(axis=0)
    return result


def clearly_raised(columns: Mapping[str, Floats], sizes: Ints) -> Bools:
    """Whether a gene is higher in the domain by enough to matter. Genes x domains."""
    share = columns["share_in"]
    seen = (np.round(share * sizes) >= _FEWEST_SPOTS) | (share >= 0.5)
    large = (columns["log2_fold_change"] >= _LEAST_LOG2_FOLD) | (columns["auc"] >= _CLEAR_AUC)
    return seen & large & (columns["score"] > 0)


def marker_ranks(columns: Mapping[str, Floats], significant: Bools, sizes: Ints) -> Ints:
    """1 for each domain's best marker, and 0 for a gene that is none. Genes x domains."""
    share, score, margin = columns["share_in"], columns["score"], columns["margin"]
    common = share >= np.minimum(_LEAST_SHARE, _OF_COMMONEST * share.max(axis=0, initial=0))
    chosen = significant & common & clearly_raised(columns, sizes) & (margin > 0)
    ranks = np.zeros(chosen.shape, np.int32)
    for domain in range(chosen.shape[1]):
        at = np.flatnonzero(chosen[:, domain]), domain
        # The part of the domain's rise that no other domain shares.
        rise = np.maximum(columns["mean_in"][at] - columns["mean_out"][at], margin[at])
        order = np.argsort(-score[at] * np.sqrt(margin[at] / rise), kind="stable")
        ranks[at[0][order], domain] = np.arange(1, len(order) + 1)
    return ranks
