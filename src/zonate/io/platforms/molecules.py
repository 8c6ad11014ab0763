"""Add up Stereo-seq's rows of (gene, x, y, count) into square bins or cells, piece by piece."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from zonate.arrays import Float64, Ints

_LEAST_MERGED = 2**22


@dataclass(frozen=True)
class Tally:
    """Counts of some spots and genes, each known by a key."""

    spots: Ints
    genes: NDArray[Any]  # names or numbers
    counts: sparse.csr_matrix
    moments: Float64 | None = None  # per spot, the molecules' sums of 1, x, y and x² + y²


def bin_keys(x: Ints, y: Ints, size: int) -> Ints:
    column, row = ((axis // size).astype(np.int64) for axis in (x, y))
    return (column << 32) + (row + 2**31)


def bin_places(keys: Ints, size: int, *, stored: bool) -> tuple[pa.ChunkedArray, Float64]:
    """Each bin's name, which is its lowest corner, and its centre, in nanoballs.

    A file that was `stored` in bins counts either in bins or in nanoballs, as its tool chose.
    In nanoballs, all its places are whole bins apart.
    """
    corners = np.column_stack([keys >> 32, (keys & 0xFFFFFFFF) - 2**31])
    if stored and not ((corners - corners[:1]) % size).any():
        corners //= size
    corners *= size
    x, y = (pa.chunked_array([axis]).cast(pa.string()) for axis in corners.T)
    return pc.binary_join_element_wise(x, y, "_"), corners + (size - 1) / 2


def tally(
    keys: Ints,
    gene_codes: Ints,
    genes: NDArray[Any],
    counts: NDArray[Any],
    positions: tuple[Ints, Ints] | None = None,
) -> Tally:
    rows, spots = pd.factorize(keys)
    counts = counts.astype(np.float32, copy=False)
    matrix = sparse.csr_matrix((counts, (rows, gene_codes)), (len(spots), len(genes)))
    if positions is None:
        return Tally(spots, genes, matrix)
    x, y = (axis.astype(np.float64) for axis in positions)
    sums = [np.bincount(rows, counts * term, len(spots)) for term in (1, x, y, x * x + y * y)]
    return Tally(spots, genes, matrix, np.column_stack(sums))


def add_up(pieces: Iterable[Tally]) -> Tally:
    """The sum of at least one piece, with spots in the order of their keys."""
    pieces = iter(pieces)
    total, waiting, n_waiting = next(pieces), [], 0
    for piece in pieces:
        waiting.append(piece)
        n_waiting += piece.counts.nnz
        # Merging once the pile is a fixed share of the total keeps time and memory linear.
        if n_waiting > max(_LEAST_MERGED, total.counts.nnz // 3):
            total, n_waiting = _merge(total, waiting), 0
    if waiting:
        total = _merge(total, waiting)
    order = np.argsort(total.spots)
    moments = None if total.moments is None else total.moments[order]
    return Tally(total.spots[order], total.genes, total.counts[order], moments)


def _merge(total: Tally, waiting: list[Tally]) -> Tally:
    """Add the waiting pieces to the total. Both are used up."""
    # Keys are numbered as they first appear, so the total keeps its own numbers.
    rows, spots = pd.factorize(np.concatenate([part.spots for part in (total, *waiting)]))
    columns, genes = pd.factorize(np.concatenate([part.genes for part in (total, *waiting)]))
    moments: NDArray[Any] | None = None
    if total.moments is not None:
        stacked = np.concatenate([part.moments for part in (total, *waiting)])  # type: ignore[misc]
        moments = np.column_stack([np.bincount(rows, term) for term in stacked.T])
    n_entries = sum(part.counts.nnz for part in waiting)
    values = np.empty(n_entries, np.float32)
    row_of, column_of = np.empty((2, n_entries), np.int32)
    rows, columns, start = rows[len(total.spots) :], columns[len(total.genes) :], 0
    while waiting:
        block = waiting.pop(0).counts
        span = slice(start, start := start + block.nnz)
        values[span], column_of[span] = block.data, columns[block.indices]
        row_of[span] = np.repeat(rows[: block.shape[0]], np.diff(block.indptr))
        rows, columns = rows[block.shape[0] :], columns[block.shape[1] :]
    added = sparse.csr_matrix((values, (row_of, column_of)), (len(spots), len(genes)))
    del values, row_of, column_of
    total.counts.resize(added.shape)
    return Tally(spots, genes, total.counts + added, moments)
