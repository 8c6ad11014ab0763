"""A sample of the tissue, and its genes ranked by Moran's I."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.counts.normalise import depth_factors, log_normalise, typical_total
from zonate.domains.labelling import slice_members
from zonate.errors import InputError
from zonate.genes.score import FEWEST_SPOTS
from zonate.numerics.jit import kernel
from zonate.numerics.products import map_spans, multiply_transposed
from zonate.spatial.sampling import sample_patches
from zonate.spatial.smoothing import SmoothingGraph, build_graph
from zonate.tissue import Tissue

_MOST_ENTRIES = 30_000_000


@dataclass(frozen=True)
class GeneSample:
    """The log-normalised values of some spots, slice by slice, and each gene's moments."""

    graph: SmoothingGraph  # of all the slices, which it never links
    values: list[sparse.csr_matrix]
    target_total: float
    usable: Bools
    means: Float64
    variances: Float64  # within slices
    autocovariances: Float64  # between neighbours, about their slice's mean
    between: Float64  # the variance of the slices' means

    def ranked(self, *, across_slices: bool = False) -> Ints:
        """The usable genes by falling Moran's I: autocovariance over variance."""
        genes = np.flatnonzero(self.usable)
        between = across_slices * self.between[genes]
        morans_i = (self.autocovariances[genes] + between) / (self.variances[genes] + between)
        return genes[np.argsort(-morans_i, kind="stable")]

    def take(self, columns: Ints) -> sparse.csr_matrix:
        """These genes' values. The others' are let go."""
        return sparse.vstack([self.values.pop(0)[:, columns] for _ in range(len(self.values))])


def sample_genes(tissue: Tissue, size: int, rng: np.random.Generator) -> GeneSample:
    rows = tissue.occupied
    size = min(size, int(_MOST_ENTRIES / tissue.summary.spot_genes[rows].mean()))
    sample = rows[sample_patches(tissue.positions[rows], tissue.slices[rows], size, rng)]
    target = typical_total(tissue.summary.spot_totals)
    if tissue.kind == "intensities":
        # Their unit is arbitrary, so they are put on the scale of counts: about 2 where not 0.
        target = 2 * typical_total(tissue.summary.spot_genes)
    members = slice_members(tissue, sample)
    steps = [build_graph(tissue.positions, rows, reorder=False).step for rows in members]
    values = [_normalised(tissue, rows, target) for rows in members]
    moments = [_gene_moments(*pair) for pair in zip(values, steps, strict=True)]
    means, variances, autocovariances, squared_means = np.sum(moments, axis=0) / len(sample)

    varying = variances > 1e-10 * np.square(means)
    if not varying.any():
        raise InputError(
            "No gene varies between spots once their depth is allowed for; give more genes."
        )
    common = varying & (tissue.summary.gene_spots >= FEWEST_SPOTS)
    graph = SmoothingGraph(np.concatenate(members), sparse.block_diag(steps, "csr"))
    usable, between = common if common.any() else varying, squared_means - np.square(means)
    return GeneSample(graph, values, target, usable, means, variances, autocovariances, between)


def _normalised(tissue: Tissue, rows: Ints, target: float) -> sparse.csr_matrix:
    factors = depth_factors(tissue.summary.spot_totals[rows], target)
    blocks = tissue.counts.select(rows).map(log_normalise, tissue.kind, per_row=[factors])
    return sparse.vstack(list(blocks), format="csr")


def _gene_moments(values: sparse.csr_matrix, step: sparse.csr_matrix) -> Float64:
    """Summed over one slice's spots: value, squared deviation, neighbours' product, mean²."""
    n = values.shape[0]
    links = step.copy()
    links.data[links.indices == np.repeat(np.arange(n), np.diff(links.indptr))] = 0

    def part(rows: slice) -> Float64:
        return _morans_sums(
            *(values.data, values.indices, values.indptr),
            *(links.data, links.indices, links.indptr),
            *(values.shape[1], rows.start, rows.stop),
        )

    sums, squares, products = np.sum(map_spans(part, n, 2048), axis=0)
    degrees = np.asarray(links.sum(axis=1)) + np.asarray(links.sum(axis=0)).T
    mean = sums / n
    products += mean * (mean * degrees.sum() / 2 - multiply_transposed(values, degrees)[:, 0])
    return np.array([sums, np.maximum(squares - sums * mean, 0), products, sums * mean])


@kernel
def _morans_sums(
    data: Float32,
    genes: Ints,
    starts: Ints,
    weights: Float32,
    neighbors: Ints,
    link_starts: Ints,
    n_genes: int,
    first: int,
    last: int,
) -> Float64:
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
