"""Technical faults of known place, planted in real tissues."""

import numpy as np
from scipy import sparse

SHAPES = ("field", "stripe", "patch")
FAULTS = ("depth", "lost genes", "gene factors")


def fields_of_view(points, rng):
    """A grid of 4 to 7 fields along the longer side."""
    cells = ((points - points.min(axis=0)) / np.ptp(points, axis=0).max() * 0.999).T
    x, y = (cells * rng.integers(4, 8)).astype(int)
    return 10 * x + y


def place(shape, points, fields, rng):
    """The spots of a field, a stripe of 4-15% of them, or an elliptical patch of 3-15%."""
    if shape == "field":
        sizes = np.bincount(fields)
        return fields == rng.choice(np.flatnonzero(sizes > 0.6 * np.median(sizes[fields])))
    if shape == "stripe":
        along = points[:, rng.integers(2)]
        start, width = rng.uniform(0.1, 0.75), rng.uniform(0.04, 0.15)
        return (along >= np.quantile(along, start)) & (along <= np.quantile(along, start + width))
    angle = rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    gaps = (points - points[rng.integers(len(points))]) @ turn * [1, rng.uniform(1, 3)]
    distance = np.linalg.norm(gaps, axis=1)
    return distance <= np.quantile(distance, rng.uniform(0.03, 0.15))


def thin(adata, spots, kept, rng):
    """Keep each molecule of these spots by chance: `kept` is one chance, or one for each gene."""
    counts = sparse.csr_matrix(adata.X, copy=True)
    hit = np.repeat(np.asarray(spots), np.diff(counts.indptr))
    chances = np.broadcast_to(kept, adata.n_vars)[counts.indices[hit]]
    counts.data[hit] = rng.binomial(counts.data[hit].astype(int), chances)
    adata.X = counts


def chances(fault, n_genes, rng):
    if fault == "depth":
        return rng.uniform(0.15, 0.4)
    if fault == "lost genes":
        return np.where(rng.random(n_genes) < rng.uniform(0.15, 0.4), rng.uniform(0, 0.1), 1)
    return np.minimum(rng.lognormal(-0.5, 0.8, n_genes), 1)
