"""SECE's last step, as fit and predict: a shared-covariance mixture on its spatial embedding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonate.domains import sece
from zonate.domains.alignment import Atlas, build_atlas, find_niches
from zonate.domains.judge import Judge
from zonate.domains.labelling import Labelling, check_enough_spots, slice_members, too_alike
from zonate.domains.mixture import Mixture, best_mixture
from zonate.domains.novelty import Extent, measure_extent
from zonate.domains.number import candidates, evidence
from zonate.numerics.products import map_spans
from zonate.spatial.smoothing import build_graph
from zonate.tissue import Tissue

_MIXTURE_SPOTS = 30_000
_NICHE_HOPS = 2
_COUNTING_STARTS = 4


@dataclass(frozen=True)
class Level:
    mixture: Mixture
    extent: Extent


@dataclass(frozen=True)
class Sece:
    network: sece.Network
    atlas: Atlas
    levels: list[Level]


class _Aligner:
    """The batch correction between SECE's two stages. Without an atlas, it builds one."""

    def __init__(self, tissue: Tissue, atlas: Atlas | None) -> None:
        self.tissue, self.atlas = tissue, atlas

    def __call__(self, expression: np.ndarray, rows: np.ndarray) -> np.ndarray:
        graphs = [build_graph(self.tissue.positions, r) for r in slice_members(self.tissue, rows)]
        places = [np.searchsorted(rows, graph.rows) for graph in graphs]
        niches = [
            find_niches(graph.smooth(expression[place], _NICHE_HOPS))
            for graph, place in zip(graphs, places, strict=True)
        ]
        self.atlas = self.atlas or build_atlas(niches)
        for place, own in zip(places, niches, strict=True):
            expression[place] -= self.atlas.shift(own)
        return expression


def fit(
    tissue: Tissue,
    features: np.ndarray | None,
    numbers: Sequence[int] | None,
    settings: sece.SeceSettings,
    device: str | None,
    rng: np.random.Generator,
) -> tuple[Sece, Labelling, np.ndarray | None]:
    """The model, its labels for this tissue, and the evidence if `numbers` is left open."""
    if features is None:
        check_enough_spots(int((tissue.summary.spot_totals >= settings.min_counts).sum()), numbers)
    align, seed = _Aligner(tissue, None), int(rng.integers(2**31))
    network = sece.fit(tissue, settings, seed=seed, device=device, features=features, correct=align)
    embedded = sece.embed(network, tissue, device=device, features=features, correct=align)
    rows, expression, spatial = embedded
    check_enough_spots(len(rows), numbers)
    sample = np.sort(rng.permutation(len(rows))[:_MIXTURE_SPOTS])
    points, scores = spatial[sample], None
    if numbers is None:
        judge = Judge([expression[sample]], [1])
        tried = [
            best_mixture(points, k, rng, starts=_COUNTING_STARTS) for k in candidates(len(points))
        ]
        scores = evidence(np.array([judge.merit(m.assign(points), len(m.weights)) for m in tried]))
        numbers = [int(scores.argmax()) + 1]
    levels = []
    for k in numbers:
        mixture = best_mixture(points, k, rng)
        labels = mixture.assign(points)
        if (n_found := len(np.unique(labels))) < k:
            raise too_alike(k, n_found)
        levels.append(Level(mixture, measure_extent(points, labels, k)))
    assert align.atlas is not None
    return Sece(network, align.atlas, levels), _label(levels, tissue, *embedded), scores


def predict(
    model: Sece, tissue: Tissue, features: np.ndarray | None, device: str | None
) -> Labelling:
    align = _Aligner(tissue, model.atlas)
    embedded = sece.embed(model.network, tissue, device=device, features=features, correct=align)
    return _label(model.levels, tissue, *embedded)


def _label(
    levels: list[Level],
    tissue: Tissue,
    rows: np.ndarray,
    expression: np.ndarray,
    spatial: np.ndarray,
) -> Labelling:
    result = Labelling.blank(len(levels), len(tissue.slices), rows, spatial.shape[1])
    result.expression[rows], result.spatial[rows] = expression, spatial

    def fill(span: slice) -> None:
        for i, level in enumerate(levels):
            posterior = level.mixture.posterior(spatial[span])
            result.labels[i, rows[span]] = posterior.argmax(axis=1)
            result.confidence[i, rows[span]] = posterior.max(axis=1)

    map_spans(fill, len(rows))
    for own in slice_members(tissue, rows):
        for i, level in enumerate(levels):
            familiarity = level.extent.familiarity(result.spatial[own], result.labels[i, own])
            result.confidence[i, own] *= familiarity
    return result
