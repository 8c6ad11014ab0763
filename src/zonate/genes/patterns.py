"""Group spatial genes by the pattern that they show, and score each spot for each pattern."""

from itertools import starmap

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

from zonate.arrays import Float32, Float64, Floats, Ints
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.counts.summary import Kind
from zonate.groups import membership
from zonate.numerics.products import multiply, multiply_transposed
from zonate.runtime.memory import require_memory
from zonate.runtime.parallel import cluster_client, map_cluster
from zonate.spatial.neighbors import nearest_neighbors, slice_rows
from zonate.spatial.sampling import sample_patches
from zonate.tissue import Tissue

MOST_PATTERNS = 12
_LEADING_GENES = 500
_COMPONENTS = 30
_NEIGHBORS = 6
_PATCH_SPOTS = 32
_SAMPLE_ENTRIES = 2**25
_SAMPLE_SPOTS = 40_000
# Groups whose mean profiles correlate more than this show one pattern.
_SAME_PATTERN = 0.7


def find_patterns(
    tissue: Tissue, genes: Ints, n_patterns: int | None, random: np.random.Generator
) -> tuple[Ints, Float32]:
    """Each gene's pattern (0 is the largest) and spots x patterns scores. `genes` is best first."""
    included = np.flatnonzero(tissue.summary.included)
    factors = depth_factors(tissue.summary.spot_totals)
    entries_per_spot = tissue.summary.gene_spots[genes].sum() / len(included)
    size = min(_SAMPLE_SPOTS, int(_SAMPLE_ENTRIES / max(entries_per_spot, 1)))
    rows = included[
        sample_patches(
            tissue.positions[included], tissue.slices[included], size, random, _PATCH_SPOTS
        )
    ]
    values = tissue.counts.select(rows, genes).load()
    values = log_normalise(values, factors[rows], tissue.kind)
    slices = np.unique(tissue.slices[rows], return_inverse=True)[1]
    profiles, spreads = _profiles(
        values, _averaging(tissue.positions[rows], slices), slices, n_patterns or 1
    )
    labels = _cluster(profiles, n_patterns)

    require_memory(16 * len(factors) * (labels.max() + 4), "Scoring patterns", "Ask for fewer.")
    weights = np.zeros((len(tissue.genes), labels.max() + 1), np.float32)
    weights[genes, labels] = np.linalg.norm(profiles, axis=1) / spreads
    scores, done = np.empty((len(factors), weights.shape[1]), np.float32), 0
    for block in tissue.counts.map(
        _weighted_sums, weights, tissue.kind, per_row=[factors], step="Scoring patterns"
    ):
        scores[done : done + len(block)] = block
        done += len(block)
    members = [included[own] for own in slice_rows(tissue.slices[included]) if len(own)]
    tasks = ((scores[own], tissue.positions[own]) for own in members)
    client = cluster_client(tissue.counts.source)
    results = starmap(_smooth, tasks) if len(members) == 1 else map_cluster(client, _smooth, tasks)
    squares = np.zeros(scores.shape[1])
    for own, smoothed in zip(members, results, strict=True):
        scores[own] = smoothed
        squares += np.einsum("ij,ij->j", smoothed, smoothed, dtype=np.float64)
    scores /= np.maximum(np.sqrt(squares / len(included)), 1e-30).astype(np.float32)
    return labels, scores


def _smooth(scores: Float32, positions: Float64) -> Float32:
    """One slice's scores, averaged over each spot and its neighbours, and centred."""
    smoothed = (scores + _NEIGHBORS * multiply(_averaging(positions), scores)) / (_NEIGHBORS + 1)
    return smoothed - smoothed.mean(axis=0, dtype=np.float64).astype(np.float32)


def _weighted_sums(
    block: sparse.csr_matrix, factors: Float32, weights: Float32, kind: Kind
) -> Floats:
    return multiply(log_normalise(block, factors, kind), weights)


def _averaging(positions: Float64, slices: Ints | None = None) -> sparse.csr_matrix:
    """The matrix that averages over each spot's neighbours, without the spot itself."""
    index = nearest_neighbors(positions, _NEIGHBORS, slices=slices).index
    weights = np.full(index.size, 1 / _NEIGHBORS, np.float32)
    indptr = np.arange(len(index) + 1) * _NEIGHBORS
    return sparse.csr_matrix((weights, index.ravel(), indptr), shape=(len(index),) * 2)


def _profiles(
    values: sparse.csr_matrix, averaging: sparse.csr_matrix, slices: Ints, fewest: int
) -> tuple[Floats, Floats]:
    """Each gene's loadings on the tissue's main spatial components, and its standard deviation.

    The components come from the covariance between *different* nearby spots, so genes that share
    a cell but not a place are not drawn together.
    """
    members = membership(slices, slices.max() + 1).T
    sizes = np.bincount(slices)[:, None]
    means = (members.T.tocsr() @ values).toarray() / sizes
    squares = np.bincount(values.indices, np.square(values.data), values.shape[1])
    variances = squares - (sizes * means**2).sum(axis=0)
    spreads = np.sqrt(np.maximum(variances, 1e-12))
    leading = values[:, :_LEADING_GENES].toarray()
    leading -= means[:, :_LEADING_GENES].astype(np.float32)[slices]
    leading /= spreads[:_LEADING_GENES].astype(np.float32)
    nearby = multiply(averaging, leading)
    covariance = nearby.T @ leading
    strengths, directions = np.linalg.eigh((covariance + covariance.T) / 2)
    # Noise gives as many negative eigenvalues as positive ones, which sets the bar.
    kept = min(max((strengths > -strengths[0]).sum(), fewest), _COMPONENTS)
    directions = directions[:, -kept:] / np.sqrt(
        np.maximum(strengths[-kept:], abs(strengths[0]) + 1e-12)
    )
    components = (nearby @ directions + averaging.T @ (leading @ directions)) / 2
    loadings = multiply_transposed(values, components) - means.T @ (members.T @ components)
    return loadings / spreads[:, None], spreads


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)


def _centres(profiles: Floats, labels: Ints) -> Floats:
    return _unit(np.array([profiles[labels == label].sum(axis=0) for label in np.unique(labels)]))


def _cut(tree: Float64, count: int) -> Ints:
    """Exactly `count` groups. Merges are ranked, since equal heights would give fewer."""
    ranked = np.c_[tree[:, :2], np.arange(1, len(tree) + 1), tree[:, 3]]
    return hierarchy.fcluster(ranked, len(tree) - count + 1.5, "distance") - 1


def _cluster(profiles: Floats, n_patterns: int | None) -> Ints:
    """Ward's tree over the leading genes, cut where patterns would start to repeat."""
    if len(profiles) == 1:
        return np.zeros(1, int)
    leading = profiles[: max(_LEADING_GENES, n_patterns or 0)]
    tree = hierarchy.linkage(_unit(leading), "ward")
    for count in [n_patterns] if n_patterns else range(min(MOST_PATTERNS, len(leading)), 0, -1):
        cut = _cut(tree, count)
        centres = _centres(leading, cut)
        if np.triu(centres @ centres.T, 1).max() < _SAME_PATTERN:
            break
    labels = (profiles @ centres.T).argmax(axis=1)
    # Each group keeps its most typical gene, so that none ends up empty.
    for label in range(len(centres)):
        group = np.flatnonzero(cut == label)
        labels[group[(_unit(leading[group]) @ centres[label]).argmax()]] = label
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
