"""Find which slice each spot belongs to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Ints
from zonate.errors import InputError, Option, listing, notify
from zonate.inputs.positions import field_column
from zonate.spatial.neighbors import nearest_neighbors
from zonate.spatial.sampling import sample_patches

# Columns that name slices wherever those lie, and columns that do so only if they are stacked.
SLICE_COLUMNS = (
    *("sample", "sample_id", "library_id", "library", "slice", "slice_id", "section"),
    *("section_id", "slide", "slide_id"),
)
_GROUP_COLUMNS = ("batch", "orig.ident", "fov")
_STACKING_SAMPLE = 20_000


def find_slices(
    adata: AnnData, positions: np.ndarray, library_key: str | None
) -> tuple[np.ndarray, list[str], str | None]:
    """Each spot's slice number, the slices' names, and the `obs` column they came from.

    Without `library_key`, this is the column that `read` made, or else a usual sample column
    whose groups lie on top of each other, since treating those as one tissue would be wrong.
    """
    recorded = adata.uns.get("zonate", {}).get("library_key")
    recorded = recorded if recorded in adata.obs else None
    if library_key is None:
        library_key = recorded or _stacked_column(adata, positions)
    if library_key is None:
        return np.zeros(adata.n_obs, np.int32), ["tissue"], None
    if library_key not in adata.obs:
        raise InputError(
            f"obs has no column {library_key!r} to tell slices apart; "
            f"it has {listing(adata.obs.columns)}."
        )
    column = pd.Categorical(adata.obs[library_key]).remove_unused_categories()
    if n_missing := int(column.isna().sum()):
        raise InputError(
            f"obs[{library_key!r}] names no slice for {n_missing:,} spots; fill in or drop them."
        )
    codes = column.codes.astype(np.int32)
    if recorded not in (None, library_key) and _stacked(adata, [recorded], positions, codes):
        raise InputError(
            f"obs[{library_key!r}] gives one name to slices of obs[{recorded!r}] that lie on top "
            "of each other. Use a column with a name for each slice, or none."
        )
    return codes, [str(name) for name in column.categories], library_key


def find_fields(adata: AnnData) -> Ints | None:
    """Each spot's field of view as a code from 0, or None if `obs` names none.

    Slices may each have a field 1, so pair these codes with the slices' own.
    """
    column = field_column(adata)
    return None if column is None else _codes(adata, column).astype(np.int32)


def _stacked_column(adata: AnnData, positions: np.ndarray) -> str | None:
    columns = {str(name).lower(): name for name in adata.obs.columns}
    found = [columns[name] for name in (*SLICE_COLUMNS, *_GROUP_COLUMNS) if name in columns]
    region = adata.uns.get("spatialdata_attrs", {}).get("region_key")
    found += [region] * (region in adata.obs and region not in found)
    found = [name for name in found if 1 < adata.obs[name].nunique() <= adata.n_obs / 20]
    stacked = _stacked(adata, found, positions, np.zeros(adata.n_obs, np.int32))
    for name in stacked:
        # Animals may each have several sections: the right column leaves nothing stacked.
        others = [other for other in stacked if other != name]
        if not _stacked(adata, others, positions, _codes(adata, name)):
            notify(
                f"The groups in obs[{name!r}] lie on top of each other, so each is treated as a "
                "slice of its own. Set ",
                Option("library_key", bare=True),
                " to choose another column.",
            )
            return name
    if stacked:
        raise InputError(
            f"The groups in the obs columns {listing(stacked)} lie on top of each other, and no "
            "one column tells them apart. Combine them in a new column, and name it as ",
            Option("library_key", bare=True),
            ".",
        )
    return None


def _stacked(
    adata: AnnData, columns: Sequence[str], positions: np.ndarray, slices: np.ndarray
) -> list[str]:
    """The columns whose groups share the same ground within a slice."""
    if not columns:
        return []
    rows = sample_patches(positions, slices, _STACKING_SAMPLE, np.random.default_rng(0))
    nearest = nearest_neighbors(positions[rows], 1, slices=slices[rows]).index[:, 0]
    return [name for name in columns if _are_mixed(_codes(adata, name)[rows], nearest)]


def _are_mixed(groups: np.ndarray, nearest: np.ndarray) -> bool:
    """Side by side, groups touch only at their edges; stacked, they mix as if by chance."""
    foreign, sizes = groups != groups[nearest], np.bincount(groups)
    by_chance = 1 - np.square(sizes / len(groups)).sum()
    # Of two stacked groups among many, the smaller has half its nearest spots in the other.
    swamped = (sizes >= 100) & (np.bincount(groups, foreign) > 0.4 * sizes)
    return bool(foreign.mean() > 0.5 * by_chance or swamped.any())


def _codes(adata: AnnData, column: str) -> np.ndarray:
    return pd.factorize(adata.obs[column], use_na_sentinel=False)[0]
