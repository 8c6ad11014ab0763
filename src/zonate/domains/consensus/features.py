"""From counts to a few features of each spot, free of depth and of each batch's effect on genes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Float64, Floats, Ints, Strings
from zonate.counts.matching import match_genes
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.counts.summary import Kind
from zonate.domains.consensus.depth import DEPTHS, depth_design, poisson_means
from zonate.domains.labelling import Batches
from zonate.domains.shared.batch_effect import BatchEffect, fit_batch_effect, gene_spreads
from zonate.domains.shared.gene_selection import GeneSample
from zonate.domains.shared.principal_axes import N_AXES, Centred, principal_axes
from zonate.domains.views import View
from zonate.groups import group_means, membership
from zonate.numerics.products import (
    group_sums,
    map_spans,
    multiply,
    multiply_transposed,
)
from zonate.records import stored
from zonate.tissue import Tissue

_CAP = 10  # standard deviations above the mean
# With fewer, the most coherent directions are largely noise that happens to be smooth.
_SPOTS_PER_GENE = 2


@dataclass(frozen=True)
class Projection:
    genes: Strings = stored("genes")
    target_total: float = stored("target_total")
    caps: Float32 = stored("caps")  # log-normalised values are cut off here
    depths: Float64 = stored("depths")  # those of the rows of each view's means
    views: list[View] = stored("views")  # side by side. The first is the embedding
    batch_effect: BatchEffect | None = stored("batch_effect")  # on the first view's values
    # With genes missing, a feature that keeps less than this of its length is given up.
    least_length: float = stored("least_length", 0.2)

    @property
    def width(self) -> int:
        return self.views[0].axes.shape[1]

    def apply(self, tissue: Tissue, batches: Batches | None) -> tuple[Float32, Float64]:
        """Each spot's features, NaN if it is empty, and each batch's effect on the genes found."""
        columns = match_genes(self.genes, tissue.genes)
        found = np.flatnonzero(columns >= 0)
        weights = [self._weights(view, found) for view in self.views]
        centres = np.hstack(
            [v.means[:, found] @ w for v, w in zip(self.views, weights, strict=True)]
        )
        rows, totals = tissue.occupied, tissue.summary.spot_totals
        correcting = batches is not None and self.batch_effect is not None
        groups = batches.groups[rows] if batches and correcting else np.zeros(len(rows), np.int32)
        sums = np.zeros((groups.max() + 1, len(found)))
        features = np.full((len(totals), centres.shape[1]), np.nan, np.float32)
        done = 0
        for block, present, block_sums in tissue.counts.select(rows).map(
            _project_block,
            tissue.kind,
            self,
            columns,
            weights,
            per_row=[depth_factors(totals[rows], self.target_total), groups],
            step="Projecting expression",
        ):
            own, done = rows[done : done + len(block)], done + len(block)
            features[own] = block - multiply(depth_design(totals[own], self.depths), centres)
            sums[present] += block_sums
        if batches is None or self.batch_effect is None:
            return features, 0 * sums

        sizes = np.bincount(groups)
        depths = (
            membership(groups, len(sizes)) @ depth_design(totals[rows], self.depths)
        ).toarray()
        differences = (sums - depths @ self.views[0].means[:, found]) / np.maximum(sizes, 1)[
            :, None
        ]
        effects = self.batch_effect.estimate(differences, sizes, found)
        shifts = (effects @ np.hstack(weights)).astype(np.float32)

        def correct(span: slice) -> None:
            features[rows[span]] -= shifts[groups[span]]

        map_spans(correct, len(rows))
        return features, group_means(effects, batches.codes[rows], groups)

    def _weights(self, view: View, found: Ints) -> Float32:
        axes = view.axes[found]
        if len(found) < len(self.genes):
            # Least squares restores the length that the axes lose with the missing genes.
            axes = np.linalg.pinv(axes, rcond=self.least_length).T
        return axes * view.scales[found, None]


def _project_block(
    block: sparse.csr_matrix,
    factors: Float32,
    groups: Ints,
    kind: Kind,
    projection: Projection,
    columns: Ints,
    weights: list[Float32],
) -> tuple[Float32, Ints, Float64]:
    """The uncentred features, the groups in this block, and their sums of the first view."""
    found = columns >= 0
    normalised = log_normalise(block[:, columns[found]], factors, kind)
    capped = np.minimum(normalised.data, projection.caps[found].take(normalised.indices))
    arrays = normalised.indices, normalised.indptr
    values = [
        sparse.csr_matrix((view.transformed(capped), *arrays), normalised.shape)
        for view in projection.views
    ]
    present, sums = group_sums(values[0], groups)
    return np.hstack([multiply(*pair) for pair in zip(values, weights, strict=True)]), present, sums


def fit_projection(
    tissue: Tissue, sample: GeneSample, columns: Ints, groups: Ints, rng: np.random.Generator
) -> Projection:
    """Two views: the strongest variation, and the most coherent, which may be faint or rare.

    `groups` are the spots' batches.
    """
    rows, step = sample.graph.rows, sample.graph.step
    variances = sample.variances[columns]
    caps = sample.means[columns] + _CAP * np.sqrt(variances + sample.between[columns])
    values, caps = sample.take(columns), caps.astype(np.float32)
    np.minimum(values.data, caps[values.indices], out=values.data)
    evenly = np.full((len(rows), 1), 1 / len(rows))
    means: Floats = multiply_transposed(values, evenly).T
    depths = DEPTHS if tissue.kind == "counts" else DEPTHS[:1]
    design = depth_design(tissue.summary.spot_totals[rows], depths)
    if tissue.kind == "counts":
        totals = tissue.summary.gene_totals
        expected = poisson_means(totals[columns] / totals.sum(), sample.target_total)
        means = expected * means / (multiply_transposed(design, evenly).T @ expected)
    data, spreads = Centred(values, design, means), gene_spreads(variances)

    codes = np.unique(groups[rows], return_inverse=True)[1]
    sizes = np.bincount(codes)
    members = membership(codes, len(sizes))
    differences = (group_sums(values, codes)[1] - members @ design @ means) / sizes[:, None]
    # With few genes, the first view already spans most of them.
    two_views = len(rows) >= _SPOTS_PER_GENE * len(columns) and len(columns) > 2 * N_AXES
    within = data.less(members.T, differences)
    scales, smoothing = (1 / spreads, step) if two_views or codes.any() else (spreads**0, None)
    axes = principal_axes(within, rng, scales, smoothing)
    smoothed = multiply(step, within.times(axes * scales[:, None]))
    effect = fit_batch_effect(spreads, axes / scales[:, None], smoothed)
    pairs = [(scales, axes)]
    if smoothing is not None:
        strong = principal_axes(data.less(members.T, effect.estimate(differences, sizes)), rng)
        pairs = [(spreads**0, strong), *pairs][: 1 + two_views]
    views = [
        View("log", 1, *(array.astype(np.float32) for array in (means, *pair))) for pair in pairs
    ]
    return Projection(tissue.genes[columns], sample.target_total, caps, depths, views, effect)
