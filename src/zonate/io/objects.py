"""Take over AnnData and SpatialData objects from other tools, without changing them."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, settings
from anndata.utils import make_index_unique

from zonate.errors import InputError
from zonate.inputs.positions import stated_positions
from zonate.io.spatialdata import object_region, object_table, place_on_regions


def from_object(data: Any) -> AnnData:
    """A new AnnData object that shares the matrices of AnnData, or of SpatialData's table."""
    if isinstance(data, AnnData):
        return _shallow_copy(data)
    adata = _shallow_copy(object_table(data))
    return place_on_regions(adata, partial(object_region, data))


def tidy(adata: AnnData) -> AnnData:
    """Give the object what a vendor's reader gives: unique genes, positions and `uns`."""
    if not adata.var_names.is_unique:
        if adata.raw is not None and not adata.raw.var_names.is_unique:
            # Renamed alike only if they are the same genes in the same order.
            same = adata.raw.var_names.equals(adata.var_names)
            adata.raw.var.index = _unique(adata.raw.var_names) if same else adata.raw.var_names
        adata.var_names = _unique(adata.var_names)
    # Positions may yet be named with spatial_key, so their absence is no fault here.
    with suppress(InputError):
        positions, given = stated_positions(adata), adata.obsm.get("spatial")
        if not (isinstance(given, np.ndarray) and given.dtype.kind in "iuf"):
            adata.obsm["spatial"] = positions
        elif (np.abs(positions[:, :2] - given[:, :2]) > 0).any():
            adata.obsm["spatial_in_fov"], adata.obsm["spatial"] = given, positions
        elif positions.shape[1] > given.shape[1]:
            adata.obsm["spatial"] = positions
    adata.uns["zonate"] = dict(adata.uns.get("zonate", {}))
    return adata


def _unique(names: pd.Index) -> pd.Index:
    return make_index_unique(pd.Index(np.asarray(names, object))).rename(None)


def _shallow_copy(adata: AnnData) -> AnnData:
    raw = adata.raw
    with settings.override(check_uniqueness=False):
        return AnnData(
            adata.X,
            obs=adata.obs.copy(),
            var=adata.var.copy(),
            uns=dict(adata.uns),
            layers={name: adata.layers[name] for name in adata.layers if name is not None},
            raw=raw and {"X": raw.X, "var": raw.var.copy(), "varm": dict(raw.varm)},
            **{key: dict(getattr(adata, key)) for key in ("obsm", "varm", "obsp", "varp")},
        )
