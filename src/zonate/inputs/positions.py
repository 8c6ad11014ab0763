"""Find each spot's position in an AnnData object."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from zonate.errors import InputError, Option, listing, notify

# Lower-case column names of x and y, whole-slide coordinates first.
AXIS_COLUMNS = (
    ("centerx_global_px", "centery_global_px"),
    ("x_slide_mm", "y_slide_mm"),
    ("x_centroid", "y_centroid"),
    ("center_x", "center_y"),
    ("centroid_x", "centroid_y"),
    ("pxl_col_in_fullres", "pxl_row_in_fullres"),
    ("imagecol", "imagerow"),
    ("xcoord", "ycoord"),
    ("x_coord", "y_coord"),
    ("spatial_x", "spatial_y"),
    ("x_um", "y_um"),
    ("x", "y"),
)
# Where squidpy and spatialdata-io put CosMx positions on the whole slide.
_WHOLE_SLIDE_KEYS = ("spatial_fov", "global")
_FIELD = re.compile(r"(?i)(fov|field|field.?of.?view|tile).?(id|name|label|index|number|num|no)?s?")


def find_positions(adata: AnnData, spatial_key: str = "spatial") -> np.ndarray:
    """Finite float64 positions, spots x 2 or 3."""
    positions = _checked(adata, *_locate(adata, spatial_key))
    whole_slide = _whole_slide(adata) if spatial_key == "spatial" else None
    if whole_slide and _fields_are_stacked(adata, positions):
        notify(
            "obsm['spatial'] holds positions within each field of view; "
            f"using those on the whole slide, in {whole_slide[0]}."
        )
        return _checked(adata, *whole_slide)
    return positions


def axis_columns(names: Iterable[Any]) -> list[Any] | None:
    """A table's x, y and, if present, z columns, by their usual names in any letter case."""
    columns = {str(name).strip().lower(): name for name in names}
    for x, y in AXIS_COLUMNS:
        if x in columns and y in columns:
            z = x.replace("x", "z", 1) if "x" in x else None
            return [columns[name] for name in (x, y, z) if name in columns]
    return None


def _checked(adata: AnnData, source: str, values: Any) -> np.ndarray:
    try:
        positions = np.array(values.toarray() if sparse.issparse(values) else values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{source} holds values that are not numbers; give x and y.") from None
    if positions.ndim != 2 or positions.shape[1] not in (2, 3):
        raise InputError(f"{source} has shape {positions.shape}; give 2 or 3 columns: x, y (, z).")
    if (bad := ~np.isfinite(positions).all(axis=1)).any():
        raise InputError(
            f"{source} has missing or infinite coordinates for {bad.sum():,} spots "
            f"({listing(adata.obs_names[bad], 3)}); remove those spots or fill in their positions."
        )
    if len(positions) > 1 and (positions == positions[0]).all():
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
    if columns and str(columns[0]).lower() in (x for x, _ in AXIS_COLUMNS[:2]):
        return f"obs[{columns}]", adata.obs[columns]
    return None


def field_column(adata: AnnData) -> Any:
    """The `obs` column that names each spot's field of view, or None."""
    return next((name for name in adata.obs if _FIELD.fullmatch(str(name).strip())), None)


def _fields_are_stacked(adata: AnnData, positions: np.ndarray) -> bool:
    """Side by side, fields account for most of the spread of the positions."""
    fields = pd.factorize(adata.obs[field_column(adata)], use_na_sentinel=False)[0]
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
