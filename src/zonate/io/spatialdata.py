"""SpatialData objects and stores, read without the spatialdata package."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from pyarrow import parquet

from zonate.arrays import Float64
from zonate.errors import InputError, listing, notify
from zonate.inputs.axes import axis_columns
from zonate.io.elements import geometry_centres, label_centres, ragged_centres
from zonate.io.faults import blaming
from zonate.io.finding import contents
from zonate.io.lazy import open_store

_AXES = ("x", "y", "z")
_KINDS = ("shapes", "labels", "points")


@dataclass(frozen=True)
class Region:
    """The shapes, labels or points that some rows of a table describe."""

    # Given ids, their centres under the names of the axes; NaN for an id that is not there.
    centres: Callable[[Any], pd.DataFrame]
    # Into each coordinate system, as a 4 x 4 matrix over x, y, z and 1.
    transforms: dict[str, Float64]


def object_table(sdata: Any) -> AnnData:
    return _choose(dict(sdata.tables), "The SpatialData object", "sdata.tables[NAME]")


def stored_table(store: Path) -> Path:
    folders = (store / "tables", store / "table", *[store] * (store.name == "tables"))
    tables = {p.name: p for folder in folders for p in contents(folder) if (p / "obs").exists()}
    return _choose(tables, str(store), f"{store}/tables/NAME")


def object_region(sdata: Any, name: str) -> Region | None:
    if (kind := next((k for k in _KINDS if name in getattr(sdata, k, ())), None)) is None:
        return None
    element = getattr(sdata, kind)[name]
    if hasattr(element, "children"):  # the finest level of a pyramid
        element = next(iter(element["scale0"].values()))

    def centres(ids: Any) -> pd.DataFrame:
        if kind == "labels":
            return pd.DataFrame(label_centres(element.data, ids), columns=element.dims)
        if kind == "points":
            return element[[axis for axis in _AXES if axis in element]].compute().reindex(ids)
        points = element.centroid  # which drops z
        axes = {"x": points.x, "y": points.y}
        if np.all(getattr(element, "has_z", False)):
            axes["z"] = element.get_coordinates(include_z=True)["z"].groupby(level=0).mean()
        return pd.DataFrame(axes).reindex(ids)

    moves = getattr(element, "attrs", {}).get("transform", {})
    return Region(centres, {to: move.to_affine_matrix(_AXES, _AXES) for to, move in moves.items()})


def stored_region(table: Path, name: str) -> Region | None:
    store = table.absolute().parent.parent
    folders = (path for kind in _KINDS for path in contents(store / kind) if path.name == name)
    if (folder := next(folders, None)) is None:
        return None
    attrs, transforms = {}, {}
    if any((folder / marker).exists() for marker in (".zgroup", "zarr.json")):
        with open_store(folder) as group:
            attrs = dict(group.attrs.get("ome", group.attrs))
            attrs = attrs["multiscales"][0] if "multiscales" in attrs else attrs
            moves = attrs.get("coordinateTransformations", ())
            transforms = {move["output"]["name"]: _matrix(move) for move in moves}

    def centres(ids: Any) -> pd.DataFrame:
        with blaming(folder, struct.error):
            return _stored_centres(folder, attrs, ids)

    return Region(centres, transforms)


def _stored_centres(folder: Path, attrs: dict[str, Any], ids: Any) -> pd.DataFrame:
    if folder.parent.name == "points":
        return pd.read_parquet(folder / "points.parquet", columns=attrs["axes"]).reindex(ids)
    if (path := folder / "shapes.parquet").exists():
        shapes = parquet.read_pandas(path, columns=["geometry"])
        centres, index = (
            geometry_centres(shapes["geometry"]),
            pd.read_parquet(path, columns=[]).index,
        )
    else:
        with open_store(folder) as group:
            if "datasets" in attrs:
                centres = label_centres(group[attrs["datasets"][0]["path"]], ids)
                return pd.DataFrame(centres, columns=[axis["name"] for axis in attrs["axes"]])
            # The first format kept shapes as arrays.
            offsets = [group[key][:] for key in sorted(group) if key.startswith("offset")]
            centres, index = ragged_centres(group["coords"][:], offsets), group["Index"][:]
    return pd.DataFrame(centres, index, _AXES[: centres.shape[1]]).reindex(ids)


def _matrix(move: dict[str, Any]) -> Float64:
    """An OME-NGFF transformation. Axes that it does not name stay as they are."""
    kind, matrix = move["type"], np.eye(4)
    sources, targets = ([axis["name"] for axis in move[end]["axes"]] for end in ("input", "output"))
    if kind == "sequence":
        for step in move["transformations"]:
            matrix = _matrix(step) @ matrix
    elif kind == "mapAxis":
        for target, source in move[kind].items():
            matrix[_AXES.index(target)] = np.eye(4)[_AXES.index(source)]
    elif kind in ("scale", "translation"):
        for axis, value in zip(map(_AXES.index, sources), move[kind], strict=True):
            matrix[axis, axis if kind == "scale" else 3] = value
    elif kind == "affine":
        rows, columns = list(map(_AXES.index, targets)), [*map(_AXES.index, sources), 3]
        matrix[np.ix_(rows, columns)] = move[kind]
    elif kind != "identity":
        raise ValueError(f"its transformation is of the unknown type {kind!r}")
    return matrix


def place_on_regions(adata: AnnData, find: Callable[[str], Region | None]) -> AnnData:
    """Put each row at the centre of what it describes, in the regions' shared coordinate system.

    A table keeps positions of its own unless the transformations would change their layout.
    """
    if (link := adata.uns.get("spatialdata_attrs")) is None:
        return adata
    if isinstance(link.get("region"), np.ndarray):  # SpatialData takes back only a list
        adata.uns["spatialdata_attrs"] = {**link, "region": link["region"].tolist()}
    if not {link.get("region_key"), link.get("instance_key")} <= set(adata.obs):
        return adata
    members = adata.obs.groupby(link["region_key"], observed=True).indices
    regions = [region for name in members if (region := find(str(name)))]
    if not regions or len(regions) < len(members):
        return adata
    system = _shared_system(regions)
    matrices = [_into(region, system) for region in regions]
    has_own = "spatial" in adata.obsm or axis_columns(adata.obs)
    stretches = np.array([np.linalg.svdvals(matrix[:2, :2]) for matrix in matrices])
    together = system is None or np.allclose(matrices, matrices[0])
    if has_own and together and (stretches[:, 0] < 1.01 * stretches[:, 1]).all():
        return adata
    ids, positions = adata.obs[link["instance_key"]].to_numpy(), np.full((adata.n_obs, 3), np.nan)
    n_axes = 2
    for rows, region, matrix in zip(members.values(), regions, matrices, strict=True):
        centres = region.centres(ids[rows])
        own = centres.reindex(columns=list(_AXES), fill_value=0.0).to_numpy(np.float64)
        positions[rows] = own @ matrix[:3, :3].T + matrix[:3, 3]
        n_axes = max(n_axes, centres.shape[1])
    if has_own:
        notify("Placing the spots by SpatialData's transformations, not by the table's positions.")
        if "spatial" in adata.obsm:
            adata.obsm.setdefault("spatial_in_region", adata.obsm["spatial"])
    adata.obsm["spatial"] = positions[:, :n_axes].copy()
    return adata


def _shared_system(regions: list[Region]) -> str | None:
    shared = [name for name in regions[0].transforms if all(name in r.transforms for r in regions)]
    return "global" if "global" in shared else min(shared, default=None)


def _into(region: Region, system: str | None) -> Float64:
    system = system or _shared_system([region])
    return np.eye(4) if system is None else region.transforms[system]


def _choose(tables: Mapping[str, Any], owner: str, example: str) -> Any:
    """The only table, or the one with the usual name."""
    if not tables:
        raise InputError(f"{owner} holds no table of counts; give data that has one.")
    if len(tables) > 1 and "table" not in tables:
        raise InputError(
            f"{owner} holds several tables: {listing(sorted(tables))}. Give one, as {example}."
        )
    return tables["table" if "table" in tables else next(iter(tables))]
