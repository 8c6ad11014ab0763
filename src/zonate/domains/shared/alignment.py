"""Align batches that still lie apart once their effect on each gene is removed.

That happens where a batch changes each kind of tissue in its own way, as patients do to tumours.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from zonate.arrays import Bools, Float32, Float64, Floats, Ints
from zonate.domains.shared.harmony import Harmony, fit_harmony
from zonate.domains.shared.mixture import Points
from zonate.domains.shared.niches import NicheSearch, ReferenceNiches, join_niches, spacing
from zonate.numerics.products import map_spans, sum_by_label
from zonate.records import stored
from zonate.spatial.neighbors import slice_rows
from zonate.spatial.smoothing import SmoothingGraph, smooth_slices


@dataclass(frozen=True)
class Alignment:
    hops: float = stored("hops")  # of the smoothing in which niches are found
    search: NicheSearch = stored("search")
    reference: ReferenceNiches = stored("reference")
    harmony: Harmony | None = stored("harmony")

    def apply(
        self, features: Float32, graphs: list[SmoothingGraph], batches: Ints, before: Float64
    ) -> Float64:
        """Correct the graphs' rows in place. Adds each batch's mean squared move to `before`."""
        smoothed = smooth_slices(features, graphs, self.hops)
        rows, moved = (
            np.concatenate([graph.rows for graph in graphs]),
            np.pad(before, (0, batches.max() + 1 - len(before))),
        )
        for batch, members in enumerate(slice_rows(batches[rows])):
            if len(own := rows[members]):
                offsets = self._offsets(smoothed[own])
                features[own] -= offsets
                moved[batch] += np.square(offsets).sum(axis=1).mean()
        return moved

    def _offsets(self, smoothed: Float32) -> Float32:
        niches = self.search.find(smoothed)
        shift = self.reference.shift(niches.means)
        if self.harmony is None:
            return shift[None]
        scales = self.reference.scales
        own = niches.means * scales
        offsets = shift + self.harmony.offsets(own - shift * scales, niches.weights) / scales
        reach = spacing(own)

        def blend(rows: slice) -> Float32:
            nearness = softmax(cdist(smoothed[rows] * scales, own, "sqeuclidean") / -reach, axis=1)
            return (nearness @ offsets).astype(np.float32)

        return np.concatenate(map_spans(blend, len(smoothed)))


def unrelated(effects: Floats, features: Float32, batches: Ints) -> Bools:
    """Batches x batches. Sections of one donor share an effect, so cannot vouch for each other.

    An effect under half the size of the batch's remaining difference is only a trace of its tissue.
    """
    sizes, sums = sum_by_label(features - features.mean(axis=0), batches, len(effects))
    remaining = np.linalg.norm(sums, axis=1) / np.maximum(sizes, 1)
    lengths = np.linalg.norm(effects, axis=1)
    real = lengths > remaining / 2
    shared = (effects @ effects.T > np.outer(lengths, lengths) / 2) & np.outer(real, real)
    return ~shared & ~np.eye(len(effects), dtype=bool)


def lie_apart(smoothed: Float32, batches: Ints, others: Bools) -> bool:
    """Whether most batches' means are further from the other batches than those ones' own spots."""
    distances = []
    for batch in np.unique(batches):
        if others[batch, batches].sum() > smoothed.shape[1]:
            rest = Points(smoothed[others[batch, batches]])
            gap = smoothed[batches == batch].mean(axis=0) - rest.centre
            distances.append(gap @ np.linalg.solve(rest.scatter + rest.ridge, gap) / len(gap))
    return bool(distances and np.median(distances) > 1)


def fit_alignment(
    smoothed: Float32, n_views: int, hops: float, batches: Ints, others: Bools
) -> Alignment:
    """One shift for each batch, and Harmony too if their niches then still do not interleave."""
    search, present = NicheSearch(), np.unique(batches)
    spreads = np.mean([smoothed[batches == batch].var(axis=0) for batch in present], axis=0)
    totals = spreads.reshape(n_views, -1).sum(axis=1).repeat(len(spreads) // n_views)
    scales = 1 / np.sqrt(np.where(totals > 0, totals, 1), dtype=np.float64)
    found = [search.find(smoothed[batches == batch]) for batch in present]
    reference = join_niches([niches.means for niches in found], scales)
    moved = [(niches.means - reference.shift(niches.means)) * scales for niches in found]
    pooled, owners = np.vstack(moved), present.repeat([len(niches) for niches in moved])
    gaps = [
        np.median(cdist(own, pooled[others[batch, owners]], "sqeuclidean").min(axis=1))
        / spacing(own)
        for batch, own in zip(present, moved, strict=True)
        if others[batch, owners].any()
    ]
    harmony = fit_harmony(moved, [n.weights for n in found]) if np.median(gaps) > 1 else None
    return Alignment(hops, search, reference, harmony)
