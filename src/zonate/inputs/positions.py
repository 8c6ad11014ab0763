"""Find each spot's position in an AnnData object."""

import re
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from zonate.arrays import Bools, Float64
from zonate.errors import InputError, Option, listing, notify
from zonate.inputs.axes import axis_columns, is_whole_slide, paired_names
from zonate.inputs.once import once
from zonate.inputs.stacking import is_focal_plane, is_volume
from zonate.inputs.words import NO

# Where squidpy and spatialdata-io put CosMx positions on the whole slide.
_WHOLE_SLIDE_KEYS = ("spatial_fov", "global")
_FIELD = r"(fov|field|field.?of.?view|tile).?(id|name|label|index|number|num|no)?s?"
_Z = r"((cent(er|re|roid)|global|spatial).?)?z(.?(centroid|coord|global|location|position|um))?"
# More spots than this without a position means that they were joined to the wrong table.
MOST_UNPLACED = 0.05


@once
def find_positions(adata: AnnData, spatial_key: str = "spatial") -> Float64:
    """Finite positions, spots x 2 or 3.

    A spot without one takes no part in any analysis, and borrows that of the row before it.
    """
    positions = stated_positions(adata, spatial_key)
    placed = ~np.isnan(positions[:, 0])
    if placed.all():
        return positions
    return positions[
        np.maximum.accumulate(np.where(placed, np.arange(len(placed)), placed.argmax()))
    ]


@once
def stated_positions(adata: AnnData, spatial_key: str = "spatial") -> Float64:
    """Positions, spots x 2 or 3, with a row of NaN for each spot that has none."""
    positions, slide_source = _on_the_slide(adata, spatial_key)
    if slide_source:
        notify(
            "obsm['spatial'] holds positions within each field of view; "
            f"using those on the whole slide, in {slide_source}."
        )
    return _with_depth(adata, positions) if spatial_key == "spatial" else positions


def unplaced_spots(adata: AnnData, spatial_key: str) -> Bools:
    return np.isnan(_on_the_slide(adata, spatial_key)[0][:, 0])


def off_tissue(adata: AnnData) -> Bools:
    return marked_false(adata, column_named(adata, "in.?tissue"))


def marked_false(adata: AnnData, column: Any) -> Bools:
    """Where a column of flags says no, however it spells that. A missing value does not."""
    if column not in adata.obs:
        return np.zeros(adata.n_obs, bool)
    codes, values = pd.factorize(adata.obs[column], use_na_sentinel=False)
    spelled = [str(value).strip().lower() for value in values]
    return np.isin(spelled, NO)[codes]


def column_named(adata: AnnData, pattern: str) -> Any:
    """The first `obs` column whose whole name fits the pattern in any letter case, or None."""
    fits = re.compile(pattern, re.IGNORECASE).fullmatch
    return next((name for name in adata.obs if fits(str(name).strip())), None)


def field_column(adata: AnnData) -> Any:
    """The `obs` column that names each spot's field of view, or None."""
    return column_named(adata, _FIELD)


def _on_the_slide(adata: AnnData, key: str) -> tuple[Float64, str | None]:
    """The positions, and where they are from if they replace those within fields of view."""
    positions = _checked(adata, *_locate(adata, key))
    if key != "spatial" or field_column(adata) is None or not _fields_are_stacked(adata, positions):
        return positions, None
    if whole_slide := _whole_slide(adata) or _shifted_by_field(adata, positions):
        return _checked(adata, *whole_slide), whole_slide[0]
    return positions, None


def _with_depth(adata: AnnData, positions: Float64) -> Float64:
    """Add a z from `obs` that is a depth, and leave out a third axis that is a focal plane."""
    placed = ~np.isnan(positions[:, 0])
    if positions.shape[1] == 3:
        if not is_focal_plane(positions[placed, :2], positions[placed, 2]):
            return positions
        notify("The spots form one layer, and z only numbers focal planes; using x and y.")
        return positions[:, :2].copy()
    if (name := column_named(adata, _Z)) is None:
        return positions
    z = pd.to_numeric(adata.obs[name].to_numpy(), errors="coerce").astype(np.float64)
    known = placed & np.isfinite(z)
    if not known.any() or np.ptp(z[known]) == 0:
        return positions
    judged = known & _first_slice(adata)  # slices on top of each other would pass for thick
    complete = known.sum() >= (1 - MOST_UNPLACED) * placed.sum()
    if complete and judged.any() and is_volume(positions[judged, :2], z[judged]):
        notify(f"Using obs[{name!r}] as a third axis; rename it for an analysis in two.")
        z = np.where(known, z, np.median(z[known]))
        return np.c_[positions, np.where(placed, z, np.nan)]
    notify(
        f"obs[{name!r}] looks like a focal plane or a section's number, so it is not used as a "
        "depth. If it is one, make it the third column of obsm['spatial']."
    )
    return positions


