"""A first look at a sample of the tissue: its spatial genes, and whether it has any structure."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zonate.counts.normalise import depth_factors, log_normalise, typical_total
from zonate.domains.labelling import slice_members
from zonate.errors import InputError
from zonate.genes.score import FEWEST_SPOTS, score_test
from zonate.numerics.jit import kernel
from zonate.numerics.products import map_spans, multiply_transposed
from zonate.spatial.sampling import sample_patches
from zonate.spatial.smoothing import Graph, build_graph
from zonate.tissue import Tissue

_MOST_ENTRIES = 30_000_000
_TESTED_GENES, _TESTED_SPOTS = 32, 30_000
_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Part:
    """One slice of the sample: the chosen genes' normalised values, and their means."""

    values: sparse.csr_matrix
    means: np.ndarray
    graph: Graph


@dataclass(frozen=True)
class Survey:
    columns: np.ndarray  # the chosen genes, by falling Moran's I
    means: np.ndarray
    variances: np.ndarray  # within slices
    target_total: float
    parts: list[Part]


def survey(tissue: Tissue, size: int, n_genes: int, rng: np.random.Generator) -> Survey:
    """Choose the genes on which neighbours agree most. Differences between slices play no part."""
    rows = tissue.occupied
    size = min(size, int(_MOST_ENTRIES / tissue.summary.spot_genes[rows].mean()))
    sample = rows[sample_patches(tissue.positions[rows], tissue.slices[rows], size, rng)]
    target = typical_total(tissue.summary.spot_totals)
    if tissue.kind == "intensities":
        # Their unit is arbitrary, so they are put on the scale of counts: about 2 where not 0.
        target = 2 * typical_total(tissue.summary.spot_genes)
    members = slice_members(tissue, sample)
    graphs = [build_graph(tissue.positions, rows, reorder=False) for rows in members]
    values = [_normalised(tissue, rows, target) for rows in members]
    moments = [_gene_moments(*pair) for pair in zip(values, graphs, strict=True)]
    means, variances, products = np.sum(moments, axis=0) / len(sample)

    varying = np.flatnonzero(variances > 1e-10 * np.square(means))
    if len(varying) == 0:
        raise InputError(
            "No gene varies between spots once their depth is allowed for; give more genes."
        )
    common = varying[tissue.summary.gene_spots[varying] >= FEWEST_SPOTS]
    genes = common if len(common) else varying
    columns = genes[np.argsort(-products[genes] / variances[genes], kind="stable")[:n_genes]]
    parts = [
        Part(matrix[:, columns], (sums[0, columns] / matrix.shape[0]).astype(np.float32), graph)
        for matrix, sums, graph in zip(values, moments, graphs, strict=True)
    ]
    return Survey(columns, means[columns], variances[columns], target, parts)


def has_structure(tissue: Tissue, ranked: np.ndarray) -> bool:
    """Whether one of the first genes is spatial, allowing for their being the best of all genes."""
    columns, members = ranked[:_TESTED_GENES], slice_members(tissue, tissue.occupied)
    threshold = np.log(_FALSE_ALARM / (len(tissue.genes) * len(members)))
    rng = np.random.default_rng(0)
    for rows in members:
        # A strong pattern shows in a sample; a faint one may need every spot.
        for size in sorted({min(len(rows), _TESTED_SPOTS), len(rows)}):
            some = np.sort(rng.choice(rows, size, replace=False))
            evidence = score_test(
                tissue.counts.select(some, columns),
                tissue.summary.gene_spots[columns],
                tissue.positions[some],
                kind=tissue.kind,
                depth=tissue.summary.spot_totals[some] if _has_depth(tissue) else None,
            )
            if (evidence.log_p < threshold).any():
                return True
    return False


def _has_depth(tissue: Tissue) -> bool:
    return tissue.kind in ("counts", "intensities")


def _normalised(tissue: Tissue, rows: np.ndarray, target: float) -> sparse.csr_matrix:
    factors = depth_factors(tissue.summary.spot_totals[rows], target)
    blocks = tissue.counts.select(rows).map(log_normalise, tissue.kind, per_row=[factors])
    return sparse.vstack(list(blocks), format="csr")


def _gene_moments(values: sparse.csr_matrix, graph: Graph) -> np.ndarray:
    """Three rows for one slice: each gene's sum, sum of squares and sum of neighbours' products.

    The last two are about the slice's own mean. `values` has the graph's row order.
    """
    n = values.shape[0]
    links = graph.step.copy()
    links.data[links.indices == np.repeat(np.arange(n), np.diff(links.indptr))] = 0
    arrays = values.data, values.indices, values.indptr, links.data, links.indices, links.indptr
    parts = map_spans(lambda s: _products(*arrays, values.shape[1], s.start, s.stop), n, 2048)
    sums, squares, products = np.sum(parts, axis=0)
    degrees = np.asarray(links.sum(axis=1)) + np.asarray(links.sum(axis=0)).T
    mean = sums / n
    products += mean * (mean * degrees.sum() / 2 - multiply_transposed(values, degrees)[:, 0])
    return np.array([sums, np.maximum(squares - sums * mean, 0), products])


@kernel
def _products(
    data: np.ndarray,
    genes: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    neighbors: np.ndarray,
    link_starts: np.ndarray,
    n_genes: int,
    first: int,
    last: int,
) -> np.ndarray:
    moments, around = np.zeros((3, n_genes)), np.zeros(n_genes, np.float32)
    for row in range(first, last):
        own = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        for e in own:
            around[np.uint32(genes[e])] = 0
        for link in range(link_starts[row], link_starts[row + 1]):
            other, weight = neighbors[link], weights[link]
            if weight > 0:
                for e in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
                    around[np.uint32(genes[e])] += weight * data[e]
        for e in own:
            gene, value = np.uint32(genes[e]), np.float64(data[e])
            moments[0, gene] += value
            moments[1, gene] += value * value
            moments[2, gene] += value * around[gene]
    return moments
