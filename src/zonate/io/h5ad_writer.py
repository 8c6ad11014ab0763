"""Write `.h5ad` files, streaming any matrix that is not in memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem
from scipy import sparse

from zonate.counts.blocks import block_rows
from zonate.files import atomic_path
from zonate.io.annotations import as_text_categories
from zonate.io.lazy import LazyMatrix
from zonate.io.naming import made_distinct
from zonate.runtime.parallel import cluster_client
from zonate.runtime.progress import track

_CHUNK_ENTRIES = 2**16


def write_h5ad(adata: AnnData, path: str | os.PathLike[str]) -> None:
    """Write an AnnData object as an uncompressed `.h5ad` file, without changing it.

    The file appears only once it is complete. Matrices that are on disk or in Dask arrays are
    copied block by block, so they need not fit in memory. A slash in the name of an `obs` or
    `var` column is written as an underscore.

    Parameters
    ----------
    adata
        The data to write.
    path
        The file to write. An existing file is replaced.
    """
    matrices = {f"layers/{name}": adata.layers[name] for name in adata.layers if name is not None}
    matrices = {"X": adata.X, **matrices}
    with (
        atomic_path(path) as draft,
        _unbuffered(draft) as file,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        _mark(file, "anndata")
        write_elem(file, "obs", _storable(adata.obs))
        write_elem(file, "var", _storable(adata.var))
        for key in ("obsm", "varm", "obsp", "varp", "uns"):
            write_elem(file, key, dict(getattr(adata, key)))
        write_elem(file, "layers", {})
        if adata.raw is not None:
            write_elem(file, "raw", {"var": _storable(adata.raw.var), "varm": dict(adata.raw.varm)})
            _mark(file["raw"], "raw")
            matrices["raw/X"] = adata.raw.X
        written: dict[int, str] = {}
        for key, matrix in matrices.items():
            if matrix is None:
                continue
            if (first := written.setdefault(id(matrix), key)) != key:
                file[key] = file[first]  # one matrix under two names is stored once
            elif isinstance(matrix, np.ndarray) or sparse.issparse(matrix):
                parent, _, name = key.rpartition("/")
                write_elem(file[parent or "/"], name, matrix)
            else:
                _stream(file, key, matrix)


@contextmanager
def _unbuffered(path: Path) -> Iterator[h5py.File]:
    """A new file whose values are written at once.

    HDF5 otherwise holds some back until their dataset closes, and crashes if the disk is full then.
    """
    access, creation = h5py.h5p.create(h5py.h5p.FILE_ACCESS), h5py.h5p.create(h5py.h5p.FILE_CREATE)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 1, 0, 1.0)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    creation.set_obj_track_times(False)
    file = h5py.File(h5py.h5f.create(os.fsencode(path), fcpl=creation, fapl=access))
    try:
        yield file
    except BaseException:
        with suppress(OSError, RuntimeError):  # the first fault is the one to report
            file.close()
        raise
    file.close()


def _mark(element: Any, encoding: str, version: str = "0.1.0") -> None:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 cannot hold a slash in a name, nor text with gaps or numbers except as categories."""
    table = table.copy(deep=False)
    table.columns = made_distinct(list(map(str, table.columns)))
    for name in table.columns[table.dtypes == "object"]:
        if pd.api.types.infer_dtype(table[name], skipna=False) != "string":
            table[name] = as_text_categories(table[name])
    return table


def _stream(file: h5py.File, key: str, matrix: Any) -> None:
    layout = getattr(matrix, "format", "csr")
    blocks = _blocks(matrix, layout, f"Writing {key}")
    if not (hasattr(matrix, "format") or sparse.issparse(getattr(matrix, "_meta", None))):
        dataset, start = file.create_dataset(key, matrix.shape, matrix.dtype), 0
        _mark(dataset, "array", "0.2.0")
        for block in blocks:
            dataset[start : (start := start + len(block))] = block
        return
    group = file.create_group(key)
    _mark(group, f"{layout}_matrix")
    group.attrs["shape"] = matrix.shape
    data, indices = (
        group.create_dataset(name, (0,), kind, maxshape=(None,), chunks=(_CHUNK_ENTRIES,))
        for name, kind in (("data", matrix.dtype), ("indices", np.int32))
    )
    ends = [np.zeros(1, np.int64)]
    for block in blocks:
        block, start = block.asformat(layout), len(data)
        for dataset, values in ((data, block.data), (indices, block.indices)):
            dataset.resize((start + block.nnz,))
            dataset[start:] = values[: block.nnz]
        ends.append(block.indptr[1:].astype(np.int64) + start)
    group["indptr"] = np.concatenate(ends).astype(np.int32 if len(data) < 2**31 else np.int64)


def _blocks(matrix: Any, layout: str, step: str) -> Iterator[Any]:
    length, width = matrix.shape[::-1] if layout == "csc" else matrix.shape
    if is_dask := hasattr(matrix, "dask"):
        edges = np.cumsum([0, *matrix.chunks[0]]).tolist()
    else:
        size = max(2**23 // max(width, 1), 1) if layout == "csc" else block_rows(width)
        edges = [*range(0, length, size), length]
    for start, stop in track(pairwise(edges), step, len(edges) - 1):
        block = matrix[:, start:stop] if layout == "csc" else matrix[start:stop]
        yield block.compute(scheduler=cluster_client(block) or "synchronous") if is_dask else block


# Lets a lazily read object's own `write_h5ad` and `to_memory` work. anndata has no public hook
# for either, so a version that moves them must cost no more than those two methods.
with suppress(ImportError):
    from anndata._core.file_backing import to_memory
    from anndata._io.specs import _REGISTRY, IOSpec

    to_memory.register(LazyMatrix, lambda matrix, copy=False: matrix.to_memory())

    @_REGISTRY.register_write(h5py.Group, LazyMatrix, IOSpec("csr_matrix", "0.1.0"))
    def _write_lazy(group: h5py.Group, key: str, matrix: LazyMatrix, **options: Any) -> None:
        _stream(group, key, matrix)
