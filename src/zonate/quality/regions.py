"""Fields of view, stripes and patches of a slice that a technical fault explains best."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from zonate.arrays import Bools, Float64, Ints
from zonate.quality.candidates import (
    MakeUp,
    local_changes,
    stand_out,
    trace_outline,
    unexplained_depth,
)
from zonate.quality.edges import Edge, agreed, find_edge, measure_change
from zonate.quality.tiles import Tiles
from zonate.spatial.neighbors import slice_rows

Shape = Literal["field", "stripe", "patch"]

_DEPTH_LEVELS = -0.3, -0.5, -0.8, -1.3, 0.35, 0.7
_PATCHES, _MAKE_UP_PATCHES = 6, 2  # the most that are followed up, for each level of a map
_RATE_LEVELS = 0.4, 0.9
# A patch is the best of many that were tried, so it needs more evidence than a field.
_LEAST_Z = {"field": 7.0, "stripe": 10.5, "patch": 14.0}
_LEAST_STEP = {"field": np.log(1.6), "stripe": np.log(1.6), "patch": np.log(2)}
_LEAST_SHARE, _MOST_SHARE = 0.02, 0.6  # of a slice's spots
_PROMISING_STEP, _PROMISING_CHANGE = 0.4, 0.17
_UNUSUAL = 1.5  # interquartile ranges: two standard deviations
_STRAIGHT = 0.9  # the share of its band that a stripe fills
_BIOLOGICAL_CHANGE = 0.3
_LEAST_CHANGE = {"field": 0.3, "stripe": 0.26, "patch": 0.3}
_LEAST_UNEXPLAINED = {"field": 0.8, "stripe": 0.85, "patch": 0.88}
_LOST_SHARE, _GAINED_SHARE = 0.15, 0.025  # of the genes
_FEWEST_GENES, _FEWEST_RIM_TILES = 20, 11
_FEWEST_PATCH_TILES = 30
_USUAL_AXES = 12
_LONE_FIELD_STEP, _LONE_FIELD_SPOTS = np.log(2.5), 50


@dataclass(frozen=True)
class Region:
    shape: Shape
    fault: str  # "depth", "make-up", or the name of a rate
    members: Ints  # tiles
    amount: float  # inside over outside; for make-up, the typical gene's relative change
    strength: float


def find_regions(tiles: Tiles, fields: Ints | None, rates: Mapping[str, Float64]) -> list[Region]:
    """`fields` holds each tile's field, and `rates` its molecules of kinds that signal damage."""
    search = _Search(tiles, rates)
    candidates = [*search.candidates(fields)]
    taken = np.zeros(len(tiles.sizes), bool)
    judged = [region for found in candidates if (region := search.judge(*found, taken))]
    regions: list[Region] = []
    for region in sorted(judged, key=lambda found: (found.shape != "field", -found.strength)):
        if taken[region.members].mean() > 0.3:
            continue
        # The tissue beside a fault stands out too, until the fault is set aside.
        if search.judge(region.shape, region.fault, region.members[~taken[region.members]], taken):
            regions.append(region)
            taken[region.members] = True
            if region.shape != "field":
                taken[tiles.near[region.members, :6]] = True
    return regions


