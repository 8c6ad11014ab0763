"""What changes across the edge of a region: its depth, its make-up, and how consistently.

A technical fault starts abruptly and is the same all the way round, whatever tissue it crosses.
So each figure is measured on four stretches of the edge, and counts only if they agree.
"""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Bools, Float64, Ints
from zonate.quality.tiles import Tiles, group_sums

_STRETCHES = 4
_FEWEST_EDGE_TILES = 6
# A gene needs this many molecules on one side of an edge for its ratio to mean anything.
_FEWEST_MOLECULES = 30


@dataclass(frozen=True)
class Edge:
    """Pairs of tiles that face each other across the edge, a little way back from it."""

    inner: Ints
    outer: Ints
    stretch: Ints
    weights: Float64  # sum to 1 within each stretch
    length: int  # in tiles

    def steps(self, values: Float64) -> Float64:
        """Inside less outside, on each stretch."""
        return group_sums(self.stretch, self.weights * (values[self.inner] - values[self.outer]))

    def shares(self, tiles: Tiles) -> tuple[Float64, float]:
        """Each gene's share (sides x stretches x genes), and the poorer side's molecules."""
        shares, molecules = [], []
        for side in (self.inner, self.outer):
            used, place = np.unique(side, return_inverse=True)
            counts = tiles.counts[used]
            totals = counts.sum(axis=1)
            # Tiles count alike, so that both sides cross the same tissue whatever its depth.
            weights = self.weights / (totals + 0.3 * totals.mean() + 1e-9)[place]
            by_tile = np.bincount(self.stretch * len(used) + place, weights, _STRETCHES * len(used))
            sums = by_tile.reshape(_STRETCHES, -1) @ counts
            shares.append(sums / (sums.sum(axis=1, keepdims=True) + 1e-30))
            molecules.append(totals.sum())
        return np.array(shares), float(min(molecules))


def find_edge(tiles: Tiles, members: Ints, ignored: Bools) -> Edge | None:
    """None if the region touches too little other tissue."""
    outside = ~ignored
    outside[members] = False
    # The nearest pairs are skipped, since a tile on the edge holds some of each side.
    near = tiles.near[members, 4:]
    rows, columns = np.nonzero(outside[near])
    rim, rim_place = np.unique(rows, return_inverse=True)
    if len(rim) < _FEWEST_EDGE_TILES:
        return None
    x, y = (tiles.centres[members[rim]] - tiles.centres[members].mean(axis=0)).T
    stretch = (np.arctan2(y, x).argsort().argsort() * _STRETCHES // len(rim))[rim_place]
    inner, outer = members[rows], near[rows, columns]
    weights = 1 / (1 / tiles.sizes[inner] + 1 / tiles.sizes[outer])
    return Edge(inner, outer, stretch, weights / np.bincount(stretch, weights)[stretch], len(rim))


def agreed(steps: Float64) -> float:
    """The step that all but one of the stretches reach, or 0 if they differ in direction."""
    sign = np.sign(steps.sum())
    return float(sign * max(np.sort(sign * steps)[1], 0))


@dataclass(frozen=True)
class Change:
    """How the genes' shares differ across an edge."""

    size: float  # the typical gene's relative change, as far as opposite stretches agree on it
    unexplained: float  # the same, beyond the ways in which the tissue varies elsewhere
    n_lost: int  # genes that all but vanish inside
    n_gained: int
    n_measured: int


def measure_change(shares: Float64, molecules: float, usual: Float64 | None = None) -> Change:
    """`usual` holds the tissue's own directions of relative change, as genes x directions."""
    inner, outer = shares.mean(axis=1)
    level = (inner + outer) / 2
    weights = np.minimum(level, np.median(level)) + 1e-30
    roots = np.sqrt(weights / weights.sum())
    changes = (shares[0] - shares[1]) / (level + 1e-30)
    changes = (changes - (changes @ roots**2)[:, None]) * roots
    left = changes
    if usual is not None:
        basis = np.linalg.qr(np.c_[roots, usual * roots[:, None]])[0]
        left = changes - changes @ basis @ basis.T

    def shared(parts: Float64) -> float:
        return float(np.sqrt(max(min(parts[0] @ parts[2], parts[1] @ parts[3]), 0)))

    measured = np.maximum(inner, outer) * molecules >= _FEWEST_MOLECULES
    ratios = ((shares[0] + 0.02 * level) / (shares[1] + 0.02 * level + 1e-30))[:, measured]
    _, low, high, _ = np.sort(ratios, axis=0)
    kept = np.quantile(inner[measured] / (outer[measured] + 1e-30), 0.7) if measured.any() else 1
    lost, gained = int((high < kept / 3).sum()), int((low > 2 * kept).sum())
    return Change(shared(changes), shared(left), lost, gained, int(measured.sum()))
