"""Anyone's counts with a positions table. The ids decide whether spots are rows or columns."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData

from zonate.errors import InputError, listing
from zonate.inputs.positions import AXIS_COLUMNS
from zonate.io.assembly import Expression, match_ids, place
from zonate.io.platforms.tenx import read_matrix
from zonate.io.tables.dense import ID_COLUMNS, UNNAMED_COLUMNS, Grid, read_grid
from zonate.io.tables.numbers import is_number
from zonate.io.tables.spots import SpotTable, read_spot_table

_NOT_GENES = ("fov", "z", *(name for pair in AXIS_COLUMNS for name in pair))
_TRIED_IDS = 2000


def read_pair(path: Path, positions: Path, **facts: Any) -> AnnData:
    """Counts from a dense table or a 10x matrix, placed by the table `positions`."""
    table = read_spot_table(positions)
    if path.is_dir() or {".h5", ".mtx"} & {suffix.lower() for suffix in path.suffixes}:
        counts = read_matrix(path)
        key = _best_key(counts.spots, table)[1]
    else:
        counts, key = _orient(read_grid(path, _NOT_GENES), table, path)
        counts = counts.without_controls()
    return place(counts, table, table.text(key), id_columns=[key], **facts)


def _orient(grid: Grid, table: SpotTable, path: Path) -> tuple[Expression, str]:
    header = pa.chunked_array([grid.names.to_list()], pa.string())
    labels = [(name, text) for name, text in grid.labels if name.lower() not in _NOT_GENES]
    # Row numbers match row numbers in any two files, so they are ids only if nothing else is.
    labels = [pair for pair in labels if not _numbers_rows(*pair) or len(labels) == 1] or labels
    options = [(*_best_key(text, table), text) for _, text in labels or grid.labels]
    in_rows, row_key, spots = max(options, key=lambda option: option[0])
    in_columns, column_key = _best_key(header, table)
    if max(in_rows, in_columns) == 0:
        raise InputError(
            f"No id in {table.path} ({listing(table.text(row_key)[:2].to_pylist())}) names a row "
            f"({listing(spots[:2].to_pylist())}) or a column ({listing(grid.names[:2])}) of "
            f"{path}. Give both files the same spot ids; the order of rows is never used."
        )
    if in_rows == in_columns:
        raise InputError(
            f"The ids in {table.path} fit the rows and the columns of {path} equally well; "
            "give the genes their names."
        )
    if in_rows > in_columns:
        return Expression(path, grid.values, spots, grid.names), row_key
    labels = labels or grid.labels
    if labels[0][0] in table.text(column_key).to_pylist():
        raise InputError(f"{path} has no column of gene names; add one as its first column.")
    names = [pd.Index(text.to_numpy()) for _, text in labels]
    counts = Expression(path, grid.values.T.tocsr(), header, names[0])
    ids = [own for own in names if np.mean(own.str.match(r"ENS[A-Z]*G\d")) > 0.5]
    symbols = [own for own in names if not any(own is other for other in ids)]
    if ids and symbols:
        counts = replace(counts, genes=symbols[0], gene_ids=ids[0])
    return counts, column_key


def _best_key(spots: pa.ChunkedArray, table: SpotTable) -> tuple[float, str]:
    """The column of `table` that best names `spots`, and how well, from 0 to 1."""
    first = next(iter(table.columns), None)
    if first is None:
        raise InputError(
            f"{table.path} has only coordinates; add a column with each spot's id, "
            "since the order of rows is never used."
        )
    usual = (*ID_COLUMNS, *UNNAMED_COLUMNS)
    names = [
        name
        for name, column in table.columns.items()
        if not pa.types.is_nested(column.type)
        and (name == first or name.lower() in usual or not is_number(str(column[0].as_py())))
    ]
    named = [name for name in names if name.lower() in ID_COLUMNS]
    tried = spots.take(np.unique(np.linspace(0, len(spots) - 1, _TRIED_IDS).astype(int)))
    scores = {}
    for name in dict.fromkeys([*named, *names]):
        ids = table.text(name)
        if not (named and _numbers_rows(name, ids)):
            rows = match_ids(tried, ids)
            n_matched = len(np.unique(rows[rows >= 0])) * len(spots) / len(tried)
            scores[name] = n_matched / max(len(spots), len(ids))
    best = max(scores, key=scores.__getitem__)
    return scores[best], best


def _numbers_rows(name: str, text: pa.ChunkedArray) -> bool:
    return name.lower() in UNNAMED_COLUMNS and all(map(str.isdigit, text[:100].to_pylist()))
