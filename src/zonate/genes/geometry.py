"""Frames and grids that do not depend on the unit, the origin or the order of the spots."""

import numpy as np

from zonate.arrays import Float64, Ints

# Rounding leaves up to this much relative thickness on a line or a plane.
_FLAT = 1e-6


def principal_frame(positions: Float64) -> Float64:
    """Centred positions along their principal axes, widest first, without the flat axes."""
    centred = positions - positions.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    points = centred @ axes[:, variances > _FLAT**2 * variances[-1]][:, ::-1]
    return points * np.where((points * points * points).sum(axis=0) < 0, -1, 1)


def grid_cells(points: Float64, size: float) -> tuple[Ints, Ints]:
    """Each point's occupied grid cell, numbered row by row, and one point from each cell."""
    bits = 62 // points.shape[1]
    half = 2 ** min(bits - 1, 50)
    keys = np.zeros(len(points), np.int64)
    for axis in points.T:
        step = np.clip(np.floor(axis / size), -half, half - 1).astype(np.int64)
        keys = (keys << bits) + step + half
    order = np.argsort(keys)
    first = np.r_[True, np.diff(keys[order]) != 0]
    cell = np.empty(len(points), np.int32)
    cell[order] = np.cumsum(first) - 1
    return cell, order[first]


def cell_means(points: Float64, cell: Ints, weights: Float64) -> Float64:
    sums = np.column_stack([np.bincount(cell, axis * weights) for axis in points.T])
    return sums / np.bincount(cell, weights)[:, None]


def spread_evenly(n: int, most: int) -> Ints:
    """At most `most` of the numbers below `n`, ascending and evenly spaced."""
    return np.arange(min(n, most)) * n // min(n, most)
