"""A few genes at a time over all spots, from a matrix that is stored by rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Ints
from zonate.counts.blocks import Counts
from zonate.numerics.jit import kernel

_GROUP_ENTRIES = 2**26


@dataclass(frozen=True)
class Columns:
    """Some genes' values, held as one CSC matrix for each block of rows."""

    genes: Ints
    blocks: list[sparse.csc_matrix]

    def spans(self, width: int) -> list[slice]:
        n = len(self.genes)
        return [slice(start, min(start + width, n)) for start in range(0, n, width)]

    def pool(self, span: slice, node: Ints, n_nodes: int, *, largest: bool = False) -> Float32:
        """Nodes x genes: the sum, or the largest, of the values of each node's spots."""
        pooled = np.zeros((n_nodes, span.stop - span.start), np.float32)
        first_row = 0
        for block in self.blocks:
            indptr = block.indptr[span.start : span.stop + 1]
            _pool(block.data, block.indices, indptr, node[first_row:], largest, pooled)
            first_row += block.shape[0]
        return pooled


def gene_groups(genes: Ints, entries: Ints) -> list[Ints]:
    """Split genes into groups that fit in memory, given the number of non-zeros in each."""
    if len(genes) == 0:
        return []
    n_groups = int(entries.sum()) // _GROUP_ENTRIES + 1
    group = np.cumsum(entries) * n_groups // (entries.sum() + 1)
    return np.split(genes, np.flatnonzero(np.diff(group)) + 1)


def read_columns(counts: Counts, genes: Ints) -> Columns:
    return Columns(genes, list(counts.select(genes=genes).map(_by_column)))


def _by_column(block: sparse.csr_matrix) -> sparse.csc_matrix:
    return block.tocsc()


@kernel
def _pool(
    data: Float32,
    indices: Ints,
    indptr: Ints,
    node: Ints,
    largest: bool,
    pooled: Float32,
) -> None:
    for gene in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[gene]), np.uint64(indptr[gene + 1])):
            row = np.uint32(node[np.uint32(indices[entry])])
            held, value = pooled[row, gene], data[entry]
            pooled[row, gene] = max(held, value) if largest else held + value
