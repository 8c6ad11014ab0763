"""What a gene's mean would be if only depth and covariates moved it, and position did not.

The mean of spot i is (depths[i] @ mix) x (design[i] @ levels), with `mix` never negative. A gene
may so be constant, follow a depth, or lie in between, but it may not magnify a depth: otherwise
a total that itself shows a pattern would explain away the genes that put the pattern there.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Float64, Ints
from zonate.groups import membership

_ROUNDS_WITH_COVARIATES = 4
_RIDGE = 1e-9


@dataclass(frozen=True)
class Baseline:
    depths: Float32  # spots x 3, each with mean 1
    design: sparse.csr_matrix  # spots x covariate columns
    collector: sparse.csc_matrix  # turns spots into the sums that the fit needs
    terms: sparse.csc_matrix  # (3 x columns) x nodes, weighted
    term_products: Float64  # 3 x columns x 3 x columns
    design_products: Float64  # 3 x columns x columns

    def fit(self, sums: Float64) -> tuple[Float32, Float32]:
        """`mix` (3 x genes) and `levels` (columns x genes), given `collector @ values`."""
        n_columns = self.design.shape[1]
        by_column = sums[:n_columns].T[:, :, None]
        by_term = (self.terms @ sums[n_columns:]).reshape(3, n_columns, -1)

        def fit_levels(mix: Float64) -> Float64:
            if self.design.nnz == len(self.depths):  # one category for each spot
                sizes = mix @ np.einsum("kcc->kc", self.design_products)
                return by_column[:, :, 0] / np.maximum(sizes, 1e-30)
            return _solve(np.tensordot(mix, self.design_products, 1), by_column)[:, :, 0]

        levels = fit_levels(np.tile([0.2, 0.4, 0.4], (sums.shape[1], 1)))
        for _ in range(_ROUNDS_WITH_COVARIATES if n_columns > 1 else 1):
            gram = np.einsum(
                "gkcl,gc->gkl", np.tensordot(levels, self.term_products, (1, 3)), levels
            )
            mix = _non_negative_mix(gram, np.einsum("kcg,gc->gk", by_term, levels))
            levels = fit_levels(mix)
        return np.ascontiguousarray(mix.T, np.float32), np.ascontiguousarray(levels.T, np.float32)


def prepare_baseline(depths: Float64, design: sparse.csr_matrix, node: Ints | None) -> Baseline:
    """The mix is fitted to sums within `node`, or to single spots if that is None.

    A total is a noisy measure of depth. Spot by spot, that noise would shrink the fitted
    dependence and leave some of the depth's pattern in every gene. Within nodes it averages out.
    """
    n, n_columns = design.shape
    weights, columns = design.data.reshape(n, 1, -1), design.indices.reshape(n, 1, -1)
    by_depth = (depths[:, :, None] * weights).ravel(), (columns + n_columns * np.c_[:3]).ravel()
    scaled = sparse.csr_matrix((*by_depth, 3 * design.indptr), (n, 3 * n_columns))
    terms, sizes = scaled, depths.sum(axis=1)
    if node is not None:
        pooling = membership(node, node.max() + 1)
        terms, sizes = (pooling @ scaled).tocsr(), pooling @ sizes
    weighted = terms.T.copy()
    weighted.data /= np.repeat(sizes, np.diff(terms.indptr))
    products = (weighted @ terms).toarray().reshape(3, n_columns, 3, n_columns)
    if node is None:
        pooling, weighted = weighted, sparse.identity(3 * n_columns, format="csc")
    return Baseline(
        np.ascontiguousarray(depths, np.float32),
        design.astype(np.float32),
        sparse.vstack([design.T, pooling], format="csc"),
        weighted,
        products,
        (scaled.T @ design).toarray().reshape(3, n_columns, n_columns),
    )


def _solve(gram: Float64, target: Float64) -> Float64:
    """Solve a stack of normal equations, whose columns may be redundant."""
    ridge = _RIDGE * np.einsum("gii->gi", gram) + 1e-30
    return np.linalg.solve(gram + ridge[:, :, None] * np.eye(gram.shape[1]), target)


def _non_negative_mix(gram: Float64, target: Float64) -> Float64:
    """Non-negative least squares for each gene, by trying every set of the three depths."""
    best, best_gain = np.tile([1.0, 0, 0], (len(gram), 1)), np.zeros(len(gram))
    for used in (list(used) for size in (1, 2, 3) for used in combinations(range(3), size)):
        mix = np.zeros_like(best)
        mix[:, used] = _solve(gram[:, used][:, :, used], target[:, used, None])[:, :, 0]
        gain = (mix * target).sum(axis=1)
        better = (mix >= 0).all(axis=1) & (gain > best_gain * (1 + 10 * _RIDGE))
        best[better], best_gain[better] = mix[better], gain[better]
    return best / best.sum(axis=1, keepdims=True)
