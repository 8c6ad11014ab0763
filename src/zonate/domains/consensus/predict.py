"""The default method's predictor. Its time is linear in the number of spots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.domains.consensus.features import Projection
from zonate.domains.consensus.guided import Discriminant
from zonate.domains.consensus.potts import Potts
from zonate.domains.consensus.vote import Ensemble
from zonate.domains.labelling import Labelling, Study, slice_members
from zonate.domains.shared.alignment import Alignment
from zonate.domains.shared.confidence import DomainRange
from zonate.domains.shared.mixture import Mixture
from zonate.domains.shared.nesting import barred_domains
from zonate.groups import crosstab
from zonate.records import stored
from zonate.runtime.progress import track
from zonate.spatial.smoothing import SmoothingGraph, build_graph
from zonate.tissue import Tissue


@dataclass(frozen=True)
class Sharpening:
    potts: Potts = stored("potts")
    domains: Mixture = stored("domains")  # of the unsmoothed features that the Potts model reads
    blocked: Bools = stored("blocked")  # domains x domains: the moves that are not made


@dataclass(frozen=True)
class ConsensusLevel:
    """Everything needed to label spots with one number of domains."""

    classifier: Ensemble | Discriminant = stored("classifier")
    sharpening: Sharpening | None = stored("sharpening")
    range: DomainRange = stored("range")
    parents: Ints | None = stored("parents")  # in the level before, if the levels nest


@dataclass(frozen=True)
class Consensus:
    projection: Projection = stored("projection")
    n_neighbors: int = stored("n_neighbors")
    hops: float = stored("hops")
    scales: list[float] = stored("scales")  # in hops, ascending. The middle one is the embedding
    range_scale: int = stored("range_scale")  # the one at which the levels' ranges were measured
    molecules_needed: float = stored("molecules_needed")  # around a spot, for confidence ½
    alignment: Alignment | None = stored("alignment")
    levels: list[ConsensusLevel] = stored("levels")

    def params(self) -> dict[str, Any]:
        return {"smoothing": self.hops}

    def predict(self, study: Study) -> Labelling:
        graphs = slice_graphs(study.tissue, self.n_neighbors)
        features, effects = self.projection.apply(study.tissue, study.batches)
        corrected = np.square(effects).sum(axis=1)
        if self.alignment is not None and study.batches is not None:
            corrected = self.alignment.apply(features, graphs, study.batches.codes, corrected)
        return self.label(study.tissue, features, graphs, corrected)[0]

    def label(
        self, tissue: Tissue, features: Float32, graphs: list[SmoothingGraph], corrected: Float64
    ) -> tuple[Labelling, list[Ints]]:
        """Label corrected features. Also counts each level's spots by voted and final label."""
        result = Labelling.blank(len(self.levels), features[:, : self.projection.width])
        result.corrected = corrected
        moves = [np.zeros((level.classifier.n_domains,) * 2, int) for level in self.levels]
        for graph in track(graphs, "Labelling", len(graphs)):
            totals = tissue.summary.spot_totals[graph.rows]
            spatial, outcomes = self._label_slice(features[graph.rows], totals, graph)
            result.spatial[graph.rows] = spatial
            for i, (moved, labels, confidence) in enumerate(outcomes):
                moves[i] += moved
                result.labels[i, graph.rows], result.confidence[i, graph.rows] = labels, confidence
        return result, moves

    def _label_slice(
        self, features: Float32, totals: Float64, graph: SmoothingGraph
    ) -> tuple[Float32, list[tuple[Ints, Ints, Float32]]]:
        classifiers = [level.classifier for level in self.levels]
        tallies = [np.zeros((len(features), 2 * c.n_domains), np.float32) for c in classifiers]
        for scale, smoothed in enumerate(graph.at_scales(features, self.scales)):
            if scale == len(self.scales) // 2:
                spatial = smoothed[:, : self.projection.width]
            if scale == self.range_scale:
                ranged = smoothed
            for classifier, tally in zip(classifiers, tallies, strict=True):
                classifier.vote(scale, smoothed, tally)
        # A walk of h hops goes about √h far, and averages about h neighbourhoods.
        reach, n_averaged = int(np.ceil(np.sqrt(self.hops))), 1 + self.n_neighbors * self.hops
        molecules = n_averaged * graph.smooth(totals.astype(np.float32)[:, None], reach)[:, 0]
        evidence = molecules / (molecules + self.molecules_needed) if self.molecules_needed else 1

        border = min(reach, self.scales[-1])  # domains as thin as a spot are all border
        outcomes: list[tuple[Ints, Ints, Float32]] = []
        labels = None
        for level in self.levels:
            scores, chances = level.classifier.count(tallies.pop(0))
            if (barred := barred_domains(level.parents, labels)) is not None:
                scores[barred] = -np.inf
            labels = votes = scores.argmax(axis=1)
            if (sharpening := level.sharpening) is not None:
                moved = sharpening.potts.sharpen(votes, features, sharpening.domains, graph, barred)
                labels = np.where(sharpening.blocked[votes, moved], votes, moved)
            # Errors gather at borders, where the neighbours have other labels.
            around = graph.smooth(np.eye(scores.shape[1], dtype=np.float32)[labels], border)
            own = np.arange(len(labels)), labels
            support = np.minimum((1 + chances[own]) / 2 * around[own], 1)
            confidence = support * evidence * level.range.confidence(ranged, labels)
            outcomes.append((crosstab(votes, labels, (scores.shape[1],) * 2), labels, confidence))
        return spatial, outcomes


def slice_graphs(tissue: Tissue, n_neighbors: int) -> list[SmoothingGraph]:
    members = slice_members(tissue, tissue.occupied)
    return [build_graph(tissue.positions, rows, n_neighbors) for rows in members]
