"""Batch correction between SECE's two stages, on the autoencoder's features."""

from dataclasses import dataclass, replace

import numpy as np

from zonate.arrays import Float32, Float64, Ints
from zonate.domains.labelling import Batches, Study, slice_members
from zonate.domains.shared.alignment import (
    Alignment,
    fit_alignment,
    lie_apart,
    real_effects,
    unrelated,
)
from zonate.domains.shared.batch_effect import BatchEffect, fit_batch_effect, gene_spreads
from zonate.groups import group_means
from zonate.numerics.products import sum_by_label
from zonate.records import stored
from zonate.spatial.smoothing import N_NEIGHBORS, SmoothingGraph, build_graph, smooth_slices

_NICHE_HOPS = 2


@dataclass(frozen=True)
class LatentCorrection:
    n_neighbors: int = stored("n_neighbors")
    centre: Float64 | None = stored("centre")
    batch_effect: BatchEffect | None = stored("batch_effect")
    alignment: Alignment | None = stored("alignment")


class Corrector:
    """Corrects the features of some rows in place. Without a correction, it first fits one."""

    def __init__(self, study: Study, correction: LatentCorrection | None) -> None:
        self.study, self.correction, self.corrected = study, correction, np.zeros(0)

    def __call__(self, latent: Float32, rows: Ints) -> Float32:
        tissue, batches, fitting = self.study.tissue, self.study.batches, self.correction is None
        correction = self.correction or LatentCorrection(N_NEIGHBORS, None, None, None)
        if batches is not None:
            members = slice_members(tissue, rows)
            graphs = [build_graph(tissue.positions, own, correction.n_neighbors) for own in members]
            graphs = [replace(graph, rows=np.searchsorted(rows, graph.rows)) for graph in graphs]
            correction = self._correct(latent, graphs, batches, rows, correction, fitting)
        self.correction = correction
        return latent

    def _correct(
        self,
        latent: Float32,
        graphs: list[SmoothingGraph],
        batches: Batches,
        rows: Ints,
        correction: LatentCorrection,
        fitting: bool,
    ) -> LatentCorrection:
        codes, groups = batches.codes[rows], batches.groups[rows]
        sizes, sums = sum_by_label(latent, groups, groups.max() + 1)
        means = sums / np.maximum(sizes, 1)[:, None]
        if fitting:
            within = latent - means.astype(np.float32)[groups]
            spreads, axes = gene_spreads(within.var(axis=0)), np.eye(latent.shape[1])
            effect = fit_batch_effect(spreads, axes, smooth_slices(within, graphs, 1))
            correction = replace(
                correction, centre=sums.sum(axis=0) / len(rows), batch_effect=effect
            )
        effects = np.zeros_like(means)
        if correction.batch_effect is not None and correction.centre is not None:
            effects = correction.batch_effect.estimate(means - correction.centre, sizes)
            latent -= effects.astype(np.float32)[groups]
        effects = group_means(effects, codes, groups)
        self.corrected = np.square(effects).sum(axis=1)
        if fitting:
            smoothed, others = (
                smooth_slices(latent, graphs, _NICHE_HOPS),
                unrelated(real_effects(effects, latent, codes)),
            )
            if lie_apart(smoothed, codes, others):
                alignment = fit_alignment(smoothed, 1, _NICHE_HOPS, codes, others)
                correction = replace(correction, alignment=alignment)
        if correction.alignment is not None:
            self.corrected = correction.alignment.apply(latent, graphs, codes, self.corrected)
        return correction
