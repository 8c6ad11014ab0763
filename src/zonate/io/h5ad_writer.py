"""Write `.h5ad` files, streaming any matrix that is not in memory."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset, write_elem
from scipy import sparse

from zonate.counts.blocks import block_rows
from zonate.files import atomic_path
from zonate.io.annotations import as_text_categories
from zonate.io.lazy import LazyMatrix
from zonate.io.naming import made_distinct
from zonate.io.stored import ANNOTATIONS
from zonate.runtime.parallel import cluster_client
from zonate.runtime.progress import track

_CHUNK_ENTRIES = 2**16


def write_h5ad(adata: AnnData, path: str | os.PathLike[str]) -> None:
    """Write an AnnData object as an uncompressed `.h5ad` file, without changing it.

    The file appears only once it is complete. Matrices that are on disk or in Dask arrays are
    copied block by block as CSR, so they need not fit in memory. A slash in the name of a
    column, a layer or any other entry is written as an underscore.

    Parameters
    ----------
    adata
        The data to write.
    path
        The file to write. An existing file is replaced.
    """
    layers = _storable({name: adata.layers[name] for name in adata.layers if name is not None})
    matrices = {"X": adata.X, **{f"layers/{name}": layers[name] for name in layers}}
    with (
        atomic_path(path) as draft,
        _unbuffered(draft) as file,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        write_elem(
            file,
            "/",
            {**{key: _storable(getattr(adata, key)) for key in ANNOTATIONS}, "layers": {}},
        )
        file.attrs["encoding-type"] = "anndata"
        if adata.raw is not None:
            write_elem(
                file, "raw", {"var": _storable(adata.raw.var), "varm": _storable(adata.raw.varm)}
            )
            file["raw"].attrs["encoding-type"] = "raw"
            matrices["raw/X"] = adata.raw.X
        written: dict[int, str] = {}
        for key, matrix in matrices.items():
            if matrix is None:
                continue
            if (first := written.setdefault(id(matrix), key)) != key:
                file[key] = file[first]  # one matrix under two names is stored once
            elif isinstance(matrix, LazyMatrix) or hasattr(matrix, "dask"):
                _stream(file, key, matrix)
            else:
                parent, _, name = key.rpartition("/")
                write_elem(file[parent or "/"], name, matrix)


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


def _storable(element: Any) -> Any:
    """HDF5 cannot hold a slash in a name, nor text with gaps or numbers except as categories."""
    if isinstance(element, Mapping):
        names = made_distinct(list(map(str, element)))
        return dict(zip(names, map(_storable, element.values()), strict=True))
    if not isinstance(element, pd.DataFrame):
        return element
    table = element.copy(deep=False)
    # AnnData keeps "_index" for the row names.
    table.columns = made_distinct(["_index", *map(str, table.columns)])[1:]
    for name in table.columns[table.dtypes == "object"]:
        if pd.api.types.infer_dtype(table[name], skipna=False) != "string":
            table[name] = as_text_categories(table[name])
    return table


def _stream(file: h5py.File, key: str, matrix: Any) -> None:
    """Append one block of rows at a time, as CSR."""
    n_rows, size = matrix.shape[0], block_rows(matrix.shape[1])
    edges = np.cumsum([0, *matrix.chunks[0]]) if hasattr(matrix, "dask") else range(0, n_rows, size)
    spans = list(pairwise(sorted({*map(int, edges), n_rows})))
    parent, _, name = key.rpartition("/")
    empty = sparse.csr_matrix((0, matrix.shape[1]), dtype=matrix.dtype)
    layout = {"indptr_dtype": np.int64, "chunks": (_CHUNK_ENTRIES,)}
    write_elem(file[parent or "/"], name, empty, dataset_kwargs=layout)
    for start, stop in track(spans, f"Writing {key}", len(spans)):
        block = matrix[start:stop]
        if hasattr(block, "dask"):
            block = block.compute(scheduler=cluster_client(block) or "synchronous")
        sparse_dataset(file[key]).append(sparse.csr_matrix(block))
