"""The depths that a gene may follow without being spatial."""

import numpy as np
from scipy import sparse

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.genes.geometry import spread_evenly
from zonate.genes.pyramid import Pyramid
from zonate.groups import membership

# Values are capped at a multiple of the fifth largest, so that a few wild ones cannot rule a fit.
OUTLIERS = 4
OUTLIER_FACTOR = 2.0

_STEADY_SHARE = 0.6
_VOTING_GENES = 500
_VOTING_SPOTS = 10_000
_WIDER_NODES = (800, 80)
_ROUNDS = 3
_CLEAR_Z = 2.0
_MISLED_SHARE = 0.2


def given_depths(depth: Float64) -> Float64:
    """A constant, the depth, and a saturating curve between them."""
    return _relative([np.sqrt(depth), depth])


def estimated_depths(
    counts: Counts, gene_spots: Ints, pyramid: Pyramid, logged: bool, zeros: Float32
) -> Float64:
    """A constant, the total of the steadiest genes, and a wider total, in the pyramid's order.

    `zeros` is the value that stands for nothing seen, in each gene.
    """
    voters, nodes, values = _voting_sample(counts, gene_spots, pyramid)
    values = np.expm1(values) if logged else values - zeros[voters]
    steady, distorting = choose_genes(_halves(values, nodes))
    members = np.zeros((2, counts.shape[1]), np.float32)
    members[0, voters[steady]] = members[1] = 1
    members[1, voters[distorting]] = 0
    totals = np.hstack(list(counts.map(_totals, members, logged, step="Measuring depth")))
    totals = np.maximum(totals - (members @ zeros)[:, None], 0)
    return _relative(list(totals[:, pyramid.order]))


def scaled_zeros(counts: Counts) -> tuple[Float32, Float64]:
    """What scaling made of zero in each gene, and so each spot's number of genes seen."""
    zeros = np.min(list(counts.map(_lowest, step="Measuring depth")), axis=0)
    return zeros, np.concatenate(list(counts.map(_n_above, zeros, step="Measuring depth")))


def _voting_sample(
    counts: Counts, gene_spots: Ints, pyramid: Pyramid
) -> tuple[Ints, list[Ints], Float32]:
    """The most widely seen genes, a sample's nodes at each size, and its spots x genes values."""
    voters = np.flatnonzero(gene_spots >= max(np.sort(gene_spots)[-_VOTING_GENES:][0], 1))
    # Every gene of a scaled matrix is seen everywhere.
    voters = voters[spread_evenly(len(voters), 2 * _VOTING_GENES)]
    n = len(pyramid.order)
    smallest = pyramid.spot_nodes(n / 2.5)
    n_nodes = int(smallest.max()) + 1
    sample = np.flatnonzero(
        np.isin(smallest, spread_evenly(n_nodes, max(n_nodes * _VOTING_SPOTS // n, 1)))
    )
    rows = np.sort(pyramid.order[sample])
    values = counts.select(rows, voters).load().toarray()
    nodes = [smallest, *(pyramid.spot_nodes(min(most, n / 8)) for most in _WIDER_NODES)]
    in_order = np.searchsorted(rows, pyramid.order[sample])
    return voters, [node[sample] for node in nodes], values[in_order]


def choose_genes(halves: list[Float32]) -> tuple[Bools, Bools]:
    """The majority of genes that stay most nearly in proportion, and any that distort the total.

    This is trimmed least squares. It starts with a vote for each gene, so that a few abundant
    spatial genes cannot pass for the norm, and ends with a vote for each molecule, which is less
    noisy. `halves` holds 2 x nodes x genes sums, for each size of node.
    """
    totals = np.maximum(halves[0].sum(axis=(0, 1)), 1e-20)
    shares = [sums / totals for sums in halves]
    by_gene = totals / np.maximum(totals, np.median(totals) / 4)
    steady = np.ones(len(totals), bool)
    for _ in range(_ROUNDS):
        size = _departures(shares, steady * by_gene)[0]
        steady = size <= np.quantile(size, _STEADY_SHARE)
    for votes in [by_gene, totals]:
        z = _departures(shares, steady * votes)[1]
        steady = z <= np.quantile(z, _STEADY_SHARE)
    return steady, _distorting(shares, steady * totals, totals)


def _distorting(shares: list[Float32], steady: Float32, totals: Float32) -> Bools:
    """The genes that depart from the steady ones, if they drag the total along with them.

    They do if many genes seem to vary only against the total, or if the total itself departs
    much further than a typical gene. In most real tissue neither holds, and the total is kept.
    """
    with_total = [np.dstack([share, share @ (totals / totals.sum())]) for share in shares]
    size, z = _departures(with_total, np.r_[steady, np.float32(0)])
    departs = z[:-1] > _CLEAR_Z
    misleads = (_departures(shares, totals)[1] > _CLEAR_Z).mean() - departs.mean() > _MISLED_SHARE
    strays = z[-1] > 3 * _CLEAR_Z and size[-1] > 2 * np.median(np.abs(size[:-1]))
    return departs & (misleads or strays) & (steady == 0)


def _departures(shares: list[Float32], votes: Float32) -> tuple[Float32, Float32]:
    """How far each gene is from the weighted mean of all: as a variance, and as a z-score."""
    sizes, zs = [], []
    for share in shares:
        first, second = share - (share @ (votes / votes.sum()))[:, :, None]
        shared = np.einsum("ng,ng->g", first, second)
        noise = np.square(first - second)
        sizes.append(shared * len(first))
        zs.append(shared / np.sqrt(np.einsum("ng,ng->g", noise, noise) / 12 + 1e-36))
    return np.sum(sizes, axis=0), np.max(zs, axis=0)


def _halves(values: Float32, nodes: list[Ints]) -> list[Float32]:
    """Sums over alternate spots of each node. The two share its pattern, but not their noise."""
    halves = []
    for codes in nodes:
        node = np.unique(codes, return_inverse=True)[1]
        half = np.empty(len(node), int)
        half[np.argsort(node, kind="stable")] = np.arange(len(node)) % 2
        n_nodes = int(node.max()) + 1
        sums = membership(half * n_nodes + node, 2 * n_nodes) @ values
        halves.append(sums.reshape(2, n_nodes, -1))
    return halves


def _lowest(block: sparse.csr_matrix) -> Float32:
    return block.toarray().min(axis=0)


def _n_above(block: sparse.csr_matrix, zeros: Float32) -> Float64:
    return (block.toarray() > zeros).sum(axis=1, dtype=np.float64)


def _totals(block: sparse.csr_matrix, members: Float32, logged: bool) -> Float64:
    block = block.expm1() if logged else block
    return np.array([block @ genes for genes in members], np.float64)


def _relative(depths: list[Float64]) -> Float64:
    columns = [np.ones(len(depths[0]))]
    for depth in depths:
        cap = OUTLIER_FACTOR * np.partition(depth, -OUTLIERS - 1)[-OUTLIERS - 1]
        capped = np.minimum(depth, cap) if cap > 0 else columns[0]
        columns.append(capped / capped.mean())
    return np.column_stack(columns)
