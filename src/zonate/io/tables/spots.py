"""Read a table with a row for each spot: its id, its position and whatever else is known."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from zonate.errors import InputError, listing
from zonate.inputs.positions import axis_columns
from zonate.io.faults import blaming
from zonate.io.tables.layout import find_layout
from zonate.io.tables.numbers import blank_to_null, is_number, to_numbers, to_text
from zonate.io.tables.text import read_text
from zonate.runtime.memory import require_memory

# What the columns of a file without a header mean, by their number.
_HEADERLESS = {
    3: ["barcode", "x", "y"],
    4: ["barcode", "x", "y", "z"],
    6: [
        "barcode",
        "in_tissue",
        "array_row",
        "array_col",
        "pxl_row_in_fullres",
        "pxl_col_in_fullres",
    ],
}


@dataclass(frozen=True)
class SpotTable:
    path: Path
    axes: list[str]
    positions: np.ndarray  # NaN where missing
    columns: dict[str, pa.ChunkedArray]  # all but the coordinates

    def name_of(self, *wanted: str) -> str | None:
        """The first wanted column that is here: as spelled, or else in any letter case."""
        lower = {name.lower(): name for name in reversed(self.columns)}
        found = (name if name in self.columns else lower.get(name.lower()) for name in wanted)
        return next((name for name in found if name is not None), None)

    def require(self, *wanted: str) -> str:
        if (name := self.name_of(*wanted)) is None:
            raise InputError(
                f"{self.path} has no column {wanted[0]!r}; it has {listing(self.columns)}. "
                "Use the file as the instrument wrote it."
            )
        return name

    def text(self, name: str) -> pa.ChunkedArray:
        with blaming(self.path):
            return to_text(self.columns[name])

    def annotations(self, rows: np.ndarray, without: Collection[str]) -> pd.DataFrame:
        """The chosen rows as numbers and categories, under names that HDF5 can hold."""
        kept = {
            name.replace("/", "_"): _typed(column.take(rows))
            for name, column in self.columns.items()
            if name not in (*without, "", ".", "_index") and not pa.types.is_nested(column.type)
        }
        return pd.DataFrame(kept, pd.RangeIndex(len(rows)))


def read_spot_table(path: Path) -> SpotTable:
    require_memory(4 * path.stat().st_size, f"Reading {path}", "Give a table with a row per spot.")
    delimiter = ","
    if path.suffix.lower() == ".parquet":
        with blaming(path):
            table = parquet.ParquetFile(path).read()
    else:
        layout = find_layout(path)
        names, delimiter = [layout.names[i] for i in layout.columns], layout.delimiter
        # pandas heads unnamed columns 0, 1, ... and leaves the first cell empty.
        has_header = not (names[0] and all(map(is_number, names[-2:])))
        table = read_text(layout, has_header=has_header)
        if not has_header and len(names) not in _HEADERLESS:
            raise InputError(f"{path} has no header; add one that names the id, x and y columns.")
        table = table.rename_columns(names if has_header else _HEADERLESS[len(names)])
    if table.num_rows == 0:
        raise InputError(f"{path} has a header but no rows; export it again.")
    names = table.column_names
    axes = axis_columns(names) or _only_pair(table, path)
    if repeated := [name for name in axes if names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}; remove or rename one.")

    def coordinate(name: str) -> np.ndarray:
        def where(row: int) -> str:
            return f"In {path}, {name!r} of row {row + 1:,} ({table[0][row].as_py()!r})"

        with blaming(path):
            return to_numbers(table[name], where, delimiter)

    positions = np.column_stack([coordinate(name) for name in axes])
    if np.isnan(positions[:, 2:]).all():
        positions = positions[:, :2]
    others: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(names, table.columns, strict=True):
        if name not in axes:
            others.setdefault(name, column)
    return SpotTable(path, axes, positions, others)


def _only_pair(table: pa.Table, path: Path) -> list[str]:
    """Beside an id, two columns can only be x and y, whatever they are called."""
    names = [name for name in table.column_names if name != "__index_level_0__"]
    pair = names[-2:]
    if table.num_columns == 3 and all(is_number(str(table[name][0].as_py())) for name in pair):
        return pair
    raise InputError(
        f"{path} has the columns {listing(table.column_names)}; expected an id and two "
        "coordinates. Name them 'x' and 'y'."
    )


def _typed(column: pa.ChunkedArray) -> Any:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.to_numpy()
    text = blank_to_null(to_text(column))
    for kind in (pa.int64(), pa.float64()):
        try:
            text[:100].cast(kind)  # a cast is slow to fail, so try a little first
            return text.cast(kind).to_numpy()
        except pa.ArrowInvalid:
            continue
    return text.dictionary_encode().to_pandas().array
