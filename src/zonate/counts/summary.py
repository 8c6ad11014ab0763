"""One pass over a matrix: its totals, and what kind of values it holds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from zonate.counts.blocks import Counts
from zonate.numerics.jit import kernel

Kind = Literal["counts", "intensities", "log", "scaled"]

# Log-normalised expression stays below this even in base 2; linear scales run far above it.
_LARGEST_LOG = 25.0


@dataclass(frozen=True)
class Summary:
    spot_totals: np.ndarray
    spot_genes: np.ndarray  # non-zero entries in each row
    gene_totals: np.ndarray
    gene_spots: np.ndarray  # non-zero entries in each column
    smallest: float
    largest: float
    n_fractional: int

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.spot_totals).all())

    @property
    def mostly_whole(self) -> bool:
        return self.n_fractional <= 0.01 * self.gene_spots.sum()

    @property
    def kind(self) -> Kind:
        """Counts, other linear values, values on a log scale, or centred values."""
        if self.smallest < 0:
            return "scaled"
        if self.n_fractional == 0:
            return "counts"
        return "intensities" if self.largest > _LARGEST_LOG or self.mostly_whole else "log"


def summarise(counts: Counts) -> Summary:
    n_genes = counts.shape[1]
    gene_totals, gene_spots = np.zeros(n_genes), np.zeros(n_genes, np.int64)
    spot_totals, spot_genes = [], []
    smallest, largest, n_fractional = 0.0, 0.0, 0
    for totals, genes, column_totals, spots, low, high, fractional in counts.map(_summarise_block):
        spot_totals.append(totals)
        spot_genes.append(genes)
        gene_totals += column_totals
        gene_spots += spots
        smallest, largest = min(smallest, low), max(largest, high)
        n_fractional += fractional
    per_spot = np.concatenate(spot_totals), np.concatenate(spot_genes)
    return Summary(*per_spot, gene_totals, gene_spots, smallest, largest, n_fractional)


def _summarise_block(block: sparse.csr_matrix) -> tuple:
    extremes = float(block.data.min(initial=0)), float(block.data.max(initial=0))
    *sums, n_fractional = _tally(block.data, block.indices, block.indptr, block.shape[1])
    return *sums, *extremes, n_fractional


@kernel
def _tally(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n_genes: int) -> tuple:
    n_rows = len(indptr) - 1
    spot_totals, spot_genes = np.zeros(n_rows), np.zeros(n_rows, np.int32)
    gene_totals, gene_spots = np.zeros(n_genes), np.zeros(n_genes, np.int64)
    n_fractional = 0
    for row in range(n_rows):
        total, seen = 0.0, 0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value, gene = data[entry], np.uint32(indices[entry])
            total += value
            seen += value != 0
            gene_totals[gene] += value
            gene_spots[gene] += value != 0
            n_fractional += value != np.floor(value)
        spot_totals[row], spot_genes[row] = total, seen
    return spot_totals, spot_genes, gene_totals, gene_spots, n_fractional
