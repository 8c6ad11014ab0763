"""Three views of each spot's expression, side by side in one feature vector.

The first is the principal components of normalised expression. The second is the directions in
which scaled genes vary most once they are smoothed, which finds faint but coherent signals. The
third is the first under a milder logarithm, where high counts matter more than stray molecules.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zonate.counts.matching import match_genes
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.counts.summary import Kind
from zonate.domains.survey import Part, Survey
from zonate.numerics.products import multiply, multiply_transposed
from zonate.tissue import Tissue

N_VIEWS = 3
_VIEW_WIDTH = 24
_SEARCH_WIDTH = 32
_POWER_STEPS = 6
_CAP = 10  # standard deviations above the mean
_PSEUDOCOUNT = 4  # of the third view


@dataclass(frozen=True)
class Loadings:
    genes: np.ndarray  # names, the most spatial first
    axes: np.ndarray  # genes x features, orthonormal within each view
    scales: np.ndarray  # what the second view multiplies each gene by
    means: np.ndarray  # of the normalised values, and of the milder ones
    caps: np.ndarray  # normalised values are cut off here
    target_total: float


def views(features: np.ndarray) -> list[np.ndarray]:
    return np.split(features, N_VIEWS, axis=1)


def first_two(features: np.ndarray) -> np.ndarray:
    """Without the third view, which is too like the first to share a covariance with it."""
    return features[..., : 2 * features.shape[-1] // N_VIEWS]


def leading(features: np.ndarray, width: int) -> list[np.ndarray]:
    """The first columns of each of the first two views."""
    return [view[:, :width] for view in np.split(first_two(features), 2, axis=1)]


def fit_loadings(tissue: Tissue, found: Survey, rng: np.random.Generator) -> Loadings:
    """Uses up the survey's sample, whose values are capped in place and then let go."""
    # The floor keeps the rarest genes from being scaled up without bound.
    scales = 1 / np.sqrt(found.variances + 0.1 * np.median(found.variances))
    caps = (found.means + _CAP * np.sqrt(found.variances)).astype(np.float32)
    parts, ones = found.parts, np.ones(len(scales))
    for part in parts:
        np.minimum(part.values.data, caps[part.values.indices], out=part.values.data)
    means = _measure_means(parts)
    usual = _principal_axes(parts, [(ones, False), (scales, True)], rng)
    for part in parts:
        _soften(part.values.data, tissue.kind)
    means = np.array([means, _measure_means(parts)])
    axes = np.hstack(usual + _principal_axes(parts, [(ones, False)], rng), dtype=np.float32)
    parts.clear()
    return Loadings(tissue.genes[found.columns], axes, scales, means, caps, found.target_total)


def _soften(values: np.ndarray, kind: Kind) -> None:
    """Turn log(1 + x) into log(1 + x / pseudocount), in place. Scaled values have no x."""
    if kind != "scaled":
        np.expm1(values, out=values)
        values /= _PSEUDOCOUNT
        np.log1p(values, out=values)


def _measure_means(parts: list[Part]) -> np.ndarray:
    """Bring each part's means up to date with its values, and return the means over all."""
    sizes = [part.values.shape[0] for part in parts]
    for part, n in zip(parts, sizes, strict=True):
        part.means[:] = multiply_transposed(part.values, np.full((n, 1), 1 / n))[:, 0]
    return np.average([part.means for part in parts], axis=0, weights=sizes)


def project(loadings: Loadings, tissue: Tissue, rows: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The features of these ascending rows, each put at its `place`. Genes may be missing."""
    columns = match_genes(loadings.genes, tissue.genes)
    found = columns >= 0
    axes = views(loadings.axes[found])
    if not found.all():
        # Least squares restores the length that the axes lose with the missing genes.
        axes = [np.linalg.pinv(view, rcond=0.2).T for view in axes]
    axes[1] = axes[1] * loadings.scales[found, None]
    weights = np.zeros((len(tissue.genes), loadings.axes.shape[1]), np.float32)
    weights[columns[found]] = np.hstack(axes)
    caps = np.zeros(len(tissue.genes), np.float32)
    caps[columns[found]] = loadings.caps[found]
    usual, mild = loadings.means[:, found]
    centre = np.concatenate([usual @ axes[0], usual @ axes[1], mild @ axes[2]], dtype=np.float32)
    factors = depth_factors(tissue.summary.spot_totals[rows], loadings.target_total)
    features = np.empty((len(rows), len(centre)), np.float32)
    done = 0
    for block in tissue.counts.select(rows).map(
        _project_block, tissue.kind, caps, weights, per_row=[factors], step="Projecting expression"
    ):
        features[place[done : done + len(block)]] = block - centre
        done += len(block)
    return features


def _project_block(
    block: sparse.csr_matrix, factors: np.ndarray, kind: Kind, caps: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    values = log_normalise(block, factors, kind)
    capped = np.minimum(values.data, caps.take(values.indices))
    values = sparse.csr_matrix((capped, block.indices, block.indptr), block.shape)
    usual = multiply(values, first_two(weights))
    _soften(values.data, kind)
    return np.hstack([usual, multiply(values, views(weights)[2])])


def _principal_axes(
    parts: list[Part], wanted: list[tuple[np.ndarray, bool]], rng: np.random.Generator
) -> list[np.ndarray]:
    """Axes for each pair of gene scales and whether to smooth, by one subspace iteration."""
    width = min(_SEARCH_WIDTH, len(parts[0].means))
    stretch = np.column_stack([scales for scales, _ in wanted]).repeat(width, axis=1)
    smoothed = [slice(i * width, (i + 1) * width) for i, (_, on) in enumerate(wanted) if on]
    backward = [part.graph.step.T.tocsr() for part in parts]
    images = list(rng.standard_normal((len(wanted), len(stretch), width)))
    for _ in range(_POWER_STEPS):
        basis = np.hstack([np.linalg.qr(image)[0] for image in images])
        weights, total = (basis * stretch).astype(np.float32), np.zeros(basis.shape)
        for part, back in zip(parts, backward, strict=True):
            scores = multiply(part.values, weights) - part.means @ weights
            for view in smoothed:
                scores[:, view] = multiply(back, multiply(part.graph.step, scores[:, view]))
            total += multiply_transposed(part.values, scores)
            total -= np.outer(part.means, scores.sum(axis=0))
        images = np.split(total * stretch, len(wanted), axis=1)
    return [np.linalg.svd(image, full_matrices=False)[0][:, :_VIEW_WIDTH] for image in images]
