"""Align batches that still differ once their effect on each gene is removed.

A little of that effect always stays. More does where a batch changes each kind of tissue in its own
way, as patients do to tumours.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from zonate.arrays import Bools, Float32, Float64, Floats, Ints
from zonate.domains.shared.harmony import Harmony, fit_harmony
from zonate.domains.shared.mixture import Mixture, Points
from zonate.domains.shared.niches import NicheSearch, ReferenceNiches, join_niches, spacing
from zonate.numerics.products import map_spans, sum_by_label
from zonate.records import stored
from zonate.spatial.neighbors import slice_rows
from zonate.spatial.smoothing import SmoothingGraph

# Of the variance within batches. A larger move would match one kind of tissue to another.
_LARGEST_NUDGE = 0.3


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
        moved, moves = np.pad(before, (0, batches.max() + 1 - len(before))), {}
        for batch, smoothed in self._samples(features, graphs, batches).items():
            niches = self.search.find(smoothed)
            moves[batch] = niches.means, self._offsets(niches)
            moved[batch] += niches.weights @ np.square(moves[batch][1]).sum(axis=1)
        for graph in graphs:
            own, codes = features[graph.rows], batches[graph.rows]
            smoothed = own if self.harmony is None else graph.smooth(own, self.hops)
            for batch in np.unique(codes):
                own[codes == batch] -= self._blend(smoothed, codes == batch, *moves[batch])
            features[graph.rows] = own
        return moved

    def _samples(
        self, features: Float32, graphs: list[SmoothingGraph], batches: Ints
    ) -> dict[int, Float32]:
        """Even samples of each batch's smoothed features, taken one slice at a time."""
        rows, chosen = (
            np.concatenate([graph.rows for graph in graphs]),
            np.zeros(len(batches), bool),
        )
        for members in filter(len, slice_rows(batches[rows])):
            chosen[rows[members[:: -(-len(members) // self.search.most_spots)]]] = True
        smoothed = np.concatenate(
            [graph.smooth(features[graph.rows], self.hops)[chosen[graph.rows]] for graph in graphs]
        )
        codes = batches[rows[chosen[rows]]]
        return {batch: smoothed[codes == batch] for batch in np.unique(codes)}

    def _offsets(self, niches: Mixture) -> Floats:
        """What to subtract near each niche."""
        shift, scales = self.reference.shift(niches.means), self.reference.scales
        if self.harmony is None:
            return np.tile(shift, (len(niches.means), 1))
        return (
            shift + self.harmony.offsets((niches.means - shift) * scales, niches.weights) / scales
        )

    def _blend(self, smoothed: Float32, mine: Bools, niches: Floats, offsets: Floats) -> Floats:
        if self.harmony is None:
            return offsets[0]
        spots, niches = smoothed[mine], niches * self.reference.scales

        def blend(rows: slice) -> Floats:
            gaps = cdist(spots[rows] * self.reference.scales, niches, "sqeuclidean")
            return softmax(gaps / -spacing(niches), axis=1) @ offsets

        return np.concatenate(map_spans(blend, len(spots)))


def real_effects(effects: Float64, features: Float32, batches: Ints) -> Float64:
    """An effect under half the size of a batch's remaining difference is a trace of its tissue."""
    sizes, sums = sum_by_label(features - features.mean(axis=0), batches, len(effects))
    remaining = np.linalg.norm(sums, axis=1) / np.maximum(sizes, 1)
    return effects * (np.linalg.norm(effects, axis=1) > remaining / 2)[:, None]


def unrelated(effects: Floats) -> Bools:
    """Batches x batches. Sections of one donor share an effect, so cannot vouch for each other."""
    lengths = np.linalg.norm(effects, axis=1)
    shared = effects @ effects.T > np.outer(lengths, lengths) / 2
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


def need_nudging(effects: Floats, batches: Ints) -> bool:
    """Whether most batches have an effect, and spots enough to show the little that is left."""
    large = np.bincount(batches, minlength=len(effects))[: len(effects)] >= NicheSearch.most_spots
    return len(effects) > 1 and bool((effects.any(axis=1) & large).mean() > 0.5)


def fit_alignment(
    smoothed: Float32, n_views: int, hops: float, batches: Ints, others: Bools, apart: bool = True
) -> Alignment:
    """One shift for each batch, and Harmony too if their niches then still do not interleave.

    Batches that do not lie `apart` are only nudged.
    """
    search, present = NicheSearch(), np.unique(batches)
    spreads = np.mean([smoothed[batches == batch].var(axis=0) for batch in present], axis=0)
    totals = spreads.reshape(n_views, -1).sum(axis=1).repeat(len(spreads) // n_views)
    scales = 1 / np.sqrt(np.where(totals > 0, totals, 1), dtype=np.float64)
    found = [search.find(smoothed[batches == batch]) for batch in present]
    reference = join_niches(
        [niches.means for niches in found], scales, None if apart else _LARGEST_NUDGE * n_views
    )
    if not apart:
        return Alignment(hops, search, reference, None)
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
