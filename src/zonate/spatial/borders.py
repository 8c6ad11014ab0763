"""Where domains touch, and how far each spot is from its domain's border."""

import numpy as np
from scipy.spatial import KDTree

from zonate.arrays import Floats, Ints
from zonate.runtime.parallel import thread_count
from zonate.spatial.neighbors import nearest_neighbors, slice_rows

_NEIGHBORS_PER_AXIS = 5
# A pair this many times farther apart than either spot's own neighbours lies across a gap.
_GAP = 2.0
_BLOCK_PAIRS = 2**16


def find_borders(
    positions: Floats, slices: Ints, labels: Ints, n_domains: int
) -> tuple[Ints, Floats]:
    """The symmetric domains x domains count of touching pairs, and each spot's distance.

    The border runs through the midpoints of those pairs. The distance is NaN for a spot with no
    label, and where a domain touches no other in that slice.
    """
    contacts = np.zeros((n_domains, n_domains), np.int64)
    distance = np.full(len(labels), np.nan, np.float32)
    for rows in slice_rows(slices):
        rows = rows[labels[rows] >= 0]
        if len(rows) < 2:
            continue
        points, own = positions[rows], labels[rows]
        pairs = _touching_pairs(points, own)
        sides, midpoints = own[pairs], points[pairs].mean(axis=1)
        np.add.at(contacts, tuple(sides.T), 1)
        for domain, members in enumerate(slice_rows(own)):
            if len(border := midpoints[(sides == domain).any(axis=1)]):
                found = KDTree(border).query(points[members], workers=thread_count())
                distance[rows[members]] = found[0]
    return contacts + contacts.T, distance


def _touching_pairs(points: Floats, labels: Ints) -> Ints:
    """Near pairs from different domains with no spot between them (Gabriel's rule), once each."""
    near = nearest_neighbors(points, _NEIGHBORS_PER_AXIS * points.shape[1])
    reach = near.distance[:, 3]
    first, slot = np.nonzero(labels[near.index] != labels[:, None])
    second = near.index[first, slot]
    touching = near.distance[first, slot] <= _GAP * np.minimum(reach[first], reach[second])
    for start in range(0, len(first), _BLOCK_PAIRS):
        span = slice(start, start + _BLOCK_PAIRS)
        others = points[near.index[first[span]]]
        to_first, to_second = (
            others - points[first[span], None],
            others - points[second[span], None],
        )
        lengths = np.linalg.norm(to_first, axis=2) * np.linalg.norm(to_second, axis=2)
        # A spot is between the two if it sees them at about a right angle or wider.
        touching[span] &= ~((to_first * to_second).sum(axis=2) < 0.05 * lengths).any(axis=1)
    low, high = np.sort([first[touching], second[touching]], axis=0)
    return np.column_stack(np.divmod(np.unique(low * len(points) + high), len(points)))
