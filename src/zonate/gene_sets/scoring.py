"""How well each list of genes fits each domain.

A domain's genes are ranked by how clearly and how specifically they are raised there. A list's
evidence is the sum of -log(rank / genes), which for a random list is at most Gamma distributed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from zonate.arrays import Bools, Float64, Floats, Ints
from zonate.fdr import FDR, benjamini_hochberg
from zonate.markers.selection import clearly_raised

_LEAST_Z = 3
# A gene counts for a domain that comes this near to the highest one, so twins share a name.
_LEAST_CLOSENESS = 0.5
_LEAST_SUPPORT = 1 / 3
# A small panel has too few genes for a short list to beat chance, so a list also fits if it is
# mostly the domain's very best markers.
_BEST_MARKERS = 10
_MOSTLY = 0.75


@dataclass(frozen=True)
class Fits:
    """Lists x domains, but for `ranks`."""

    score: Float64  # 1 if the list is the domain's best genes, and 0 if none of it is raised
    qval: Float64
    accepted: Bools
    ranks: Float64  # genes x domains: 1 is best, and infinity is not raised


def fit_lists(
    markers: Mapping[str, Floats], members: Sequence[Ints], listed: Ints, sizes: Ints
) -> Fits:
    """`members` are each list's genes in the data, of `listed` in all. `sizes` are the domains'."""
    ranks = _ranks(markers, sizes)
    n_genes, n = len(ranks), np.array([len(genes) for genes in members])[:, None]
    entries = np.ones(n.sum()), np.concatenate(members), np.r_[0, n.cumsum()]
    lists = sparse.csr_matrix(entries, (len(members), n_genes))
    evidence = lists @ np.log(n_genes / np.minimum(ranks, n_genes))
    attainable = n * np.log(n_genes) - special.gammaln(n + 1)
    pval = special.gammaincc(n, evidence)
    qval = benjamini_hochberg(pval.ravel()).reshape(pval.shape)

    n_raised = lists @ np.float64(np.isfinite(ranks))
    # One gene does not speak for a longer list, of which it may be all that the data holds.
    supported = (n_raised >= _LEAST_SUPPORT * n) & (n_raised >= 1 + (listed[:, None] > 3))
    best = (markers["marker_rank"] > 0) & (markers["marker_rank"] <= _BEST_MARKERS)
    outstanding = lists @ np.float64(best | (ranks <= _BEST_MARKERS)) >= _MOSTLY * n
    accepted = supported & ((qval < FDR) | outstanding)
    return Fits(evidence / np.maximum(attainable, 1e-9), qval, accepted, ranks)


def _ranks(markers: Mapping[str, Floats], sizes: Ints) -> Float64:
    rise = np.maximum(markers["mean_in"] - markers["mean_out"], 1e-12)
    closeness = rise / (rise + np.maximum(-markers["margin"], 0))
    raised = clearly_raised(markers, sizes) & (markers["score"] >= _LEAST_Z)
    raised &= closeness >= _LEAST_CLOSENESS
    order = np.argsort(-np.where(raised, markers["score"] * closeness, 0), axis=0, kind="stable")
    return np.where(raised, np.argsort(order, axis=0) + 1, np.inf)
