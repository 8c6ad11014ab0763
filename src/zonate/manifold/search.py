"""Nearest points in tens of dimensions, where trees do not help but matrix products are fast."""

import numpy as np

from zonate.arrays import Float32, Ints
from zonate.runtime.parallel import library_threads, thread_count
from zonate.runtime.progress import track
from zonate.spatial.neighbors import slice_rows

_BLOCK_ROWS = 2**18
_LANDMARKS = 400
_CANDIDATES = 1500


def nearest(points: Float32, queries: Float32, k: int) -> Ints:
    """The numbers of each query's `k` nearest points, nearest first."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(k, len(points)), algorithm="brute").fit(points)
    with library_threads(thread_count()):
        return search.kneighbors(queries, return_distance=False).astype(np.int32)


def nearly_nearest(points: Float32, embedding: Float32, rows: Ints, k: int) -> Ints:
    """As `nearest`, for these rows, but looking only around the landmark closest to each."""
    landmarks = points[:: max(len(points) // _LANDMARKS, 1)]
    candidates = nearest(points, landmarks, _CANDIDATES)
    blocks = np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)
    groups = slice_rows(np.concatenate([nearest(landmarks, embedding[b], 1)[:, 0] for b in blocks]))
    found = np.empty((len(rows), min(k, len(points))), np.int32)
    pairs = zip(groups, candidates, strict=False)
    for members, own in track(pairs, "Placing the other spots", len(groups)):
        if len(members):
            found[members] = own[nearest(points[own], embedding[rows[members]], k)]
    return found
