"""A slice as a few thousand tiles, so that looking for faults costs little at any size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from zonate.arrays import Float32, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.groups import membership

_FEWEST_TILES, _MOST_TILES, _SPOTS_PER_TILE = 1500, 6000, 50
_SIZING_SPOTS = 30_000
NEIGHBORS = 20


@dataclass(frozen=True)
class Tiles:
    centres: Float64
    sizes: Ints  # spots in each
    totals: Float64  # molecules in each
    counts: Float32  # tiles x the most abundant genes, from a sample of the spots
    near: Ints  # each tile's nearest others; one that is across a gap is replaced by the tile
    step: float  # the usual distance between tiles

    @cached_property
    def log_depth(self) -> Float64:
        return np.log((self.totals + 0.5) / self.sizes)

    @cached_property
    def smoothing(self) -> sparse.csr_matrix:
        return self.averaging(self.sizes, 6)

    @cached_property
    def wide_smoothing(self) -> sparse.csr_matrix:
        return self.averaging(self.sizes, NEIGHBORS)

    @cached_property
    def lines(self) -> list[Ints]:
        """Each tile's column and its row, counted from 0 over those that are occupied."""
        steps = np.floor((self.centres - self.centres.min(axis=0)) / self.step + 0.01).T
        return [np.unique(axis, return_inverse=True)[1] for axis in steps]

    def averaging(self, weights: Float64 | Ints, n_nearest: int) -> sparse.csr_matrix:
        """The matrix that takes the weighted mean over each tile and its nearest."""
        members = np.c_[np.arange(len(self.near)), self.near[:, :n_nearest]]
        shares = weights[members] + 1e-9
        shares /= shares.sum(axis=1, keepdims=True)
        starts = np.arange(len(members) + 1) * members.shape[1]
        return sparse.csr_matrix((shares.ravel(), members.ravel(), starts))


def assign_tiles(points: Float64, fields: Ints | None) -> Ints:
    """Each spot's tile, from 0. Tiles follow the axes, and never span two fields of view."""
    n = len(points)
    wanted = np.clip(n // _SPOTS_PER_TILE, _FEWEST_TILES, _MOST_TILES)
    points = points - points.min(axis=0)
    if n <= wanted or not points.any():
        return np.arange(n) % wanted
    sample = points[np.random.default_rng(0).choice(n, min(n, _SIZING_SPOTS), replace=False)]
    side = points.max() / np.sqrt(wanted)
    # Tissue seldom fills its bounding box, so correct the side by the number of tiles occupied.
    for _ in range(3):
        side *= np.sqrt(min(len(np.unique(_squares(sample, side))) / wanted, 1))
    keys = _squares(points, side)
    return np.unique(keys if fields is None else keys * (fields.max() + 1) + fields, False, True)[1]


def _squares(points: Float64, side: float) -> Ints:
    x, y = (points / side).astype(np.int64).T
    return x * (y.max() + 1) + y


def build_tiles(points: Float64, tile: Ints, totals: Float64, counts: Float32) -> Tiles:
    """There must be more than `NEIGHBORS` tiles."""
    sizes = np.bincount(tile)
    centres = np.column_stack([np.bincount(tile, axis) for axis in points.T]) / sizes[:, None]
    gaps, near = KDTree(centres).query(centres, NEIGHBORS + 1)
    usual = np.median(gaps, axis=0)
    near = np.where(gaps <= 1.5 * usual[-1], near, np.arange(len(sizes))[:, None])
    return Tiles(centres, sizes, group_sums(tile, totals), counts, near[:, 1:], usual[2] + 1e-30)


def group_sums(groups: Ints, values: Float64, n_groups: int = 0) -> Float64:
    return np.bincount(groups, values, n_groups).astype(np.float64, copy=False)


def pool_counts(counts: Counts, groupings: list[Ints], n_groups: list[int]) -> list[Float32]:
    """For each grouping of the spots, groups x genes sums. Spots of group -1 are left out."""
    pooled = [np.zeros((n + 1, counts.shape[1]), np.float32) for n in n_groups]
    for parts in counts.map(_pool_block, per_row=groupings, step="Checking quality"):
        for total, (groups, sums) in zip(pooled, parts, strict=True):
            total[groups] += sums
    return [total[:-1] for total in pooled]


def _pool_block(block: sparse.csr_matrix, *groupings: Ints) -> list[tuple[Ints, Float32]]:
    values, parts = block.toarray(), []
    for codes in groupings:
        groups, own = np.unique(codes, return_inverse=True)
        parts.append((groups, membership(own, len(groups)) @ values))
    return parts
