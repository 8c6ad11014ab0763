"""Regions worth a closer look: where a map of the slice stands out, as a patch or a stripe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.quality.tiles import Tiles

FEWEST_TILES = 8
_COMPONENTS, _SOURCES, _ICA_STEPS = 12, 12, 12
_LEAST_SHARE = 0.2
_TRACING_STEPS = 5
_MOST_LOCAL = 10
_TILES_PER_TERM = 40


@dataclass(frozen=True)
class MakeUp:
    """Each gene's smoothed share of each tile, over its usual share. Depth does not bias these."""

    unsmoothed: Float64
    shares: Float64
    gene_weights: Float64  # low for rare genes, which are noisy
    tile_weights: Float64  # and for shallow tiles

    @classmethod
    def of(cls, tiles: Tiles) -> "MakeUp":
        totals, levels = (tiles.counts.sum(axis=axis, dtype=np.float64) + 1e-9 for axis in (1, 0))
        shares = tiles.counts / totals[:, None] * (levels.sum() / levels)
        genes, spots = (
            np.sqrt(np.clip(sums / np.median(sums), 1e-2, 1)) for sums in (levels, totals)
        )
        return cls(shares, tiles.averaging(np.sqrt(totals), 6) @ shares, genes, spots)

    @cached_property
    def logs(self) -> Float64:
        return np.log(self.shares + _LEAST_SHARE)

    @cached_property
    def _whitened(self) -> Float32:
        values = np.log(self.unsmoothed + 2 * _LEAST_SHARE) * self.gene_weights
        values = ((values - values.mean(axis=0)) * self.tile_weights[:, None]).astype(np.float32)
        scatter = values.T @ values
        ridge = (np.median(scatter.diagonal()) + 1e-9) * (0.05 + len(scatter) / len(values))
        factor = np.linalg.cholesky(scatter + ridge * np.eye(len(scatter)))
        return values @ np.linalg.inv(factor).T.astype(np.float32)

    def likeness(self, inside: Bools) -> Float64:
        """How like the region each tile is, by ridge regression on the genes."""
        return self._whitened @ (inside.astype(np.float32) @ self._whitened) / self.tile_weights

    def axes(self, values: Float64, n: int, without: Ints | None = None) -> Float64:
        """The principal axes of `shares` or `logs`, weighted by gene, as genes x axes."""
        weights = self.tile_weights.copy()
        weights[[] if without is None else without] = 0
        centred = (values - weights @ values / weights.sum()).astype(np.float32)
        centred *= np.outer(weights, self.gene_weights)
        return np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :n]

    def scores(self, values: Float64, n: int) -> Float64:
        return values @ (self.axes(values, n) * self.gene_weights[:, None])


def local_changes(make_up: MakeUp) -> Float64:
    """Maps of the changes of make-up that are most confined to a place: FastICA for skewness."""
    scores = make_up.scores(make_up.logs, _SOURCES)
    scores = (scores - scores.mean(axis=0)) * make_up.tile_weights[:, None]
    scores /= scores.std(axis=0) + 1e-9
    sources = scores
    for _ in range(_ICA_STEPS):
        left, _, right = np.linalg.svd(scores.T @ np.square(sources))
        sources = scores @ (left @ right)
    sources = sources[:, np.argsort(-(sources * sources * sources).sum(axis=0))[:_MOST_LOCAL]]
    return (sources - np.median(sources, axis=0)).T


def unexplained_depth(tiles: Tiles, make_up: MakeUp) -> Float64:
    """Log depth, less what the make-up predicts. White matter is shallow, but predictably so."""
    depth, weights = tiles.log_depth, tiles.sizes.astype(float)
    scores = make_up.scores(make_up.shares, min(len(depth) // _TILES_PER_TERM + 1, _COMPONENTS))
    design = np.c_[np.ones(len(depth)), scores]
    trust = weights
    for _ in range(4):
        weighted = design.T * trust
        residuals = depth - design @ np.linalg.lstsq(weighted @ design, weighted @ depth)[0]
        residuals -= np.median(residuals)
        local = np.abs(tiles.smoothing @ residuals)
        trust = weights / (1 + (local / (3 * np.median(local) + 1e-9)) ** 4)
    return residuals


def stand_out(
    tiles: Tiles, values: Float64, smoothed: Float64, levels: Sequence[float], most_patches: int
) -> Iterator[Ints]:
    """The tiles of each patch and stripe that lies beyond one of the levels, seen from 0."""
    lines = tiles.lines
    profiles = [
        np.bincount(line, values * tiles.sizes) / np.bincount(line, tiles.sizes) for line in lines
    ]
    for level in levels:
        yield from _patches(tiles, smoothed / level > 1, most_patches)
        for line, profile in zip(lines, profiles, strict=True):
            ends = np.flatnonzero(np.diff(profile / level > 1, prepend=False, append=False))
            for start, stop in ends.reshape(-1, 2):
                members = np.flatnonzero((line >= start) & (line < stop))
                if len(members) >= FEWEST_TILES and (values[members] / level > 0.7).mean() > 0.6:
                    yield members


def trace_outline(tiles: Tiles, members: Ints, values: Callable[[Bools], Float64]) -> Ints:
    """Move a rough outline to where a map, made for the region, is halfway through its step."""
    inside = np.zeros(len(tiles.sizes), bool)
    inside[members] = True
    wide = tiles.wide_smoothing
    for _ in range(_TRACING_STEPS):
        mask, seen = inside.astype(float), values(inside)
        around = wide @ mask
        contrast = mask - wide @ around
        step = (contrast * tiles.sizes) @ seen / ((contrast * tiles.sizes) @ mask + 1e-30)
        background = wide @ (wide @ (seen - step * mask))
        votes = np.clip((seen - background) / (step + 1e-30), -0.5, 1.5)
        moved = (0.25 * votes + 0.75 * (tiles.smoothing @ votes) > 0.5) & (around > 0.1)
        if moved.sum() < FEWEST_TILES or (moved != inside).sum() <= 0.04 * inside.sum():
            break
        inside = moved
    return np.flatnonzero(inside)


def _patches(tiles: Tiles, chosen: Bools, most: int) -> Iterator[Ints]:
    members = np.flatnonzero(chosen)
    if len(members) < FEWEST_TILES:
        return
    near = tiles.near[members, :6]
    linked = (np.cumsum(chosen) - 1)[np.where(chosen[near], near, members[:, None])]
    links = np.ones(linked.size), linked.ravel(), np.arange(len(members) + 1) * 6
    patch = connected_components(sparse.csr_matrix(links, (len(members),) * 2))[1]
    sizes = np.bincount(patch)
    for largest in np.argsort(-sizes, kind="stable")[:most]:
        if sizes[largest] >= FEWEST_TILES:
            yield members[patch == largest]
