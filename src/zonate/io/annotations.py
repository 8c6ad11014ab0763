"""Join the `obs`, `var` and `obsm` of several inputs into tables that HDF5 can hold."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata.utils import make_index_unique
from pandas.api.types import is_bool_dtype, is_numeric_dtype, union_categoricals
from scipy import sparse

from zonate.inputs.gene_names import ID_COLUMNS, SYMBOL_COLUMNS


def join_obs(
    tables: list[pd.DataFrame], own_ids: list[pa.Array], sample: pd.Categorical
) -> pd.DataFrame:
    columns = _join_columns(tables)
    names, ids = _spot_names(own_ids, sample)
    pa.default_memory_pool().release_unused()
    return pd.DataFrame({**columns, "sample": sample, "spot_id": ids}, names, copy=False)


def join_var(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The columns on which all inputs agree, and genes' other names from the first with them."""
    var = pd.DataFrame(index=tables[0].index)
    for name in dict.fromkeys(name for table in tables for name in table):
        columns = [table[name] for table in tables if name in table]
        text = [column.astype(str).to_numpy() for column in columns]
        agree = len(columns) == len(tables) and all((own == text[0]).all() for own in text)
        if agree or str(name).lower() in (*ID_COLUMNS, *SYMBOL_COLUMNS):
            var[name] = columns[0].array
    return var


def join_obsm(entries: list[dict[str, Any]], names: pd.Index) -> dict[str, Any]:
    """The entries that all inputs have in one form. Tables may differ in their columns."""
    joined: dict[str, Any] = {}
    for key in entries[0]:
        parts: list[Any] = [own.get(key) for own in entries]
        if key == "spatial":
            n_axes = max(part.shape[1] for part in parts)
            parts = [np.pad(part, ((0, 0), (0, n_axes - part.shape[1]))) for part in parts]
        if all(isinstance(part, pd.DataFrame) and part.columns.is_unique for part in parts):
            joined[key] = pd.DataFrame(_join_columns(parts), names)
        elif any(part is None or part.shape[1:] != parts[0].shape[1:] for part in parts):
            continue
        elif all(isinstance(part, np.ndarray) for part in parts):
            joined[key] = np.concatenate(parts)
        elif all(sparse.issparse(part) for part in parts):
            joined[key] = sparse.vstack(parts, format="csr")
    return joined


def _join_columns(tables: list[pd.DataFrame]) -> dict[str, Any]:
    return {
        name: _join_column([table.get(name) for table in tables], list(map(len, tables)))
        for name in dict.fromkeys(name for table in tables for name in table)
    }


def _spot_names(pieces: list[pa.Array], sample: pd.Categorical) -> tuple[pd.Index, Any]:
    """Unique names, and the ids they came from. If any id repeats, all gain their slice's name."""
    ids = pa.concat_arrays(pieces)
    coded = ids.dictionary_encode()
    if len(coded.dictionary) == len(ids):
        names = pd.Index(ids.to_numpy(zero_copy_only=False))
        return names, names.array
    slices = pa.array(list(sample.categories), ids.type)
    joined = pc.binary_join_element_wise(ids, slices.take(sample.codes), pa.scalar("_", ids.type))
    repeats = len(joined.unique()) < len(joined)
    pa.default_memory_pool().release_unused()
    names = pd.Index(joined.to_numpy(zero_copy_only=False))
    return make_index_unique(names) if repeats else names, coded.to_pandas().array


def _join_column(pieces: list[pd.Series | None], lengths: list[int]) -> Any:
    """Numbers stay numbers; all else becomes categories, missing where an input lacks it."""
    present = [piece for piece in pieces if piece is not None]
    flags = [is_bool_dtype(piece) for piece in present]
    numeric = all(map(is_numeric_dtype, present)) and all(flags) == any(flags)
    blank = "boolean" if all(flags) else float
    filled = [
        pd.Series(np.nan, range(n), blank) if piece is None else piece
        for piece, n in zip(pieces, lengths, strict=True)
    ]
    if numeric:
        return pd.concat(filled).array
    return union_categoricals([as_text_categories(piece) for piece in filled])


def as_text_categories(column: pd.Series) -> pd.Categorical:
    values = pd.Categorical(column)
    codes, names = pd.factorize(np.array([str(name) for name in values.categories], object))
    return pd.Categorical.from_codes(np.r_[codes, -1][values.codes], pd.Index(names, dtype=object))
