"""Nearest points in tens of dimensions, where trees do not help but matrix products are fast."""

import numpy as np

from zonate.numerics.jit import kernel
from zonate.runtime.parallel import map_threads
from zonate.runtime.progress import track
from zonate.spatial.neighbors import slice_rows

_BLOCK_PAIRS = 2**20
_BLOCK_ROWS = 2**18
_LANDMARKS = 400
_CANDIDATES = 1500


def nearest(points: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """The numbers of each query's `k` nearest points, nearest first. Both are float32."""
    parts = ((points, part, k) for part in np.array_split(queries, len(queries) // 2048 + 1))
    return np.vstack(list(map_threads(_search, parts)))


def nearly_nearest(
    points: np.ndarray, embedding: np.ndarray, rows: np.ndarray, k: int
) -> np.ndarray:
    """As `nearest`, for these rows, but looking only around the landmark closest to each."""
    landmarks = points[:: max(len(points) // _LANDMARKS, 1)]
    candidates = nearest(points, landmarks, _CANDIDATES)

    def search(block: np.ndarray) -> np.ndarray:
        queries = embedding[block]
        found = np.empty((len(block), min(k, len(points))), np.int32)
        groups = slice_rows(_search(landmarks, queries, 1)[:, 0])
        for members, own in zip(groups, candidates, strict=False):
            found[members] = own[_search(points[own], queries[members], k)]
        return found

    blocks = [(block,) for block in np.array_split(rows, len(rows) // _BLOCK_ROWS + 2)]
    found = track(map_threads(search, blocks), "Placing the other spots", len(blocks))
    return np.vstack(list(found))


def _search(points: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    # Far from the origin, float32 products would lose the differences.
    centre = points.mean(axis=0)
    points = points - centre
    # One product gives the squared distance, less the query's own square.
    right = np.vstack([-2 * points.T, np.square(points).sum(axis=1)])
    left = np.column_stack([queries - centre, np.ones(len(queries), np.float32)])
    index = np.zeros((len(queries), min(k, len(points))), np.int32)
    step = max(_BLOCK_PAIRS // len(points), 16)
    for start in range(0, len(queries), step):
        best = np.full((step, index.shape[1]), np.inf, np.float32)
        _smallest(left[start : start + step] @ right, best, index[start : start + step])
    return index


@kernel
def _smallest(values: np.ndarray, best: np.ndarray, index: np.ndarray) -> None:
    for row in range(len(values)):
        own, kept, columns = values[row], best[row], index[row]
        worst = kept[-1]
        for column in range(len(own)):
            value = own[column]
            if value < worst:
                slot = len(kept) - 1
                while slot > 0 and kept[slot - 1] > value:
                    kept[slot], columns[slot] = kept[slot - 1], columns[slot - 1]
                    slot -= 1
                kept[slot], columns[slot] = value, column
                worst = kept[-1]
