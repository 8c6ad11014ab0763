"""`read`: one door for every kind of input."""

import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from zonate.errors import InputError, Option, check_choice, check_number, listing, notify
from zonate.inputs import find_positions, find_slices
from zonate.inputs.expression import as_counts
from zonate.inputs.tissue import check_anndata
from zonate.io.archives import is_archive
from zonate.io.joining import join
from zonate.io.lazy import LazyMatrix, loadable, stack
from zonate.io.naming import made_distinct, slice_names
from zonate.io.objects import from_object, tidy
from zonate.io.platforms.recognition import PLATFORMS, check_no_bins, needs_positions, read_files
from zonate.io.stored import find_store, matrix_bytes, read_store
from zonate.progress_bar import showing_progress
from zonate.runtime.memory import available_bytes

PathLike = str | os.PathLike[str]

LAZY_ABOVE_BYTES = 2e9
MAX_BIN_SIZE = 100_000


@showing_progress()
def read(
    path: Any,
    *,
    platform: str | None = None,
    bin_size: int | str | None = None,
    positions: PathLike | Sequence[PathLike | None] | None = None,
    layer: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    lazy: bool | Literal["dask"] | None = None,
) -> AnnData:
    """Read one or more slices: a vendor's output, AnnData, SpatialData, or tables.

    Parameters
    ----------
    path
        A vendor's output folder, a tar or zip of it, or the counts file in it; an `.h5ad` file; an
        AnnData or SpatialData Zarr store; a counts table (CSV, TSV or Parquet), which may hold the
        positions too; a folder, tar or zip with one such file, or with tables of counts and
        positions; or an AnnData or SpatialData object, which is not changed. A list of these, or a
        dictionary from names to them, gives several slices, joined on the genes that all of them
        measured.
    platform
        "visium", "visium_hd", "xenium", "merscope", "cosmx", "stereoseq" or "slideseq".
        By default the names or headers of the files decide.
    bin_size
        Microns for Visium HD (by default the size nearest 8), nanoballs for Stereo-seq (by
        default 50), or "cells" for the segmented cells of either.
    positions
        The table of spot ids and coordinates that goes with a counts table or a bare 10x matrix.
        Without ids, its rows must be in the order of the counts.
        For several, a list: one for each such input, or one entry for every input.
    layer
        The layer that holds the counts. By default they are looked for in `X`, in the usual
        layers and in `raw`, as they are in inputs that lack this layer.
    spatial_key
        The `obsm` entry with each input's positions. For several, it becomes `obsm["spatial"]`.
    library_key
        The `obs` column that tells apart several slices within one input. By default they are
        looked for in the data; "none" reads each input as one slice.
    lazy
        True leaves the matrices of `.h5ad` and Zarr inputs on disk, to be read in blocks; False
        loads them. None leaves them if they pass 2 GB or a quarter of the free memory. "dask"
        gives Dask arrays, whose workers open the files themselves.

    Returns
    -------
    AnnData
        `X`: the counts (a single AnnData input keeps its matrices).
        `obs["control_counts"]`: the sum over control probes, which are left out of `X`.
        `obsm["spatial"]`: x and y. `var_names`: unique, with ids in `var["gene_ids"]` if known.
        `uns["zonate"]`: `platform`, `unit` and `bin_size` where known.
        `uns["spatial"]`: Visium's images and scale factors, by slice.
        For a list, `obs["sample"]` names each spot's slice and `obs["spot_id"]` holds its own id.
    """
    if platform is not None:
        check_choice("platform", platform, PLATFORMS)
    bin_size = _checked_bin_size(bin_size)
    if lazy not in (None, True, False, "dask"):
        raise InputError(
            Option("lazy", bare=True), f" is {lazy!r}; choose None, True, False or 'dask'."
        )
    if lazy == "dask" and find_spec("dask") is None:
        raise InputError('Dask is not installed; install it from a clone: pip install ".[dask]".')
    listed = isinstance(path, Iterable) and not isinstance(path, str | bytes | AnnData)
    listed = listed and not hasattr(path, "tables")
    inputs, names = _named_inputs(path if listed else [path])
    stores = [find_store(given) if isinstance(given, Path) else None for given in inputs]
    tables = _pair_positions(inputs, stores, positions)
    if lazy is None:
        lazy = any(map(_is_lazy, inputs)) or _too_large([store for store in stores if store])

    def read_one(i: int) -> AnnData:
        given, store = inputs[i], stores[i]
        if isinstance(given, Path) and not store:
            adata = read_files(given, tables[i], platform, bin_size)
        else:
            check_no_bins(names[i], bin_size)
            adata = tidy(read_store(store, lazy=bool(lazy)) if store else from_object(given))
        adata.uns["zonate"].update({"platform": platform} if platform else {})
        return adata

    if len(inputs) == 1:
        adata = read_one(0)
        _record_choices(adata, layer, spatial_key, library_key)
        if listed:
            _name_only_slice(adata, names[0])
    else:
        named = ((name, read_one(i)) for i, name in enumerate(names))
        adata = join(named, layer=layer, spatial_key=spatial_key, library_key=library_key)
        if not lazy:
            adata = _with_matrix(adata, adata.X.to_memory())
    check_anndata(adata)
    if lazy == "dask":
        adata = _with_dask(adata)
    if layer is not None and len(inputs) > 1:
        adata.layers[layer] = adata.X  # so that the same `layer` can be given to every later step
    return loadable(adata)