def _first_slice(adata: AnnData) -> Bools:
    if (key := adata.uns.get("zonate", {}).get("library_key")) not in adata.obs:
        return np.ones(adata.n_obs, bool)
    return pd.factorize(adata.obs[key], use_na_sentinel=False)[0] == 0


def _checked(adata: AnnData, source: str, values: Any) -> Float64:
    try:
        positions = np.array(values.toarray() if sparse.issparse(values) else values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{source} holds values that are not numbers; give x and y.") from None
    if positions.ndim != 2 or positions.shape[1] not in (2, 3):
        raise InputError(f"{source} has shape {positions.shape}; give 2 or 3 columns: x, y (, z).")
    bad = ~np.isfinite(positions).all(axis=1)
    if bad.any():
        on_tissue = ~off_tissue(adata)
        if bad.all() or (bad & on_tissue).sum() > MOST_UNPLACED * on_tissue.sum():
            raise InputError(
                f"{source} has missing or infinite coordinates for {bad.sum():,} spots "
                f"({listing(adata.obs_names[bad], 3)}); remove them or fill in their positions."
            )
        positions[bad] = np.nan
    if len(positions) > 1 and ((positions == positions[bad.argmin()]).all(axis=1) | bad).all():
        raise InputError(f"{source} puts every spot at one position; give their real coordinates.")
    return positions


def _whole_slide(adata: AnnData) -> tuple[str, Any] | None:
    """Where an object with fields of view keeps positions on the whole slide, if anywhere."""
    if field_column(adata) is None:
        return None
    for key in _WHOLE_SLIDE_KEYS:
        if key in adata.obsm:
            return f"obsm[{key!r}]", adata.obsm[key]
    columns = axis_columns(adata.obs)
    if columns and is_whole_slide(columns[0]):
        return f"obs[{columns}]", adata.obs[columns]
    return None


def _shifted_by_field(adata: AnnData, local: Float64) -> tuple[str, Any] | None:
    """Columns of any name that follow `local` within each field, but lay the fields apart."""
    fields = pd.factorize(adata.obs[field_column(adata)], use_na_sentinel=False)[0]
    for columns in paired_names(adata.obs.select_dtypes("number")):
        both = pd.DataFrame(np.c_[local[:, :2], adata.obs[columns].astype(float)])
        within = (both - both.groupby(fields).transform("mean")).corr().abs().to_numpy()
        follows = (within[:2, 2:].max(axis=0) > 0.99).all()
        if follows and not _fields_are_stacked(adata, both.to_numpy()[:, 2:]):
            return f"obs[{columns}]", adata.obs[columns]
    return None


def _fields_are_stacked(adata: AnnData, positions: Float64) -> bool:
    """Side by side, fields account for most of the spread of the positions."""
    placed = ~np.isnan(positions[:, 0])
    fields = pd.factorize(adata.obs[field_column(adata)][placed], use_na_sentinel=False)[0]
    positions = positions[placed]
    centred, sizes = positions - positions.mean(axis=0), np.bincount(fields)
    between = sum((np.bincount(fields, axis) ** 2 / sizes).sum() for axis in centred.T)
    return len(sizes) > 1 and between < 0.5 * np.square(centred).sum()


def _locate(adata: AnnData, key: str) -> tuple[str, Any]:
    if key == "spatial" and key not in adata.obsm:
        if whole_slide := _whole_slide(adata):
            return whole_slide
        if columns := axis_columns(adata.obs):
            return f"obs[{columns}]", adata.obs[columns]
        # Also the name of Zonate's own embedding, which is wider.
        if "X_spatial" in adata.obsm and adata.obsm["X_spatial"].shape[-1] <= 3:
            key = "X_spatial"
    if key not in adata.obsm:
        raise InputError(
            f"No positions were found: obsm has no {key!r} (it has {listing(adata.obsm)}). "
            "Put x and y in obsm['spatial'], or name their entry with ",
            Option("spatial_key"),
            ".",
        )
    values = adata.obsm[key]
    if isinstance(values, pd.DataFrame):
        values = values[axis_columns(values) or values.columns]
    return f"obsm[{key!r}]", values
