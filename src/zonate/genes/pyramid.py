"""Gaussian kernels at doubling widths, each on a grid just fine enough for it.

Every kernel links a node with a bounded number of others, so the whole pyramid is linear in
spots, yet its finest level still tells neighbouring cells apart.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from zonate.arrays import Float32, Float64, Ints
from zonate.genes.geometry import cell_means, grid_cells, principal_frame, spread_evenly
from zonate.numerics.jit import kernel

_FINEST_WIDTH = 0.75  # in spot spacings
_REACH = 2.2  # in kernel widths
_SAMPLE = 10_000
# A level with so few nodes is cheap, and gets a grid twice as fine.
_SMALL_LEVEL = 400
# The widest kernel is the first that gives a typical pair of spots this much weight.
_WIDEST_MEAN = 0.35
# A wider kernel that links hardly any more pairs, as across empty space, adds nothing.
_LEAST_GROWTH = 1.3
# Centring a kernel matters only if some spot is linked with this share of the tissue.
_BROAD_SHARE = 0.005


@dataclass(frozen=True)
class Level:
    """A kernel between spots that is 1 within a node, and `links` between nodes."""

    parent: Ints  # the node of each node of the level below, or of each spot
    sizes: Float64  # spots in each node
    links: sparse.csr_matrix  # each pair once
    broad: bool
    total: float  # the sum of K over pairs of different spots
    squares: float  # the same for K², once K is centred
    cubes: float  # and for K³
    triangles: float  # the sum of K[i, j] K[j, k] K[k, i]


@dataclass(frozen=True)
class Pyramid:
    order: Ints  # the spots, in the order that the first level expects
    points: Float64  # in that order
    spacing: float
    levels: list[Level]

    def spot_nodes(self, most: float) -> Ints:
        """Each ordered spot's node, at the finest level with at most `most` nodes."""
        node: Ints = np.arange(len(self.order), dtype=np.int32)
        for level in self.levels:
            node = level.parent[node]
            if len(level.sizes) <= most:
                break
        return node


def build_pyramid(positions: Float64, spacing: float | None = None) -> Pyramid:
    """The positions must not all be the same."""
    points = principal_frame(positions)
    spacing = spacing or typical_spacing(points)
    width = _FINEST_WIDTH * spacing
    parent, _ = grid_cells(points, width / 2)
    order = np.argsort(parent, kind="stable")
    points, parent = points[order], parent[order]
    centres, sizes = points, np.ones(len(points))
    levels: list[Level] = []
    while True:
        nodes, node_sizes = (
            cell_means(centres, parent, sizes),
            np.bincount(parent, sizes).astype(float),
        )
        level = _level(parent, nodes / width, node_sizes)
        if not levels or level.total > _LEAST_GROWTH * levels[-1].total:
            levels.append(level)
            centres, sizes = nodes, node_sizes
        if level.total > _WIDEST_MEAN * len(points) * (len(points) - 1):
            return Pyramid(order, points, spacing, levels)
        width *= 2
        parent, occupied = grid_cells(centres, width)
        if len(occupied) <= _SMALL_LEVEL / 2 ** (points.shape[1] - 1):
            parent, _ = grid_cells(centres, width / 2)


def typical_spacing(points: Float64) -> float:
    """The median distance to the fourth nearest distinct position: about one lattice step."""
    distinct = points[grid_cells(points, 1e-6 * np.abs(points).mean())[1]]
    tree = KDTree(distinct, balanced_tree=False, compact_nodes=False)
    rank = min(4, 2 * points.shape[1], len(distinct) - 1)
    sample = distinct[spread_evenly(len(distinct), _SAMPLE)]
    return float(np.median(tree.query(sample, [rank + 1])[0]))


def _level(parent: Ints, nodes: Float64, sizes: Float64) -> Level:
    """`nodes` are positions in kernel widths."""
    tree = KDTree(nodes, balanced_tree=False, compact_nodes=False)
    first, second = tree.query_pairs(_REACH, output_type="ndarray").astype(np.int32).T
    squared = sum(np.square(axis[first] - axis[second]) for axis in np.ascontiguousarray(nodes.T))
    weights = np.exp(-0.5 * squared, dtype=np.float32)
    links = sparse.csr_matrix((weights, (first, second)), shape=(len(nodes),) * 2)
    return Level(parent, sizes, links, *_kernel_sums(links, sizes))


def _kernel_sums(
    links: sparse.csr_matrix, sizes: Float64
) -> tuple[bool, float, float, float, float]:
    n = sizes.sum()
    sums, scratch = np.tile(sizes, (3, 1)), np.zeros(len(sizes))
    trace_of_cube = _walk(links.data, links.indices, links.indptr, sizes, sums, scratch)
    means, square_means, cube_means = sums / n
    # The centred kernel is K[i, j] - shift[i] - shift[j]. Its rows sum to zero.
    mean = sizes @ means / n
    shift = means - mean / 2
    weighted = sizes * means
    passed_on = weighted + links @ weighted + weighted @ links
    moment = [sizes @ shift**power / n for power in (1, 2, 3)]
    squares = n * (sizes @ square_means - 2 * sizes @ means**2) + (n * mean) ** 2
    cubes = (
        n * sizes @ (cube_means - 6 * square_means * shift + 6 * means * shift**2)
        + 6 * (sizes * shift) @ (passed_on - n * mean * means / 2)
        - n**2 * (2 * moment[2] + 6 * moment[0] * moment[1])
    )
    triangles = (
        trace_of_cube
        - 3 * n * (sizes * means) @ passed_on
        + 3 * n**2 * mean * (sizes @ means**2)
        - (n * mean) ** 3
    )
    # Take out the terms in which a spot is paired with itself.
    own = 1 - 2 * shift
    row_squares = n * (square_means - means**2 + sizes @ means**2 / n - mean**2)
    row_squares -= 2 * (passed_on - n * mean * means)
    return (
        bool(means.max() > _BROAD_SHARE),
        n * n * mean - n,
        squares - sizes @ own**2,
        cubes - sizes @ own**3,
        triangles - 3 * (sizes * own) @ row_squares + 2 * sizes @ own**3,
    )


@kernel
def _walk(
    weights: Float32, others: Ints, indptr: Ints, sizes: Float64, sums: Float64, linked: Float64
) -> float:
    """Add the links' share to the row `sums` of K, K² and K³ (elementwise). Returns tr(K K K)."""
    trace = 0.0
    for first in range(len(sizes)):
        size, start, stop = sizes[first], indptr[first], indptr[first + 1]
        for entry in range(start, stop):
            linked[np.uint32(others[entry])] = weights[entry] * sizes[np.uint32(others[entry])]
        paths = size * size
        for entry in range(start, stop):
            second, weight = np.uint32(others[entry]), np.float64(weights[entry])
            power = 1.0
            for order in range(3):
                power *= weight
                sums[order, first] += power * sizes[second]
                sums[order, second] += power * size
            closing = 0.0
            for onward in range(np.uint64(indptr[second]), np.uint64(indptr[second + 1])):
                closing += weights[onward] * linked[np.uint32(others[onward])]
            paths += linked[second] * (3 * weight * (size + sizes[second]) + 6 * closing)
        for entry in range(start, stop):
            linked[np.uint32(others[entry])] = 0
        trace += size * paths
    return trace
