"""SpatialData objects and stores, read without the spatialdata package."""

import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, listing
from zonate.inputs.axes import axis_columns
from zonate.io.faults import blaming
from zonate.io.finding import contents
from zonate.io.outlines import wkb_centre


def object_table(sdata: Any) -> AnnData:
    return _choose(dict(sdata.tables), "The SpatialData object", "sdata.tables[NAME]")


def stored_table(store: Path) -> Path:
    folders = (store / "tables", store / "table", *[store] * (store.name == "tables"))
    tables = {p.name: p for folder in folders for p in contents(folder) if (p / "obs").exists()}
    return _choose(tables, str(store), f"{store}/tables/NAME")


def object_centres(sdata: Any, region: str) -> pd.DataFrame | None:
    if region not in sdata.shapes:
        return None
    points = sdata.shapes[region].centroid
    return pd.DataFrame({"x": points.x, "y": points.y})


def stored_centres(table: Path, region: str) -> pd.DataFrame | None:
    folders = {
        folder.name: folder for folder in contents(table.absolute().parent.parent / "shapes")
    }
    if region not in folders or not (path := folders[region] / "shapes.parquet").exists():
        return None
    with blaming(path, struct.error):
        shapes = pd.read_parquet(path, columns=["geometry"])["geometry"]
        return pd.DataFrame(list(map(wkb_centre, shapes)), shapes.index)


def place_on_shapes(adata: AnnData, centres_of: Callable[[str], pd.DataFrame | None]) -> AnnData:
    """If the table has no positions, put each row at the centre of the shape it describes."""
    link = adata.uns.get("spatialdata_attrs")
    if link is None or "spatial" in adata.obsm or axis_columns(adata.obs):
        return adata
    if not {link["region_key"], link["instance_key"]} <= set(adata.obs):
        return adata
    positions = np.full((adata.n_obs, 2), np.nan)
    for region, rows in adata.obs.groupby(link["region_key"], observed=True).indices.items():
        if (centres := centres_of(str(region))) is None:
            return adata
        positions[rows] = centres.reindex(adata.obs[link["instance_key"]].to_numpy()[rows])
    adata.obsm["spatial"] = positions
    return adata


def _choose(tables: Mapping[str, Any], owner: str, example: str) -> Any:
    """The only table, or the one with the usual name."""
    if not tables:
        raise InputError(f"{owner} holds no table of counts; give data that has one.")
    if len(tables) > 1 and "table" not in tables:
        raise InputError(
            f"{owner} holds several tables: {listing(sorted(tables))}. Give one, as {example}."
        )
    return tables["table" if "table" in tables else next(iter(tables))]
