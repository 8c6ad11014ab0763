"""Tell from positions alone whether spots form one layer, or sections on top of each other.

Within a section, spots keep their distance: they are an array's, or cells that take up room.
Spots of different sections do not. So splitting a stack into its sections makes the pattern more
regular, while splitting one section by cell type, cluster or domain makes it less so.
"""

from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from zonate.arrays import Bools, Float64, Floats, Ints
from zonate.spatial.neighbors import nearest_neighbors

_SAMPLE_SPOTS = 30_000
_PATCH_SPOTS = 600
_NEIGHBORS = 16
# Regularity is the distance to the nearest spot over that to the third. It is 1 on an array,
# about 0.7 for cells, and 8/15 for points scattered at random.
_SPACED = 0.58
_CELLS = 0.66
_ARRAY = 0.85
REPELLED = 0.5
_STANDARD_ERRORS = 4
# A volume is several spots deep, and has at least this many planes.
_LEAST_DEPTH = 3
_FEWEST_PLANES = 5
_MOST_PLANES = 20  # of focus, or of sections whose number could pass for a depth


class Overlap(IntEnum):
    """How the groups of a labelling lie."""

    APART = 0  # no group touches another
    TOUCHING = 1  # they meet at their edges
    MINGLED = 2  # they mix within one layer, as cell types do
    UNCLEAR = 3  # they mix, and positions cannot tell how
    STACKED = 4  # each is a layer of its own


def sample_ground(positions: Float64) -> Ints:
    """Ascending rows that hold every spot of some patches, found without a tree over all spots."""
    if len(positions) <= _SAMPLE_SPOTS:
        return np.arange(len(positions))
    rng, side = np.random.default_rng(0), int(np.sqrt(len(positions) / _PATCH_SPOTS)) + 1
    patches = np.zeros(len(positions), np.int64)
    for axis in positions.T[:2]:
        edges = np.quantile(rng.choice(axis, _SAMPLE_SPOTS), np.arange(1, side) / side)
        patches = patches * side + np.searchsorted(edges, axis)
    sizes, order = np.bincount(patches, minlength=side**2), rng.permutation(side**2)
    chosen = np.zeros(side**2, bool)
    chosen[order[: np.searchsorted(np.cumsum(sizes[order]), _SAMPLE_SPOTS) + 1]] = True
    return np.flatnonzero(chosen[patches])