def _checked_bin_size(bin_size: Any) -> int | str | None:
    if isinstance(bin_size, str) and not bin_size.isdecimal():
        if bin_size != "cells":
            raise InputError(
                Option("bin_size", bare=True), f" is {bin_size!r}; give a whole number, or 'cells'."
            )
        return bin_size
    if bin_size is None:
        return None
    size = int(bin_size) if isinstance(bin_size, str) else bin_size
    check_number("bin_size", size, 1, MAX_BIN_SIZE, whole=True)
    return int(size)


def _named_inputs(given: Any) -> tuple[list[Any], list[str]]:
    inputs = [
        item if isinstance(item, AnnData) or hasattr(item, "tables") else _existing(item)
        for item in (given.values() if isinstance(given, Mapping) else given)
    ]
    if not inputs:
        raise InputError("The list of inputs is empty; give at least one path.")
    paths = [item if isinstance(item, Path) else None for item in inputs]
    real = pd.Index([path.resolve() for path in paths if path])
    if real.has_duplicates:
        raise InputError(f"{real[real.duplicated()][0]} is given twice; give each slice once.")
    if isinstance(given, Mapping):
        return inputs, made_distinct(list(map(str, given)))
    return inputs, slice_names(paths)


def _existing(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a path, AnnData or SpatialData, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"There is no file or folder {path}; check the path.")
    return path


def _pair_positions(inputs: list[Any], stores: list[Path | None], given: Any) -> list[Path | None]:
    given = [given] if isinstance(given, str | os.PathLike) else list(given or ())
    tables = [None if table is None else _existing(table) for table in given]
    files = {i: item for i, item in enumerate(inputs) if isinstance(item, Path) and not stores[i]}
    takers = [i for i, item in files.items() if needs_positions(item)]
    if len(tables) == len(inputs):  # only then is it plain which archives hold counts alone
        takers += [
            i for i, item in files.items() if tables[i] and i not in takers and is_archive(item)
        ]
    if len(tables) != len(inputs) and len(tables) in (0, len(takers)):
        paired = dict(zip(takers, tables, strict=False))
        return [paired.get(i) for i in range(len(inputs))]
    if len(tables) != len(inputs) or any(t and i not in takers for i, t in enumerate(tables)):
        raise InputError(
            f"There are {len(tables)} positions tables for {len(takers)} counts tables; give one "
            "for each, in the same order. Vendors' folders and AnnData bring their own positions."
        )
    return tables


def _is_lazy(given: Any) -> bool:
    matrix = given.X if isinstance(given, AnnData) else None
    return not (matrix is None or isinstance(matrix, np.ndarray) or sparse.issparse(matrix))


def _too_large(stores: list[Path]) -> bool:
    n_bytes = sum(map(matrix_bytes, stores))
    if large := n_bytes > min(LAZY_ABOVE_BYTES, available_bytes() / 4):
        notify(
            f"Leaving {n_bytes / 1e9:.1f} GB of counts on disk; ",
            Option("lazy", False),
            " would load them.",
        )
    return large


def _record_choices(
    adata: AnnData, layer: str | None, spatial_key: str, library_key: str | None
) -> None:
    if layer is not None:
        if layer not in adata.layers:
            raise InputError(
                f"There is no layer {layer!r}; the layers are {listing(adata.layers)}."
            )
        adata.uns["zonate"]["layer"] = layer
    if library_key is not None:
        find_slices(adata, find_positions(adata, spatial_key), library_key)
        adata.uns["zonate"]["library_key"] = library_key


def _name_only_slice(adata: AnnData, name: str) -> None:
    if "sample" not in adata.obs:
        adata.obs["sample"] = pd.Categorical.from_codes(np.zeros(adata.n_obs, np.int8), [name])
        if len(images := adata.uns.get("spatial", {})) == 1:
            adata.uns["spatial"] = dict(zip([name], images.values(), strict=True))
    if "spot_id" not in adata.obs:
        adata.obs["spot_id"] = adata.obs_names


def _with_matrix(adata: AnnData, matrix: Any) -> AnnData:
    adata.X = None  # or anndata may try to write into the old matrix
    adata.X = matrix
    return adata


def _with_dask(adata: AnnData) -> AnnData:
    def chunked(matrix: Any) -> Any:
        if not isinstance(matrix, LazyMatrix):
            matrix = stack([as_counts(matrix).source], [np.arange(matrix.shape[1])])
        return matrix.to_dask()

    for name in [name for name in adata.layers if name is not None]:
        adata.layers[name] = chunked(adata.layers[name])
    return adata if adata.X is None else _with_matrix(adata, chunked(adata.X))
