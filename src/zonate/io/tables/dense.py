"""Read a table with a number in every cell into a sparse matrix, a few rows at a time."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet
from scipy import sparse

from zonate.errors import InputError, listing
from zonate.inputs.words import MISSING
from zonate.io.archives import decompressed, ending
from zonate.io.faults import blaming
from zonate.io.tables.columns import annotation_names, is_id, is_unnamed
from zonate.io.tables.digits import parse_digits
from zonate.io.tables.layout import Layout, find_layout
from zonate.io.tables.numbers import GROUPED, is_number, to_text
from zonate.io.tables.text import map_pieces
from zonate.runtime.memory import require_memory

SHORTCUT_BYTES = 2**26
_BATCH_CELLS = 2**23
# A count as people type it: "5 UMI", "1 200" or "<1".
_TYPED_COUNT = r"^[<>~$€£]?\s*-?\d[\d.,'\s\pZ]*(?P<unit>[\pL%/() ]*[²³2]?)$"

_Piece = tuple[list[pa.ChunkedArray], sparse.csr_matrix]


@dataclass(frozen=True)
class Grid:
    values: sparse.csr_matrix
    names: pd.Index  # of the columns of `values`
    labels: list[tuple[str, pa.ChunkedArray]]  # the name and text of each other column
    delimiter: str


def read_grid(
    path: Path, id_names: Collection[str] = (), spots: Collection[pa.ChunkedArray] = ()
) -> Grid:
    """Columns of text, annotations, those in `id_names` and usually the first label the rows.

    A column that is named after one of `spots` holds counts, whatever its name suggests.
    """
    known: set[str] = set()

    def label_names(names: list[str]) -> set[str]:
        # V1 is R's name for a first column, but V1, V2, ... are its names for columns of counts.
        unnamed = [
            name for name in (*names[:3], names[-1]) if is_unnamed(name) and "V2" not in names
        ]
        known.update(unnamed, id_names, annotation_names(names))
        known.difference_update(*(_among(known, ids) for ids in spots))
        return known

    with blaming(path), ExitStack() as stack:
        if ending(path) == ".parquet":
            file = stack.enter_context(parquet.ParquetFile(stack.enter_context(decompressed(path))))
            delimiter, (labels, names, pieces) = ",", _read_parquet(file, path, label_names)
        else:
            layout = find_layout(path)
            delimiter, (labels, names, pieces) = layout.delimiter, _read_text(layout, label_names)
        if not names:
            raise InputError(
                f"{path} has no column of counts, only {listing(labels)}; give the table of genes."
            )
        texts, blocks = zip(*pieces, strict=True)
    values = sparse.vstack(blocks, format="csr")
    if values.shape[0] == 0:
        raise InputError(f"{path} has a header but no rows; export it again.")
    columns = [
        pa.chunked_array([chunk for piece in column for chunk in piece.chunks], pa.string())
        for column in zip(*texts, strict=True)
    ]
    grid = Grid(values, pd.Index(names), list(zip(labels, columns, strict=True)), delimiter)
    _check_finite(grid, path)
    _check_no_gene_is_text(grid, known, path)
    return grid


def _among(names: set[str], ids: pa.ChunkedArray) -> list[str]:
    return ids.filter(pc.is_in(ids, pa.array(names - {""}, pa.string()))).to_pylist()


def _read_text(
    layout: Layout, label_names: Callable[[list[str]], set[str]]
) -> tuple[list[str], list[str], Iterator[_Piece]]:
    names, columns, path = layout.names, layout.columns, layout.path
    known = {"", *label_names([names[i] for i in columns])}
    samples = list(zip(*layout.sample, strict=True)) or [()] * len(names)

    def is_text(column: int) -> bool:
        fields = set(samples[column]).difference(MISSING)
        return bool(fields) and not any(map(is_number, fields))

    labels = [i for i in columns if names[i] in known or is_text(i)]
    # Ids under an unusual name come first, and differ from each other as no gene's counts do.
    first, ids = columns[0], set(samples[columns[0]])
    has_ids = any(i == first or is_id(names[i]) for i in labels) or is_text(columns[-1])
    if not has_ids and len(ids) == len(layout.sample) and "." not in "".join(ids):
        labels.insert(0, first)
    counted = sorted(set(columns).difference(labels))
    # Whole numbers parse faster, and a 1.234 among them is then looked into.
    fields = set().union(*(samples[i] for i in counted))
    whole = all(field.isdigit() or re.match(GROUPED, field) for field in fields)
    numbers = dict.fromkeys(counted, pa.int32() if whole else pa.float32())
    header = [names[i] for i in numbers]
    if header and all(map(is_number, header)) and len(set(header)) < len(header):
        raise InputError(
            f"{path} has counts in its first row; add a header that names the columns."
        )
    # The shortcut has to be compiled or loaded, which only a large file repays.
    is_plain = all(re.fullmatch(r"\d+(\.0)?", field) for field in fields)
    is_plain &= bool(labels) and labels + counted == list(range(len(names)))
    is_large = path.stat().st_size > SHORTCUT_BYTES / (10 if path.suffix == ".gz" else 1)

    def shortcut(piece: bytes) -> _Piece | None:
        return parse_digits(piece, layout.delimiter, len(labels), len(counted))

    pieces = map_pieces(
        layout,
        labels,
        numbers,
        lambda table: _compress(table, len(labels)),
        lambda piece: piece[1].nnz,
        shortcut if is_plain and is_large else None,
    )
    return [names[i] for i in labels], header, pieces


def _read_parquet(
    file: parquet.ParquetFile, path: Path, label_names: Callable[[list[str]], set[str]]
) -> tuple[list[str], list[str], Iterator[_Piece]]:
    schema = file.schema_arrow
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    known = label_names(schema.names)
    numeric = [
        (pa.types.is_integer(field.type) or pa.types.is_floating(field.type))
        and field.name not in index
        and field.name not in known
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
        number = int(np.searchsorted(grid.values.indptr, entry, "right"))
        row = grid.labels[0][1][number - 1].as_py() if grid.labels else number
        raise InputError(
            f"In {path}, the value in row {row!r} and column "
            f"{grid.names[grid.values.indices[entry]]!r} is missing or infinite; "
            "write 0 if none was counted."
        )


def _check_no_gene_is_text(grid: Grid, annotations: set[str], path: Path) -> None:
    """A column of counts that was taken for text would be lost without a word."""
    for name, text in grid.labels:
        if name in annotations or is_unnamed(name):
            continue
        if text is grid.labels[0][1] and len(text.unique()) == len(text):  # ids
            continue
        written = text.filter(pc.invert(pc.is_in(text, pa.array(MISSING))))
        (units,) = pc.extract_regex(written, _TYPED_COUNT).drop_null().flatten()
        if len(units) > len(written) / 2 and len(units.unique()) <= 3:
            odd = next((v for v in written.unique().to_pylist() if not is_number(v)), None)
            found = "numbers stored as text" if odd is None else f"{odd[:40]!r}, not a plain number"
            raise InputError(
                f"In {path}, the column {name!r} holds {found}; correct it, or remove that column."
            )
