"""Spots with too few counts for the filter, which take their embedding from those around them."""

import numpy as np
from scipy.spatial import KDTree

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.domains.sece.graph import weighted_means
from zonate.runtime.parallel import thread_count
from zonate.spatial.neighbors import slice_rows


def deep_enough(totals: Float64, slices: Ints, min_counts: int) -> Bools:
    """The spots that pass the filter, and all those of a slice in which none does."""
    passes = totals >= min_counts
    return passes | (np.bincount(slices, passes) == 0)[slices]


def interpolate(values: Float32, known: Bools, positions: Float64, slices: Ints, k: int) -> Float32:
    """A row for every spot, from a row for each `known` one.

    The others get the mean of the `k` nearest in their slice, weighted by inverse squared distance.
    """
    result = np.empty((len(known), values.shape[1]), np.float32)
    result[known] = values
    for rows in slice_rows(slices):
        sources, wanted = rows[known[rows]], rows[~known[rows]]
        if len(wanted):
            ranks = range(1, min(k, len(sources)) + 1)
            tree = KDTree(positions[sources])
            gaps, nearest = tree.query(positions[wanted], ranks, workers=thread_count())
            gaps = np.maximum(gaps, np.finfo(float).tiny)
            weights = np.square(gaps[:, :1] / gaps)
            weights = np.ascontiguousarray(weights.T / weights.sum(axis=1), np.float32)
            result[wanted] = weighted_means(result, weights, sources[nearest].astype(np.int32))
    return result
