"""Labels as Loupe Browser and Xenium Explorer export them: by spot id, or as outlines."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from zonate.arrays import Float64
from zonate.errors import InputError, listing
from zonate.inputs.axes import coordinate_systems
from zonate.inputs.label_columns import without_blanks
from zonate.io.drawings import Shape
from zonate.io.faults import blaming
from zonate.io.tables.layout import find_layout
from zonate.io.tables.numbers import to_numbers
from zonate.io.tables.text import read_text
from zonate.runtime.memory import require_memory

_ID_COLUMNS = ("barcode", "barcodes", "cell_id", "spot_id", "cell", "spot", "id")
_SLICE_COLUMNS = (
    *("sample", "sample_id", "library_id", "library", "slice", "slice_id", "section"),
    *("section_id", "slide", "slide_id"),
)
_SELECTION_COLUMNS = ("selection", "selection_name")
_LABEL_COLUMNS = ("label", "labels", "group", "annotation", "region", "domain")


@dataclass(frozen=True)
class LabelTable:
    path: Path
    columns: pd.DataFrame  # of text, under lower-case names with "_" for spaces
    delimiter: str
    selection: str | None  # the name in Xenium Explorer's comment lines

    @property
    def slices(self) -> pd.Series | None:
        name = self._first(_SLICE_COLUMNS)
        return None if name is None else self.columns[name]

    @property
    def holds_outlines(self) -> bool:
        if self._first(_ID_COLUMNS) or not {"x", "y"} <= set(self.columns):
            return False
        return bool(self.selection or self._first(_SELECTION_COLUMNS)) or self.columns.shape[1] == 2

    def outlines(self) -> list[Shape]:
        """Each run of rows with one selection's name is a polygon."""
        corners = np.column_stack([self._numbers(axis) for axis in "xy"])
        selections = self._selections()
        names = self._classes().fillna(selections)
        starts = np.flatnonzero(selections != selections.shift())
        rings = np.split(corners, starts[1:])
        return [Shape(names.iloc[i], [ring], True) for i, ring in zip(starts, rings, strict=True)]

    def labels(self, spot_ids: pd.Index) -> pd.Series:
        """Each row's label or NaN, indexed by their ids."""
        ids = self._first(_ID_COLUMNS) or max(
            self.columns, key=lambda name: self.columns[name].drop_duplicates().isin(spot_ids).sum()
        )
        axes = [name for system in coordinate_systems(self.columns) for name in system]
        others = [n for n in self.columns if n not in (ids, "color", *axes, *_SLICE_COLUMNS)]
        if self.selection or self._first(_SELECTION_COLUMNS) or not others:
            names = self._classes().fillna(self._selections())
        elif len(others) == 1:
            names = self.columns[others[0]]
        elif len(usual := [name for name in others if name in _LABEL_COLUMNS]) == 1:
            names = self.columns[usual[0]]
        else:
            raise InputError(
                f"{self.path} has several columns that may hold the labels ({listing(others)}); "
                "keep one, or head the right one 'label'."
            )
        return without_blanks(names).set_axis(pd.Index(self.columns[ids]))

    def _first(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in names if name in self.columns), None)

    def _classes(self) -> pd.Series:
        return without_blanks(self.columns.get("class", pd.Series("", self.columns.index)))

    def _selections(self) -> pd.Series:
        """Each row's selection. A list with no name of its own takes the file's."""
        if name := self._first(_SELECTION_COLUMNS):
            return self.columns[name]
        return pd.Series(self.selection or self.path.name.partition(".")[0], self.columns.index)

    def _numbers(self, axis: str) -> Float64:
        def where(row: int) -> str:
            return f"In {self.path}, {axis} of row {row + 1:,}"

        values = to_numbers(pa.chunked_array([self.columns[axis]]), where, self.delimiter)
        if (bad := ~np.isfinite(values)).any():
            raise InputError(
                f"{where(int(bad.argmax()))} is missing; fill it in, or remove the row."
            )
        return values


def read_label_table(path: Path, spot_ids: pd.Index) -> LabelTable:
    """`spot_ids` tell whether the first row is a header."""
    require_memory(20 * path.stat().st_size, f"Reading {path}", "Give a table of labels alone.")
    with blaming(path), pa.input_stream(path) as stream:
        lines = [line.strip() for line in stream.read().decode("utf-8-sig").splitlines()]
    rows = [line.strip('"') for line in lines if line and not line.startswith("#")]
    if rows and not any(re.search(r"[,;|\s]", row) for row in rows[1:100]) and rows[-1] in spot_ids:
        columns, delimiter = pd.DataFrame({"id": rows[rows[0] not in spot_ids :]}), ","
    else:
        layout = find_layout(path)
        names, delimiter = [layout.names[i] for i in layout.columns], layout.delimiter
        headless = names[0] in spot_ids or f"{names[0]}-1" in spot_ids
        columns = read_text(layout, has_header=not headless).to_pandas()
        if not headless:
            columns.columns = [re.sub(r"\W+", "_", name.lower()) for name in names]
            if columns.columns.has_duplicates:
                raise InputError(f"{path} has two columns of one name; remove or rename one.")
    if columns.empty:
        raise InputError(f"{path} has a header but no rows; export it again.")
    comments = (re.match(r'"?#\s*Selection names?\s*:(.*)', line, re.I) for line in lines[:20])
    selection = next((found[1].strip(',;\t" ') for found in comments if found), None)
    return LabelTable(path, columns, delimiter, selection)
