"""Check the `obs` columns that a gene test adjusts for or groups by."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Float64, Ints
from zonate.errors import InputError
from zonate.genes.covariates import MOST_COLUMNS
from zonate.inputs.replicates import obs_column
from zonate.results.labels import Labels, find_labels


def _finite(column: pd.Series) -> Float64:
    values = column.to_numpy(np.float64, na_value=np.nan)
    if n_bad := int((~np.isfinite(values)).sum()):
        raise InputError(
            f"obs[{column.name!r}] is missing or infinite for {n_bad:,} spots; "
            "fill it in or remove them."
        )
    return values


def read_groups(adata: AnnData, name: str) -> Labels:
    obs_column(adata, name, "groups")
    return find_labels(adata, name)


def read_depth(adata: AnnData, name: str) -> Float64:
    column = obs_column(adata, name, "depth")
    if not pd.api.types.is_numeric_dtype(column) or _finite(column).min() < 0 or not column.any():
        raise InputError(
            f"obs[{name!r}] is no depth; give each spot's total count, never negative."
        )
    return _finite(column)


def read_covariate(adata: AnnData, name: str) -> Float64 | Ints:
    """Floats for a measurement, and integer codes for categories. Missing is a category."""
    column = obs_column(adata, name, "a covariate")
    # Whole numbers with few distinct values are often cluster numbers.
    numbered = pd.api.types.is_integer_dtype(column) and column.nunique() <= min(
        50, adata.n_obs / 20
    )
    if (
        pd.api.types.is_numeric_dtype(column)
        and not numbered
        and not pd.api.types.is_bool_dtype(column)
    ):
        return _finite(column)
    codes, categories = pd.factorize(column, use_na_sentinel=False)
    if len(categories) > (most := min(MOST_COLUMNS, max(adata.n_obs // 5, 2))):
        raise InputError(
            f"obs[{name!r}] has {len(categories):,} categories, and a covariate may have {most}; "
            "merge the rare ones."
        )
    return codes
