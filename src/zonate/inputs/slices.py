"""Find which slice each spot belongs to."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Float64, Ints
from zonate.errors import InputError, listing
from zonate.inputs.once import once
from zonate.inputs.positions import field_column
from zonate.inputs.sections import ONE_SECTION, find_sections
from zonate.inputs.stacking import Overlap, Pattern, sample_ground

Slices = tuple[Ints, list[str], str | None]


@once
def find_slices(adata: AnnData, positions: Float64, library_key: str | None) -> Slices:
    """Each spot's slice number, the slices' names, and the `obs` column they came from, if any.

    Without `library_key`, this is the column that `read` made, or else what the data show.
    """
    recorded = adata.uns.get("zonate", {}).get("library_key")
    recorded = recorded if recorded in (*adata.obs, ONE_SECTION) else None
    library_key = recorded if library_key is None else library_key
    whole: Slices = np.zeros(adata.n_obs, np.int32), ["tissue"], None
    if library_key is None:
        if (found := find_sections(adata, positions)) is None:
            return whole
        column = pd.Categorical(found.values).remove_unused_categories()
        if found.column is None or column.isna().any():
            # Cells between the cores of an array, say, have no sample: they are one more slice.
            names = [*map(str, column.categories), *["no sample"] * bool(column.isna().any())]
            return column.codes.astype(np.int32) % len(names), names, None
        library_key = found.column
    if library_key not in adata.obs:
        if library_key == ONE_SECTION:
            return whole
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
    if recorded in adata.obs and recorded != library_key:
        rows = sample_ground(positions)
        inputs = _codes(adata, recorded)[rows]
        if Pattern(positions[rows], codes[rows]).overlap(inputs) >= Overlap.MINGLED:
            raise InputError(
                f"obs[{library_key!r}] gives one name to slices of obs[{recorded!r}] that lie on "
                "top of each other. Use a column with a name for each slice, or none."
            )
    return codes, [str(name) for name in column.categories], library_key


@once
def find_fields(adata: AnnData) -> Ints | None:
    """Each spot's field of view as a code from 0, or None if `obs` names none.

    Slices may each have a field 1, so pair these codes with the slices' own.
    """
    column = field_column(adata)
    return None if column is None else _codes(adata, column)


def _codes(adata: AnnData, column: object) -> Ints:
    return pd.factorize(adata.obs[column], use_na_sentinel=False)[0].astype(np.int32)