class Pattern:
    """The neighbours of some spots, within the slices that are already known."""

    def __init__(self, positions: Float64, slices: Ints | None = None) -> None:
        self.positions = positions
        self.slices = np.zeros(len(positions), np.int32) if slices is None else slices
        self.neighbors = nearest_neighbors(positions, _NEIGHBORS, slices=self.slices)

    @cached_property
    def spacing(self) -> float:
        """The usual distance to the third neighbour, which coinciding spots do not make zero."""
        distances = self.neighbors.distance[:, 2]
        return float(np.median(distances))

    @cached_property
    def regularity(self) -> Floats:
        return self._regularity(self.neighbors.distance)

    @property
    def is_one_layer(self) -> bool:
        return bool(self.regularity.mean() > _SPACED + 0.04)

    @property
    def is_array(self) -> bool:
        return bool(self.regularity.mean() > 0.98)

    @property
    def coinciding(self) -> Bools:
        return self.neighbors.distance[:, 0] == 0

    @cached_property
    def closest(self) -> Bools:
        """The quarter of the spots that crowd their nearest neighbour most."""
        return self.regularity <= np.quantile(self.regularity, 0.25)

    def overlap(self, groups: Ints, *, in_runs: bool = False) -> Overlap:
        """`in_runs` says that each group's rows are together, as in files that were joined."""
        same, sizes = groups[self.neighbors.index] == groups[:, None], np.bincount(groups)
        near, far = 1 - same[:, 0].mean(), 1 - same[:, -4:].mean()
        # Of two stacked groups among many, the smaller has half its nearest spots in the other.
        swamped = (sizes >= 100) & (np.bincount(groups, ~same[:, 0]) > 0.4 * sizes)
        # At a border, farther spots are foreign more often. Where groups overlap, they are not.
        in_part = near > 0.1 * _foreign_by_chance(groups) and near > 0.75 * far
        if not (self.mixes(groups, 1) or swamped.any() or in_part):
            return Overlap.TOUCHING if far > 0.002 else Overlap.APART
        # This spares most columns a search of their own.
        if not in_runs and self.attracts(groups):
            return Overlap.MINGLED
        both = np.unique(self.slices * np.int64(len(sizes)) + groups, return_inverse=True)[1]
        distances = nearest_neighbors(self.positions, 3, slices=both).distance
        mixed = ~same[:, :3].all(axis=1)
        own = self._regularity(distances)[mixed]
        gain = clear_sign(own - self.regularity[mixed])
        parts_twins = (distances[:, 0] == 0).mean() < 0.001 and self.coinciding.mean() > 0.2
        # Any split thins out cells that lie in tight pairs, and so gains a little.
        spaced = own.mean() > (_SPACED if self.repulsion(groups) else _CELLS)
        if (gain > 0 and spaced) or (in_runs and own.mean() > _ARRAY) or parts_twins:
            return Overlap.STACKED
        return Overlap.MINGLED if gain < 0 else Overlap.UNCLEAR

    def mixes(self, groups: Ints, n_near: int = _NEIGHBORS // 2) -> bool:
        """Whether the groups are interspersed throughout, as domains are not."""
        foreign = groups[self.neighbors.index[:, :n_near]] != groups[:, None]
        return bool(foreign.mean() > 0.5 * _foreign_by_chance(groups))

    def attracts(self, groups: Ints) -> bool:
        """Whether the closest spots share a group more often than others, as cells of a type do."""
        same = groups[self.neighbors.index[self.closest]] == groups[self.closest, None]
        return clear_sign(same[:, 0] - same[:, -4:].mean(axis=1)) > 0

    def repulsion(self, groups: Ints) -> float:
        """How much less often the closest spots share a group than others: 0 to 1, if clearly."""
        same = groups[self.neighbors.index[self.closest]] == groups[self.closest, None]
        same = same[~same.all(axis=1)]
        by_chance = (1 - _foreign_by_chance(groups)) * len(same)
        expected, found = max(same[:, -4:].sum() / 4, by_chance), same[:, 0].sum()
        clear = expected - found > _STANDARD_ERRORS * np.sqrt(2 * expected)  # pairs count twice
        return float(1 - found / expected) if clear else 0.0

    @cached_property
    def hides_sections(self) -> bool:
        """Whether the closest spots come from distant rows, as after joining sections."""
        if self.is_array or self.positions.shape[1] == 3:
            return False
        places = pd.Series(self.slices).groupby(self.slices).rank(method="first", pct=True)
        parts = (np.ceil(places.to_numpy() * n).astype(np.int64) for n in (2, 3, 4, 8, 32, 128))
        return any(self.repulsion(part) > REPELLED for part in parts)

    def _regularity(self, distances: Floats) -> Floats:
        first, third = distances[:, 0], distances[:, 2]
        usable = np.isfinite(third) & (third > 0)
        ratio = np.divide(first, third, out=np.zeros(len(first)), where=usable)
        return ratio ** (self.positions.shape[1] / 2)


def is_volume(flat: Float64, z: Float64) -> bool:
    """Whether z is a depth in the unit of x and y, not a focal plane or a section's number."""
    rows = sample_ground(flat)
    pattern, depth = Pattern(flat[rows]), float(np.ptp(np.quantile(z, [0.02, 0.98])))
    levels, planes = np.unique(z[rows], return_inverse=True)
    thick = _LEAST_DEPTH * pattern.spacing / 2 < depth < 10 * np.ptp(flat, axis=0).max()
    if not thick or len(levels) < _FEWEST_PLANES or pattern.is_one_layer:
        return False
    if len(levels) > len(rows) / 20:
        return True
    # Full planes make a volume only if they are about as far apart as the spots within them.
    within = Pattern(flat[rows], planes)
    steps = np.median(np.diff(levels)) / max(within.spacing, 1e-300)
    return bool(
        steps < 3 and (steps > 1 / 3 or (len(levels) > _MOST_PLANES and not within.is_one_layer))
    )


def is_focal_plane(flat: Float64, z: Float64) -> bool:
    """Whether a few whole numbers in z would tear apart what x and y show to be one layer."""
    levels = np.unique(z[:: max(len(z) // _SAMPLE_SPOTS, 1)])
    if not 1 < len(levels) <= _MOST_PLANES or (np.diff(levels) != 1).any():
        return False
    rows = sample_ground(flat)
    pattern, planes = Pattern(flat[rows]), np.unique(z[rows], return_inverse=True)[1]
    torn = pattern.is_one_layer and np.ptp(levels) > pattern.spacing
    return bool(torn and pattern.overlap(planes) == Overlap.MINGLED)


def _foreign_by_chance(groups: Ints) -> float:
    return float(1 - np.square(np.bincount(groups) / len(groups)).sum())


def clear_sign(differences: Float64) -> int:
    """1 or -1 if the mean is clearly above or below zero, and otherwise 0."""
    margin = _STANDARD_ERRORS * differences.std() / np.sqrt(len(differences)) + 0.005
    return int(differences.mean() > margin) - int(differences.mean() < -margin)
