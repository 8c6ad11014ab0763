"""CosMx: the flat files of a slide."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from zonate.errors import InputError, listing
from zonate.io.assembly import Expression, place
from zonate.io.finding import TABLE, Name, Source
from zonate.io.tables.dense import read_grid
from zonate.io.tables.spots import SpotTable, read_spot_table

COUNTS = (Name("exprMat_file", TABLE, "*_exprMat_file.csv", "^,?fov,cell_id,", placed=False),)
POSITIONS = Name("metadata_file", TABLE, "*_metadata_file.csv", "centerx_global_px")


def read(source: Source) -> AnnData:
    return read_with(source.path, read_spot_table(source.require(POSITIONS, "positions")))


def read_with(path: Path, table: SpotTable) -> AnnData:
    ids = _key(table.text(table.require("fov")), table.text(table.require("cell_ID")))
    grid = read_grid(path)
    # Newer files have both cell_ID, a number within the field, and cell_id, a name.
    labels = {**{name.lower(): text for name, text in grid.labels}, **dict(grid.labels)}
    cell = labels.get("cell_ID", labels.get("cell_id"))
    if cell is None or "fov" not in labels:
        raise InputError(
            f"{path} labels its rows with {listing(dict(grid.labels))}; expected 'fov' and "
            "'cell_ID'. Use the file as the instrument wrote it."
        )
    counts = Expression(path, grid.values, _key(labels["fov"], cell), grid.names)
    del grid
    # Cell 0 collects each field's molecules that lie in no cell.
    counts = counts.keep_spots(pc.not_equal(cell, "0").to_numpy())
    counts = counts.without_controls()
    return place(
        counts, table, ids, platform="cosmx", unit="pixel" if "px" in table.axes[0] else None
    )


def _key(fov: pa.ChunkedArray, cell: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(fov, cell, "_")
