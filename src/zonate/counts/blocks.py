"""A spots x genes matrix seen as blocks of rows, wherever it is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from zonate.arrays import Ints
from zonate.runtime.parallel import cluster_client, map_cluster
from zonate.runtime.progress import track

T = TypeVar("T")

_BLOCK_ENTRIES = 2**23


def block_rows(n_genes: int) -> int:
    return int(np.clip(_BLOCK_ENTRIES // max(n_genes, 1), 1024, 16384))


@dataclass(frozen=True)
class Counts:
    """A lazy selection of rows and genes. Every block is float32 CSR without duplicate entries.

    `source` is anything that can be sliced by rows: CSR, dense, a backed dataset or a Dask
    array. Blocks may share memory with it, so they must never be written to.
    """

    source: Any
    rows: Ints | None = None  # ascending
    genes: Ints | None = None

    @property
    def shape(self) -> tuple[int, int]:
        n_rows, n_genes = self.source.shape
        return (
            n_rows if self.rows is None else len(self.rows),
            n_genes if self.genes is None else len(self.genes),
        )

    def select(self, rows: Ints | None = None, genes: Ints | None = None) -> "Counts":
        """Narrow to ascending row numbers, and to gene numbers in any order. Reads nothing."""
        narrowed = self
        if rows is not None and len(rows) < self.shape[0]:
            narrowed = replace(narrowed, rows=rows if self.rows is None else self.rows[rows])
        if genes is not None and not np.array_equal(genes, np.arange(self.shape[1])):
            narrowed = replace(narrowed, genes=genes if self.genes is None else self.genes[genes])
        return narrowed

    def map(
        self,
        func: Callable[..., T],
        *shared: Any,
        per_row: Sequence[NDArray[Any]] = (),
        step: str = "Reading counts",
    ) -> Iterator[T]:
        """`func(block, *(array[the block's rows] for array in per_row), *shared)`, in row order."""
        spans = self._spans()
        tasks = (
            (func, self._fetch(stored), rows, self.genes, *(a[span] for a in per_row), *shared)
            for stored, rows, span in spans
        )
        return track(map_cluster(cluster_client(self.source), _apply, tasks), step, len(spans))

    def load(self) -> sparse.csr_matrix:
        """The whole selection in memory."""
        if self.shape[0] == 0:
            return sparse.csr_matrix(self.shape, dtype=np.float32)
        return sparse.vstack(list(self.map(_identity)), format="csr")

    def _spans(self) -> list[tuple[slice, Ints | None, slice]]:
        """For each block: its rows in the source, those kept, and its rows in the selection."""
        # Edges depend on the shape alone, so sums agree however the matrix is stored.
        n_rows, n_genes = self.source.shape
        size = block_rows(n_genes)
        spans: list[tuple[slice, Ints | None, slice]] = []
        for start in range(0, n_rows, size):
            stored = slice(start, min(start + size, n_rows))
            if self.rows is None:
                spans.append((stored, None, stored))
                continue
            first, last = np.searchsorted(self.rows, [stored.start, stored.stop])
            if last > first:
                kept = None if last - first == size else self.rows[first:last] - start
                spans.append((stored, kept, slice(first, last)))
        return spans

    def _fetch(self, rows: slice) -> Any:
        if sparse.issparse(self.source):
            return _row_view(self.source, rows)
        block = self.source[rows]
        if hasattr(block, "dask") and cluster_client(block) is None:
            return block.compute(scheduler="synchronous")
        return block


def _csr(data: NDArray[Any], indices: Ints, indptr: Ints, n_genes: int) -> Any:
    # SciPy's constructor copies any array that is a small view of a larger one.
    block = sparse.csr_matrix((len(indptr) - 1, n_genes), dtype=data.dtype)
    block.data, block.indices, block.indptr = data, indices, indptr
    return block


def _row_view(matrix: Any, rows: slice) -> sparse.csr_matrix:
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    span = slice(indptr[0], indptr[-1])
    return _csr(matrix.data[span], matrix.indices[span], indptr - indptr[0], matrix.shape[1])


def _apply(
    func: Callable[..., T],
    block: Any,
    rows: Ints | None,
    genes: Ints | None,
    *args: Any,
) -> T:
    if not sparse.issparse(block):
        block = sparse.csr_matrix(np.asarray(block, dtype=np.float32))
    block = block.tocsr()
    # One set of array types means one compiled version of each kernel.
    block = _csr(
        np.require(block.data, np.float32, ["C", "W"]),
        np.require(block.indices, np.int32, ["C", "W"]),
        np.require(block.indptr, np.int32, ["C", "W"]),
        block.shape[1],
    )
    if rows is not None:
        block = block[rows]
    if genes is not None:
        block = block[:, genes]
    if not block.has_canonical_format:
        block = block.copy()
        block.sum_duplicates()
    return func(block, *args)


def _identity(block: sparse.csr_matrix) -> sparse.csr_matrix:
    return block
