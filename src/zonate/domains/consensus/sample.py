"""The spots that mixtures are fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonate.arrays import Bools, Float32, Ints
from zonate.runtime.progress import track
from zonate.spatial.neighbors import slice_rows
from zonate.spatial.smoothing import SmoothingGraph

LEADING = 16  # features of each view, where nothing else says how many
_SPOTS, _SPOTS_PER_DOMAIN = 16_000, 200


@dataclass(frozen=True)
class Sample:
    rows: Ints
    features: Float32  # the views, side by side
    smoothed: list[Float32]  # at each scale
    width: int  # of each view

    def leading(self, n: int) -> list[Ints]:
        """The first `n` columns of each view."""
        starts = range(0, self.features.shape[1], self.width)
        return [start + np.arange(min(n, self.width)) for start in starts]


def choose_spots(
    graphs: list[SmoothingGraph], n_spots: int, k: int, known: Ints | None, rng: np.random.Generator
) -> Bools:
    """An even sample, with some of the spots that have each of the `known` labels."""
    rows = np.concatenate([graph.rows for graph in graphs])
    size = min(max(_SPOTS, _SPOTS_PER_DOMAIN * k), len(rows))
    # One spot from each run of neighbours, so that small domains get their share.
    edges = np.linspace(0, len(rows), size + 1).astype(int)
    chosen = np.zeros(n_spots, bool)
    chosen[rows[rng.integers(edges[:-1], edges[1:])]] = True
    for labelled in [] if known is None else slice_rows(known + 1)[1:]:
        chosen[labelled[:: -(-len(labelled) // _SPOTS_PER_DOMAIN)]] = True
    return chosen


def smooth_sample(
    features: Float32,
    width: int,
    graphs: list[SmoothingGraph],
    chosen: Bools,
    scales: Sequence[float],
) -> Sample:
    stacks = [
        [smoothed[chosen[graph.rows]] for smoothed in graph.at_scales(features[graph.rows], scales)]
        for graph in track(graphs, "Smoothing", len(graphs))
    ]
    rows = np.concatenate([graph.rows[chosen[graph.rows]] for graph in graphs])
    return Sample(rows, features[rows], list(np.concatenate(stacks, axis=1)), width)
