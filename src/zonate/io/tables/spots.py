"""Read a table with a row for each spot: its id, its position and whatever else is known."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from zonate.arrays import Bools, Float64, Ints
from zonate.errors import InputError, listing, notify
from zonate.inputs.axes import axis_columns, paired_names
from zonate.inputs.words import NO, YES
from zonate.io.archives import decompressed, ending
from zonate.io.faults import blaming
from zonate.io.tables.columns import annotation_names, is_id, is_unnamed
from zonate.io.tables.layout import Layout, find_layout
from zonate.io.tables.numbers import blank_to_null, is_number, to_numbers, to_text
from zonate.io.tables.text import read_text
from zonate.runtime.memory import require_memory

# What the columns beside the id mean in a file without a header, by their number.
_HEADERLESS = {
    2: ["x", "y"],
    3: ["x", "y", "z"],
    5: ["in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"],
}
_Z = r"(?i)^((global|center|centroid)_)?z(_(um|centroid|position))?$"


@dataclass(frozen=True)
class SpotTable:
    path: Path
    axes: list[str]
    positions: Float64  # NaN where missing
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

    def in_tissue(self) -> Bools | None:
        """Which rows lie on the tissue, if the table says."""
        flags = _flags(self.columns["in_tissue"]) if "in_tissue" in self.columns else None
        return None if flags is None else flags.to_numpy() == 1

    def annotations(self, rows: Ints, without: Collection[str]) -> pd.DataFrame:
        kept = {name: column for name, column in self.columns.items() if name not in without}
        return as_annotations(kept, rows)


def as_annotations(columns: Mapping[str, pa.ChunkedArray], rows: Ints) -> pd.DataFrame:
    """The chosen rows as numbers and categories, under names that HDF5 can hold."""
    kept = {
        name.replace("/", "_"): _typed(column.take(rows))
        for name, column in columns.items()
        if name not in ("", ".", "_index")
    }
    return pd.DataFrame(kept, pd.RangeIndex(len(rows)))


def read_spot_table(path: Path) -> SpotTable:
    require_memory(4 * path.stat().st_size, f"Reading {path}", "Give a table with a row per spot.")
    delimiter = ","
    if ending(path) == ".parquet":
        with blaming(path), decompressed(path) as plain, parquet.ParquetFile(plain) as file:
            table = file.read()
    else:
        layout = find_layout(path)
        table, delimiter = _read_text(layout), layout.delimiter
    if table.num_rows == 0:
        raise InputError(f"{path} has a header but no rows; export it again.")
    lower = {name.lower(): name for name in table.column_names}
    box = [lower.get(name) for name in ("xmin", "xmax", "ymin", "ymax")]
    axes = axis_columns(table.column_names)
    if axes is None and all(box):  # HALO gives only each cell's bounding box
        edges = spot_table(path, table, list(map(str, box)), delimiter)
        return replace(edges, positions=edges.positions.reshape(-1, 2, 2).mean(axis=2))
    axes = axes or _only_pair(table, path)
    return spot_table(path, table, axes, delimiter)


def spot_table(path: Path, table: pa.Table, axes: list[str], delimiter: str) -> SpotTable:
    """The columns `axes` of a table as positions, and the others as they are."""
    names = table.column_names
    if repeated := [name for name in axes if names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}; remove or rename one.")

    def coordinate(name: str) -> Float64:
        def where(row: int) -> str:
            return f"In {path}, {name!r} of row {row + 1:,} ({table[0][row].as_py()!r})"

        with blaming(path):
            return to_numbers(table[name], where, delimiter)

    positions = np.column_stack([coordinate(name) for name in axes])
    if np.isnan(positions[:, 2:]).all():
        positions = positions[:, :2]
    others: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(names, table.columns, strict=True):
        if name not in axes and _is_plain(column):
            others.setdefault(name, column)
    for name in others if len(axes) == 2 else ():
        if re.search(_Z, name) and len(others[name].unique()) > 1:
            notify(
                f"{path} is read as flat, since {name!r} may not share the unit of {axes[0]!r}. "
                "For three dimensions, name the coordinates x, y and z."
            )
    # Seurat calls it "tissue", and the spot files of the original ST arrays "selected".
    marks = [name for name in others if re.fullmatch(r"(?i)in.?tissue", name)]
    marks += ["tissue"] * ("imagecol" in names) + ["selected"] * ("new_x" in names)
    mark = next((others[name] for name in marks if name in others), None)
    if mark is not None and (flags := _flags(mark)) is not None:
        others["in_tissue"] = flags
    return SpotTable(path, axes, positions, others)


def _read_text(layout: Layout) -> pa.Table:
    names = [layout.names[i] for i in layout.columns]
    numbers = [name for name in names if is_number(name)]
    # pandas heads unnamed columns 0, 1, ..., after an empty cell if it writes the index.
    by_pandas = numbers == list("012")[: len(numbers)] and any(
        "." in row[-1] for row in layout.sample
    )
    if len(numbers) < 2 or not names[0] or by_pandas:
        return read_text(layout).rename_columns(names)
    table = read_text(layout, has_header=False)
    ids = [i for i, name in enumerate(names) if not is_number(name)]
    is_whole = all(map(str.isdigit, table[0][:100].to_pylist()))
    if not ids and len(names) > 2:
        is_x = len(names) == 3 and not (is_whole and len(table[0].unique()) > 0.9 * len(table))
        ids = [] if is_x else [0]
    if len(ids) > 1 or len(names) - len(ids) not in _HEADERLESS:
        raise InputError(
            f"{layout.path} has no header; add one that names the id, x and y columns."
        )
    meanings = iter(_HEADERLESS[len(names) - len(ids)])
    return table.rename_columns(
        ["barcode" if i in ids else next(meanings) for i in range(len(names))]
    )


def _only_pair(table: pa.Table, path: Path) -> list[str]:
    """The only names that pair as x and y do, or the only two columns of numbers beside ids."""
    names = table.column_names
    numbers = [
        name
        for name, column in zip(names, table.columns, strict=True)
        if is_number(str(column[0].as_py())) and not is_id(name)
    ]
    if len(numbers) > 2 and (len(names) == 3 or is_unnamed(numbers[0])):
        numbers = numbers[1:]
    numbers = [name for name in numbers if name != "__index_level_0__"]
    facts = [name for name in annotation_names(numbers) if not name.endswith(("row", "col"))]
    if len(numbers) == 2 and len(names) <= 4 and "" not in numbers and not facts:
        return numbers
    if len(pairs := paired_names(numbers)) == 1:
        notify(f"Taking {listing(pairs[0])} in {path} as x and y.")
        return pairs[0]
    raise InputError(
        f"{path} has the columns {listing(names)}; expected an id and two "
        "coordinates. Name them 'x' and 'y'."
    )


def _is_plain(column: pa.ChunkedArray) -> bool:
    """Numbers or text, not lists or a cell's outline in binary."""
    try:
        to_text(column[:100])
    except pa.ArrowException:
        return False
    return True


def _flags(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """A column of yes and no as 1 and 0, however they are spelled. None for any other column."""
    found = pc.index_in(pc.utf8_lower(to_text(column)), pa.array([*NO, *YES]))
    return None if found.null_count else pc.greater_equal(found, len(NO)).cast(pa.int64())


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
