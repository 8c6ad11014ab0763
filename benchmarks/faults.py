"""Ordinary faults of real data, planted in clean tissue. Each returns a changed copy."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree


def rescaled(adata, factors, seed=0):
    """`factors(rows, genes)` multiplies each count, by thinning or adding molecules."""
    counts = sparse.coo_matrix(adata.X)
    whole, part = np.divmod(factors(counts.row, counts.col), 1)
    extra = np.random.default_rng(seed).binomial(counts.data.astype(int), part)
    values = (counts.data * whole + extra).astype("f4")
    adata = adata.copy()
    adata.X = sparse.csr_matrix((values, (counts.row, counts.col)), counts.shape)
    adata.X.eliminate_zeros()
    return adata


def spilled(adata, share=0.2, n_nearest=4):
    """Each molecule moves, with chance `share`, to one of its cell's nearest cells."""
    rng, counts = np.random.default_rng(0), sparse.coo_matrix(adata.X)
    nearest = KDTree(adata.obsm["spatial"]).query(adata.obsm["spatial"], n_nearest + 1)[1]
    shares = rng.multinomial(counts.data.astype(int), [1 - share] + [share / n_nearest] * n_nearest)
    places = nearest[counts.row].ravel(), counts.col.repeat(n_nearest + 1)
    adata = adata.copy()
    adata.X = sparse.csr_matrix((shares.ravel().astype("f4"), places), counts.shape)
    adata.X.eliminate_zeros()
    return adata


def left_half(adata):
    x = adata.obsm["spatial"][:, 0]
    return x < np.median(x)


def thinned(adata, where, share=1 / 3):
    kept = np.where(np.broadcast_to(where, adata.n_obs), share, 1)
    return rescaled(adata, lambda rows, genes: kept[rows])


def shuffled(adata):
    adata = adata.copy()
    adata.obsm["spatial"] = np.random.default_rng(0).permutation(adata.obsm["spatial"])
    return adata


def tiles(adata, n):
    """Each spot's square in an n x n grid over the tissue."""
    x, y = (pd.cut(axis, n, labels=False) for axis in adata.obsm["spatial"].T[:2])
    return x * n + y


def dim_fields(adata, share=0.3, seed=0):
    """A quarter of the genes read low in 3 of 16 fields of view, which `obs` names."""
    rng, fields = np.random.default_rng(seed), tiles(adata, 4)
    dim = np.isin(fields, rng.choice(np.unique(fields), 3, replace=False))
    low = rng.random(adata.n_vars) < 0.25
    adata = rescaled(adata, lambda rows, genes: np.where(dim[rows] & low[genes], share, 1))
    adata.obs["fov"] = pd.Categorical(fields)
    return adata


def with_batch_effect(adata, batches, spread=0.7):
    """In each batch, each gene's capture is multiplied by a log-normal factor."""
    codes = pd.factorize(batches)[0]
    factors = np.random.default_rng(1).lognormal(0, spread, (codes.max() + 1, adata.n_vars))
    return rescaled(adata, lambda rows, genes: factors[codes[rows], genes])


def as_cores(adata, n):
    """One slice as a tissue microarray: n x n pieces, each named as a slice."""
    adata = adata.copy()
    adata.obs["core"] = pd.Categorical(tiles(adata, n))
    return adata
