"""Read a table with a number in every cell into a sparse matrix, a few rows at a time."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

from zonate.errors import InputError
from zonate.io.faults import blaming
from zonate.io.tables.layout import find_layout
from zonate.io.tables.numbers import GROUPED, MISSING, is_number, to_text
from zonate.io.tables.text import map_pieces
from zonate.runtime.memory import require_memory

# Lower-case names of columns that label rows even if they hold numbers.
UNNAMED_COLUMNS = ("", "unnamed: 0", "index", "__index_level_0__", "v1", "...1")
ID_COLUMNS = (
    *("entityid", "barcode", "barcodes", "cell", "cell_id", "cellid", "spot", "spot_id", "bead"),
    *("id", "gene", "gene_id"),
)
_BATCH_CELLS = 2**23

_Piece = tuple[list[pa.ChunkedArray], sparse.csr_matrix]


@dataclass(frozen=True)
class Grid:
    values: sparse.csr_matrix
    names: pd.Index  # of the columns of `values`
    labels: list[tuple[str, pa.ChunkedArray]]  # the name and text of each other column


def read_grid(path: Path, label_names: Collection[str] = ()) -> Grid:
    """Columns of text, those in `label_names` and usually the first one label the rows."""
    label_names = {*UNNAMED_COLUMNS, *ID_COLUMNS, *label_names}
    reader = _read_parquet if path.suffix.lower() == ".parquet" else _read_text
    with blaming(path):
        labels, names, pieces = reader(path, label_names)
        if not labels or not names:
            raise InputError(f"{path} needs a column of ids and at least one column of counts.")
        texts, blocks = zip(*pieces, strict=True)
    values = sparse.vstack(blocks, format="csr")
    if values.shape[0] == 0:
        raise InputError(f"{path} has a header but no rows; export it again.")
    columns = [
        pa.chunked_array([chunk for piece in column for chunk in piece.chunks], pa.string())
        for column in zip(*texts, strict=True)
    ]
    grid = Grid(values, pd.Index(names), list(zip(labels, columns, strict=True)))
    _check_finite(grid, path)
    return grid


def _read_text(path: Path, label_names: set[str]) -> tuple[list[str], list[str], Iterator[_Piece]]:
    layout = find_layout(path)
    names, columns = layout.names, layout.columns

    def is_text(column: int) -> bool:
        fields = [row[column] for row in layout.sample if row[column] not in MISSING]
        return bool(fields) and not any(map(is_number, fields))

    labels = [i for i in columns if names[i].lower() in label_names or is_text(i)]
    if columns[0] not in labels and columns[-1] not in labels:
        labels.insert(0, columns[0])
    counted = [i for i in columns if i not in labels]
    # Whole numbers parse faster, and a 1.234 among them is then looked into.
    fields = {row[i] for row in layout.sample for i in counted}
    whole = all(field.isdigit() or re.match(GROUPED, field) for field in fields)
    numbers = dict.fromkeys(counted, pa.int32() if whole else pa.float32())
    header = [names[i] for i in numbers]
    if header and all(map(is_number, header)) and len(set(header)) < len(header):
        raise InputError(
            f"{path} has counts in its first row; add a header that names the columns."
        )
    pieces = map_pieces(
        layout, labels, numbers, lambda table: _compress(table, len(labels)), lambda p: p[1].nnz
    )
    return [names[i] for i in labels], header, pieces


def _read_parquet(
    path: Path, label_names: set[str]
) -> tuple[list[str], list[str], Iterator[_Piece]]:
    file = parquet.ParquetFile(path)
    schema = file.schema_arrow
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    numeric = [
        (pa.types.is_integer(field.type) or pa.types.is_floating(field.type))
        and field.name not in index
        and field.name.lower() not in label_names
        for field in schema
    ]
    labels = [i for i, is_numeric in enumerate(numeric) if not is_numeric]
    numbers = [i for i, is_numeric in enumerate(numeric) if is_numeric]

    def pieces() -> Iterator[_Piece]:
        yield _compress(schema.empty_table().select([*labels, *numbers]), len(labels))
        for i, batch in enumerate(file.iter_batches(max(_BATCH_CELLS // len(schema), 256))):
            piece = _compress(pa.table(batch).select([*labels, *numbers]), len(labels))
            if i == 0:
                n_bytes = 16 * piece[1].nnz * file.metadata.num_rows / batch.num_rows
                require_memory(n_bytes, f"Reading {path}", "Split the file, or use more memory.")
            yield piece

    names = schema.names
    return [names[i] for i in labels], [names[i] for i in numbers], pieces()


def _compress(table: pa.Table, n_labels: int) -> _Piece:
    labels = [to_text(table.column(i)) for i in range(n_labels)]
    shape = table.num_rows, table.num_columns - n_labels
    if table.num_rows == 0:
        return labels, sparse.csr_matrix(shape, dtype=np.float32)
    (batch,) = table.select(range(n_labels, table.num_columns)).combine_chunks().to_batches()
    # Arrow holds columns, so the column-major tensor is the cheap one.
    cells = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().ravel(order="F")
    found = np.flatnonzero(cells != 0)
    starts = np.searchsorted(found, np.arange(shape[1] + 1) * shape[0])
    rows = found.astype(np.uint32) % np.uint32(shape[0])
    arrays = cells[found].astype(np.float32), rows.view(np.int32), starts.astype(np.int32)
    return labels, sparse.csc_matrix(arrays, shape).tocsr()


def _check_finite(grid: Grid, path: Path) -> None:
    if not (finite := np.isfinite(grid.values.data)).all():
        entry = finite.argmin()
        row = grid.labels[0][1][int(np.searchsorted(grid.values.indptr, entry, "right")) - 1]
        raise InputError(
            f"In {path}, the value in row {row.as_py()!r} and column "
            f"{grid.names[grid.values.indices[entry]]!r} is missing or infinite; "
            "write 0 if none was counted."
        )
