"""A training batch of sparse counts, laid out so that no step has to search or sort it."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from zonate.arrays import Float32, Ints
from zonate.numerics.jit import kernel


class SparseRows(NamedTuple):
    """A CSR matrix. As an embedding bag, its product is fast and repeatable on any device."""

    columns: Tensor
    offsets: Tensor
    values: Tensor | None  # None for all ones

    def times(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns,
            dense.detach(),
            self.offsets,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


class Batch(NamedTuple):
    inputs: SparseRows  # normalised expression, spots x genes
    transposed: SparseRows
    cells: Tensor  # flat places of the non-zero counts, those above one first
    large_genes: Tensor  # the genes of the counts above one
    large_counts: Tensor
    gene_totals: Tensor


def make_batch(
    counts: sparse.csr_matrix, inputs: Float32, rows: Ints, device: torch.device
) -> Batch:
    """`inputs` holds the normalised value of each entry of `counts`, which stores no zeros."""
    arrays = _lay_out(counts.data, inputs, counts.indices, counts.indptr, rows, counts.shape[1])
    tensors = [torch.from_numpy(array).to(device) for array in arrays]
    return Batch(SparseRows(*tensors[:3]), SparseRows(*tensors[3:6]), *tensors[6:])


@kernel
def _lay_out(
    counts: Float32,
    inputs: Float32,
    indices: Ints,
    indptr: Ints,
    rows: Ints,
    n_genes: int,
) -> tuple:
    # A counting sort by gene. Filling the slots moves each gene's start down by one place.
    offsets, gene_offsets = np.zeros(len(rows) + 1, np.int32), np.zeros(n_genes + 2, np.int32)
    for spot, row in enumerate(rows):
        offsets[spot + 1] = offsets[spot] + indptr[row + 1] - indptr[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene_offsets[np.uint32(indices[entry] + 2)] += 1
    for place in range(2, n_genes + 2):
        gene_offsets[place] += gene_offsets[place - 1]

    n = offsets[-1]
    genes, spots, large_genes = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n, np.int32)
    by_spot, by_gene = np.empty(n, np.float32), np.empty(n, np.float32)
    cells, large_counts = np.empty(n, np.int64), np.empty(n, np.float32)
    gene_totals = np.zeros(n_genes, np.float32)
    done = n_large = 0
    for spot, row in enumerate(rows):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, count, value = np.uint32(indices[entry]), counts[entry], inputs[entry]
            genes[done], by_spot[done] = gene, value
            slot = np.uint32(gene_offsets[gene + 1])
            gene_offsets[gene + 1] += 1
            spots[slot], by_gene[slot] = spot, value
            gene_totals[gene] += count
            # Writing to both ends of `cells` avoids a branch that cannot be predicted.
            cells[n_large] = cells[n - 1 - done + n_large] = spot * n_genes + gene
            large_genes[n_large], large_counts[n_large] = gene, count
            n_large += count > 1
            done += 1
    return (
        genes,
        offsets,
        by_spot,
        spots,
        gene_offsets[:-1],
        by_gene,
        cells,
        large_genes[:n_large],
        large_counts[:n_large],
        gene_totals,
    )
