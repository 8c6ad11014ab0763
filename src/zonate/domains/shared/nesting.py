"""Make each level of domains a subdivision of the one before."""

import numpy as np

from zonate.arrays import Bools, Ints
from zonate.groups import crosstab


def choose_parents(fine: Ints, k: int, coarse: Ints, n_coarse: int) -> Ints:
    """For each fine domain, the coarse one that holds most of it. Every coarse one gets a child."""
    overlaps = crosstab(fine, coarse, (k, n_coarse))
    parents = overlaps.argmax(axis=1)
    for childless in np.setdiff1d(np.arange(n_coarse), parents):
        has_sibling = np.bincount(parents)[parents] > 1
        loss = overlaps[np.arange(k), parents] - overlaps[:, childless]
        parents[np.where(has_sibling, loss, np.inf).argmin()] = childless
    return parents


def barred_domains(parents: Ints | None, coarse: Ints | None) -> Bools | None:
    """Spots x domains: True outside each spot's coarse domain. None if there is no such level."""
    return None if parents is None or coarse is None else parents != coarse[:, None]
