"""Read `.h5ad` files, AnnData Zarr stores and the table of a SpatialData store."""

import math
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import h5py
import pandas as pd
from anndata import AnnData
from anndata.io import read_elem

from zonate.errors import InputError, Option, listing
from zonate.io.lazy import LazyMatrix, Part, Stored, open_store, stamp
from zonate.io.spatialdata import place_on_regions, stored_region, stored_table
from zonate.runtime.memory import require_memory

ANNOTATIONS = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns")
# A name in Python takes about this much, whatever it took in the file.
_TEXT_BYTES = 80


def find_store(path: Path) -> Path | None:
    """The AnnData file or folder that `path` stands for, if it is one."""
    if path.is_file():
        return path if path.suffix.lower() == ".h5ad" else None
    if not any((path / name).exists() for name in (".zgroup", "zarr.json")):
        return None
    if (path / "obs").exists():
        return path
    return stored_table(path)


def matrix_bytes(path: Path) -> int:
    """The memory that `X`, the layers and `raw` would take."""
    with open_store(path) as root:
        return sum(_n_bytes(root[key]) for key in _matrix_keys(root))


def read_store(path: Path, *, lazy: bool) -> AnnData:
    # Repeated genes are renamed later, and repeated spot names do no harm.
    with open_store(path) as root, anndata.settings.override(check_uniqueness=False):
        if "obs" not in root or "var" not in root:
            raise InputError(f"{path} holds {listing(root)}, not AnnData's 'obs' and 'var'.")
        keys = _matrix_keys(root)
        left = [key for key in keys if lazy and _is_by_rows(root[key])]
        loaded = [key for key in (*keys, *ANNOTATIONS) if key in root and key not in left]
        remedy = "Read it with ", Option("lazy", True), ", which needs CSR or dense matrices."
        require_memory(sum(_n_bytes(root[key]) for key in loaded), f"Reading {path}", *remedy)
        if path.is_file() and "encoding-type" not in root.attrs:
            return _read_old_layout(path)
        matrices = {
            key: _leave(path, key, root[key]) if key in left else _load(root[key]) for key in keys
        }
        fields = {key: read_elem(root[key]) for key in ANNOTATIONS if key in root}
        if "raw/X" in matrices:
            raw = {
                key: read_elem(root["raw"][key]) for key in ("var", "varm") if key in root["raw"]
            }
            fields["raw"] = {"X": matrices["raw/X"], **raw}
        layers = {key[7:]: matrices[key] for key in keys if key.startswith("layers/")}
        adata = AnnData(matrices.get("X"), layers=layers, **fields)
    return place_on_regions(adata, partial(stored_region, path))


def _read_old_layout(path: Path) -> AnnData:
    """Only anndata knows the layouts before version 0.8, which SeuratDisk still writes."""
    with warnings.catch_warnings(action="ignore"):
        adata = anndata.read_h5ad(path)
    # A table that does not list its columns is read with its row names as a column.
    for table in (adata.obs, adata.var, *([adata.raw.var] if adata.raw else [])):
        if "_index" in table:
            names = table.pop("_index")
            if table.index.equals(pd.RangeIndex(len(table)).astype(str)):
                table.index = pd.Index(names.astype(str).to_numpy())
    return adata


def _matrix_keys(root: Any) -> list[str]:
    layers = [f"layers/{name}" for name in root.get("layers", ())]
    keys = [key for key in ("X", *layers, "raw/X") if key in root]
    return [key for key in keys if root[key].attrs.get("encoding-type") != "null"]


def _n_bytes(element: Any) -> int:
    if not hasattr(element, "shape"):
        return sum(_n_bytes(element[key]) for key in element)
    each = element.dtype.itemsize if element.dtype.kind in "biufc" else _TEXT_BYTES
    return each * math.prod(element.shape or ())


def _is_by_rows(element: Any) -> bool:
    return element.attrs.get("encoding-type") in ("array", "csr_matrix")


def _load(element: Any) -> Any:
    matrix = read_elem(element)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # compiled code trusts the indices
    return matrix


def _leave(path: Path, key: str, element: Any) -> LazyMatrix:
    dense = hasattr(element, "shape")
    n_rows, n_genes = map(int, element.shape if dense else element.attrs["shape"])
    shape, values = (n_rows, n_genes), element if dense else element["data"]
    size, handle = math.prod(values.shape), h5py.File(path) if path.is_file() else None
    stored = Stored(path.resolve(), key, shape, values.dtype, size, stamp(path, key), handle)
    return LazyMatrix([Part(stored, slice(0, n_rows))], n_genes, values.dtype)