class _Search:
    def __init__(self, tiles: Tiles, rates: Mapping[str, Float64]) -> None:
        self.tiles, self.make_up = tiles, MakeUp.of(tiles)
        self.n_spots = tiles.sizes.sum()
        self.maps = {"depth": unexplained_depth(tiles, self.make_up)}
        for name, molecules in rates.items():
            # One more molecule, at the usual rate, steadies the tiles that have few.
            usual = molecules.sum() / tiles.totals.sum()
            rate = np.log((molecules + 1) / (tiles.totals * usual + 1))
            self.maps[name] = rate - np.median(rate)
        self.noise = {
            name: np.median(np.abs(values - values[tiles.near[:, 2]])) + 1e-3
            for name, values in self.maps.items()
        }

    def candidates(self, fields: Ints | None) -> Iterator[tuple[Shape, str, Ints]]:
        tiles = self.tiles
        for members in filter(len, [] if fields is None else slice_rows(fields)):
            for fault in (*self.maps, "make-up"):
                yield "field", fault, members
        maps: list[tuple[str, Float64, Float64, tuple[float, ...]]] = [
            (name, values, tiles.smoothing @ values, levels)
            for name, values in self.maps.items()
            for levels in [_DEPTH_LEVELS if name == "depth" else _RATE_LEVELS]
        ]
        for values in local_changes(self.make_up):
            maps.append(("make-up", values, values, (0.45 * np.quantile(values, 0.985) + 1e-9,)))
        for fault, values, smoothed, levels in maps:
            most = _MAKE_UP_PATCHES if fault == "make-up" else _PATCHES
            for members in stand_out(tiles, values, smoothed, levels, most):
                if self._sized(members) and self._promising(fault, members):
                    yield from self._outlines(fault, members)

    def _sized(self, members: Ints) -> bool:
        return bool(_LEAST_SHARE <= self.tiles.sizes[members].sum() / self.n_spots <= _MOST_SHARE)

    def _promising(self, fault: str, members: Ints) -> bool:
        """A quick look across a rough outline, which spares tracing most of them."""
        inside = np.zeros(len(self.tiles.sizes), bool)
        inside[members] = True
        # Pairs a little way back from the edge, which is not yet known exactly.
        near = self.tiles.near[members, -4:]
        rows, columns = np.nonzero(~inside[near])
        inner, outer = members[rows], near[rows, columns]
        if len(rows) < _FEWEST_RIM_TILES:
            return False
        if fault != "make-up":
            values = self.maps[fault]
            return bool(abs((values[inner] - values[outer]).mean()) > _PROMISING_STEP)
        sides = (np.bincount(side, minlength=len(inside)) for side in (inner, outer))
        change = np.subtract(*sides) @ self.make_up.logs / len(rows)
        weights = self.make_up.gene_weights**2 / (self.make_up.gene_weights**2).sum()
        return bool(weights @ (change - weights @ change) ** 2 > _PROMISING_CHANGE**2)

    def _outlines(self, fault: str, rough: Ints) -> Iterator[tuple[Shape, str, Ints]]:
        seen = self.maps.get(fault)
        if fault == "depth":
            seen = (self.maps[fault] + self.tiles.log_depth) / 2
        values = self.make_up.likeness if seen is None else lambda _: seen
        traced = trace_outline(self.tiles, rough, values)
        if self._sized(traced):
            yield self._shape(traced), fault, traced
        # Tracing may wear a thin stripe away.
        if self._shape(rough) == "stripe":
            yield "stripe", fault, rough

    def _shape(self, members: Ints) -> Shape:
        """A stripe runs along an axis, right across the tissue."""
        for axis in self.tiles.centres.T:
            # The middle nine tenths of an even stripe.
            between = np.abs(axis - axis[members].mean()) <= 1.55 * axis[members].std()
            if between[members].sum() >= _STRAIGHT * between.sum():
                return "stripe"
        return "patch"

    def judge(self, shape: Shape, fault: str, members: Ints, ignored: Bools) -> Region | None:
        edge = find_edge(self.tiles, members, ignored)
        if edge is None:
            return self._lone_field(fault, members) if shape == "field" else None
        if fault == "make-up":
            return self._odd_make_up(shape, members, edge)
        step = agreed(edge.steps(self.maps[fault]))
        if fault == "depth":
            seen = edge.steps(self.tiles.log_depth)
            step = sorted([0, step, agreed(seen)])[1]  # the smaller, and 0 if they disagree
        else:
            seen, step = edge.steps(self.maps[fault]), max(step, 0)
        z = abs(step) * np.sqrt(edge.length) / self.noise[fault]
        # Dense tissue is deep, so only a straight edge makes that a fault.
        dense = (shape, fault) == ("patch", "depth") and step > 0
        if dense or abs(step) < _LEAST_STEP[shape] or z < _LEAST_Z[shape]:
            return None
        if shape == "patch" and not self._unusual(fault, members):
            return None
        # Where the genes change with the depth, it is another kind of tissue.
        if fault == "depth" and measure_change(*edge.shares(self.tiles)).size > _BIOLOGICAL_CHANGE:
            return None
        # Shallow comes first, as a fault that covers half a slice makes the other half look deep.
        strength = z * (1.5 if step < 0 else 1)
        return Region(shape, fault, members, float(np.exp(seen.mean())), strength)

    def _unusual(self, fault: str, members: Ints) -> bool:
        """Whether a patch stands out from the whole slice, not just from what lies beside it."""
        values = self.tiles.smoothing @ self.maps[fault]
        low, middle, high = np.quantile(np.delete(values, members), [0.25, 0.5, 0.75])
        return bool(abs(np.median(values[members]) - middle) > _UNUSUAL * (high - low))

    def _lone_field(self, fault: str, members: Ints) -> Region | None:
        """A field that touches no other can only be set against the whole slice."""
        sizes = self.tiles.sizes
        if fault != "depth" or not _LONE_FIELD_SPOTS <= sizes[members].sum() < sizes.sum() / 2:
            return None
        depth = self.tiles.log_depth
        step = np.average(depth[members], weights=sizes[members]) - np.median(depth)
        usable = step < -_LONE_FIELD_STEP
        return Region("field", fault, members, float(np.exp(step)), -step) if usable else None

    def _odd_make_up(self, shape: Shape, members: Ints, edge: Edge) -> Region | None:
        """Another kind of tissue gains genes of its own, in ways that show elsewhere too."""
        if edge.length < _FEWEST_RIM_TILES * (1 if shape == "field" else 2):
            return None
        if shape == "patch" and len(members) < _FEWEST_PATCH_TILES:
            return None
        shares, make_up = edge.shares(self.tiles), self.make_up
        change = measure_change(*shares)
        if change.n_measured < _FEWEST_GENES or change.size < _LEAST_CHANGE[shape]:
            return None
        lost = change.n_lost >= max(_LOST_SHARE * change.n_measured, 8 * change.n_gained)
        # A gain of genes is believed to be a fault only within a long and straight edge.
        straight = shape != "patch" and edge.length >= 2 * _FEWEST_RIM_TILES
        if not (lost or straight) and change.n_gained > _GAINED_SHARE * change.n_measured:
            return None
        n_axes = min(_USUAL_AXES, len(make_up.gene_weights) // 4)
        axes = make_up.axes(make_up.logs, n_axes, self.tiles.near[members, :12].ravel())
        left = measure_change(*shares, axes / make_up.gene_weights[:, None]).unexplained
        if left < _LEAST_UNEXPLAINED["field" if lost else shape] * change.size:
            return None
        return Region(shape, "make-up", members, change.size, change.size * edge.length**0.5)
