"""Matrices that stay in their files until some rows are asked for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import h5py
import numpy as np
from anndata import AnnData
from anndata.abc import CSRDataset
from scipy import sparse

from zonate.arrays import Ints
from zonate.counts.blocks import block_rows
from zonate.errors import InputError
from zonate.io.faults import blaming
from zonate.runtime.memory import require_memory


@contextmanager
def open_store(path: Path, handle: h5py.File | None = None) -> Iterator[Any]:
    """The root group of an HDF5 file or a Zarr folder, for reading."""
    with blaming(path, RuntimeError, TypeError):
        if handle:
            yield handle
        elif path.is_dir():
            import zarr

            yield zarr.open_group(path, mode="r", use_consolidated=False)
        else:
            with h5py.File(path) as file:
                yield file


def stamp(path: Path, key: str) -> tuple[int, int]:
    """What changes when the matrix at `key` is written again."""
    status = (path / key if path.is_dir() else path).stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Stored:
    """A dense or CSR matrix in a file. Sent to another process, it opens the file there."""

    path: Path
    key: str
    shape: tuple[int, int]
    dtype: np.dtype
    n_entries: int
    stamp: tuple[int, int]
    # While it is open, HDF5 refuses to write over the file that the counts are still in.
    handle: h5py.File | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "handle": None}

    def __getitem__(self, rows: slice) -> Any:
        with open_store(self.path, self.handle) as root:
            if not self.handle and stamp(self.path, self.key) != self.stamp:
                raise InputError(f"{self.path} has changed since it was opened; read it again.")
            element = root[self.key]
            if hasattr(element, "shape"):
                return element[rows]
            ends = element["indptr"][rows.start : rows.stop + 1]
            entries = slice(int(ends[0]), int(ends[-1]))
            arrays = element["data"][entries], element["indices"][entries], ends - ends[0]
            block = sparse.csr_matrix(arrays, (len(ends) - 1, self.shape[1]))
            block.check_format()
            return block


@dataclass(frozen=True)
class Part:
    """A run of rows of a matrix, on disk or in memory, and the genes to keep."""

    source: Any
    rows: slice
    genes: Ints | None = None

    @property
    def n_rows(self) -> int:
        return self.rows.stop - self.rows.start

    @property
    def n_entries(self) -> float:
        """An estimate, which counts the genes that are not kept."""
        source = self.source
        if isinstance(source, Stored):
            return source.n_entries * self.n_rows / max(source.shape[0], 1)
        if sparse.issparse(source):
            return int(source.indptr[self.rows.stop] - source.indptr[self.rows.start])
        return self.n_rows * source.shape[1]

    def load(self, dtype: np.dtype) -> sparse.csr_matrix:
        block = self.source[self.rows]
        block = block.compute() if hasattr(block, "dask") else block
        block = sparse.csr_matrix(block.astype(dtype, copy=False))
        if self.genes is not None:
            block = block[:, self.genes]
            block.sort_indices()
        return block


@CSRDataset.register
class LazyMatrix:
    """Parts stacked into one read-only CSR matrix. Indexing loads the rows that it names."""

    format = "csr"
    ndim = 2

    def __init__(self, parts: Sequence[Part], n_genes: int, dtype: Any) -> None:
        self.parts = list(parts)
        self.shape = sum(part.n_rows for part in parts), n_genes
        self.dtype = np.promote_types(dtype, np.float32) if dtype == np.float16 else np.dtype(dtype)

    def __repr__(self) -> str:
        return f"<LazyMatrix of {self.shape[0]:,} x {self.shape[1]:,} {self.dtype}, on disk>"

    def __getitem__(self, index: Any) -> sparse.csr_matrix:
        index = index if isinstance(index, tuple) else (index,)
        rows, genes = (*index, slice(None), slice(None))[:2]
        if not isinstance(genes, slice):
            genes = np.ravel(genes)
        all_genes = isinstance(genes, slice) and genes == slice(None)
        if all_genes and isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(self.shape[0])
            return self.window(start, max(start, stop)).to_memory()
        wanted = np.arange(self.shape[0])[rows if isinstance(rows, slice) else np.ravel(rows)]
        ascending, order = np.unique(wanted, return_inverse=True)
        blocks = [sparse.csr_matrix((0, self.shape[1]), dtype=self.dtype)[:, genes]]
        for start, stop in self._spans():
            first, last = np.searchsorted(ascending, [start, stop])
            if last > first:
                block = self.window(start, stop).to_memory()
                blocks.append(block[ascending[first:last] - start][:, genes])
        stacked = sparse.vstack(blocks, format="csr")
        return stacked if np.array_equal(ascending, wanted) else stacked[order]

    def copy(self) -> "LazyMatrix":
        """Nothing can change this matrix, so it is its own copy."""
        return self

    def to_memory(self) -> sparse.csr_matrix:
        """The whole matrix as SciPy CSR."""
        if (n_bytes := 16 * sum(part.n_entries for part in self.parts)) > 2**28:
            require_memory(n_bytes, "Loading the counts", "Keep them in .h5ad files, read lazily.")
        blocks = [part.load(self.dtype) for part in self.parts]
        if not blocks:
            return sparse.csr_matrix(self.shape, dtype=self.dtype)
        return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")

    def to_dask(self) -> Any:
        """A Dask array with a chunk for each of Zonate's blocks. Workers open the files."""
        from dask.array import Array

        name, spans = f"zonate-read-{uuid4().hex}", self._spans()
        graph = {
            (name, i, 0): (partial(LazyMatrix.to_memory, self.window(*span)._portable()),)
            for i, span in enumerate(spans)
        }
        chunks = tuple(stop - start for start, stop in spans), (self.shape[1],)
        return Array(graph, name, chunks, meta=sparse.csr_matrix((0, 0), dtype=self.dtype))

    def window(self, start: int, stop: int) -> "LazyMatrix":
        """Those rows alone. Reads nothing."""
        parts = []
        for part in self.parts:
            first, last = max(start, 0), min(stop, part.n_rows)
            if last > first:
                rows = slice(part.rows.start + first, part.rows.start + last)
                parts.append(replace(part, rows=rows))
            start, stop = start - part.n_rows, stop - part.n_rows
        return LazyMatrix(parts, self.shape[1], self.dtype)

    def _portable(self) -> "LazyMatrix":
        """The same rows, without the rest of any matrix that is held in memory."""
        parts = [
            p if isinstance(p.source, Stored) else Part(p.load(self.dtype), slice(0, p.n_rows))
            for p in self.parts
        ]
        return LazyMatrix(parts, self.shape[1], self.dtype)

    def _spans(self) -> list[tuple[int, int]]:
        n_rows, size = self.shape[0], block_rows(self.shape[1])
        return [(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


class LazyAnnData(AnnData):
    """AnnData whose own ways of loading and saving know a `LazyMatrix`, which anndata's do not."""

    def to_memory(self, *, copy: bool = False) -> AnnData:
        def load(matrix: Any) -> Any:
            return matrix.to_memory() if isinstance(matrix, LazyMatrix) else matrix

        own = super().to_memory(copy=copy)
        names = ("obs", "var", "uns", "obsm", "varm", "obsp", "varp")
        raw = own.raw and {"X": load(own.raw.X), "var": own.raw.var, "varm": dict(own.raw.varm)}
        layers = {name: load(own.layers[name]) for name in own.layers if name is not None}
        return AnnData(load(own.X), layers=layers, raw=raw, **{n: getattr(own, n) for n in names})

    def copy(self, *args: Any, **options: Any) -> AnnData:
        return loadable(super().copy(*args, **options))

    def write_h5ad(self, *args: Any, **options: Any) -> None:
        self.to_memory().write_h5ad(*args, **options)

    def write_zarr(self, *args: Any, **options: Any) -> None:
        self.to_memory().write_zarr(*args, **options)

    write = write_h5ad


def loadable(adata: AnnData) -> AnnData:
    """The same object, as `LazyAnnData` if any of its matrices is lazy."""
    matrices = adata.X, *adata.layers.values(), adata.raw and adata.raw.X
    if any(isinstance(matrix, LazyMatrix) for matrix in matrices):
        adata.__class__ = LazyAnnData
    return adata


def stack(matrices: Sequence[Any], genes: Sequence[Ints]) -> LazyMatrix:
    """The chosen columns of each matrix, one below the other, as float32. Reads nothing."""
    parts = []
    for matrix, columns in zip(matrices, genes, strict=True):
        whole = Part(matrix, slice(0, matrix.shape[0]))
        for part in matrix.parts if isinstance(matrix, LazyMatrix) else [whole]:
            kept = columns if part.genes is None else part.genes[columns]
            same = np.array_equal(kept, np.arange(part.source.shape[1]))
            parts.append(replace(part, genes=None if same else kept))
    return LazyMatrix(parts, len(genes[0]), np.float32)
