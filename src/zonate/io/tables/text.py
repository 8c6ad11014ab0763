"""Parse a text table with pyarrow, whole or in pieces on several threads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from zonate.errors import InputError
from zonate.io.faults import blaming
from zonate.io.tables.layout import MAX_LINE_BYTES, Layout
from zonate.io.tables.numbers import to_numbers, to_text
from zonate.runtime.memory import require_memory
from zonate.runtime.parallel import map_threads
from zonate.runtime.progress import track

T = TypeVar("T")

PIECE_BYTES = 6 * 2**20
# A value and its column number, held twice while the pieces are put together.
_BYTES_PER_ENTRY = 16
_LARGEST = 1e15


def read_text(layout: Layout, *, has_header: bool = True) -> pa.Table:
    """Every column in `layout.columns`, as trimmed text."""
    with blaming(layout.path), pa.input_stream(layout.path) as stream:
        stream.read(layout.body_start if has_header else layout.header_start)
        return _parse_as_text(stream.read() + b"\n", layout, layout.columns)


def map_pieces(
    layout: Layout,
    labels: Sequence[int],
    numbers: Mapping[int, pa.DataType],
    reduce: Callable[[pa.Table], T],
    n_entries: Callable[[T], int],
    shortcut: Callable[[bytes], T | None] | None = None,
) -> Iterator[T]:
    """`reduce` of each run of rows, given the columns `labels` as text and then `numbers`.

    The first result's `n_entries` tells whether the whole matrix will fit in memory.
    `shortcut` gives the same result from the text itself, where it can.
    """
    exact = _conversion({**dict.fromkeys(labels, pa.string()), **numbers})

    def work(piece: bytes) -> T:
        if shortcut and (result := shortcut(piece)) is not None:
            return result
        return reduce(_parse_piece(piece, layout, labels, list(numbers), exact))

    # Each column has a fixed cost in each piece, so wide tables get longer pieces.
    size = int(np.clip(640 * len(layout.names), PIECE_BYTES, 6 * PIECE_BYTES))
    path = layout.path
    with blaming(path), pa.OSFile(str(path)) as raw:
        stream = pa.input_stream(raw, compression={".gz": "gzip", ".bz2": "bz2"}.get(path.suffix))
        stream.read(layout.body_start)
        pieces = _pieces(stream, size)
        first = work(next(pieces))
        n_pieces = raw.size() / max(raw.tell(), 1)
        require_memory(
            n_entries(first) * n_pieces * _BYTES_PER_ENTRY,
            f"Reading {path}",
            "Use larger bins, split the file, or use a machine with more memory.",
        )
        results = chain([first], map_threads(work, ((piece,) for piece in pieces)))
        yield from track(results, f"Reading {path.name}", int(np.ceil(n_pieces)))
    pa.default_memory_pool().release_unused()


def _pieces(stream: pa.NativeFile, size: int) -> Iterator[bytes]:
    """At least one run of whole lines."""
    rest = b""
    while len(fresh := stream.read(size)) == size:
        end = fresh.rfind(b"\n") + 1 or fresh.rfind(b"\r") + 1
        if end:
            yield rest + memoryview(fresh)[:end]
            rest = b""
        rest += fresh[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise ValueError(f"a line is longer than {MAX_LINE_BYTES >> 20} MB")
    yield rest + fresh + b"\n"


def _parse_piece(
    piece: bytes, layout: Layout, labels: Sequence[int], numbers: list[int], exact: Any
) -> pa.Table:
    with suppress(pa.ArrowInvalid):
        return _parse(piece, layout, exact)
    # The slower way reads other spellings, or finds the place at fault.
    table = _parse_as_text(piece, layout, [*labels, *numbers])
    n_rows, columns = table.num_rows, table.columns

    def where(i: int) -> str:
        row, name = columns[0][i % n_rows].as_py(), layout.names[numbers[i // n_rows]]
        return f"In {layout.path}, the value in row {row!r} and column {name!r}"

    cells = [chunk for column in columns[len(labels) :] for chunk in column.chunks]
    values = to_numbers(pa.chunked_array(cells, pa.string()), where, layout.delimiter)
    if (missing := np.isnan(values)).any():
        raise InputError(f"{where(int(missing.argmax()))} is missing; write 0 if none was counted.")
    if (huge := np.abs(values) > _LARGEST).any():
        raise InputError(f"{where(int(huge.argmax()))} is over {_LARGEST:.0e}; correct it.")
    parsed = values.reshape(len(numbers), n_rows)
    return pa.table([*columns[: len(labels)], *parsed], table.column_names)


def _parse_as_text(text: bytes, layout: Layout, columns: Sequence[int]) -> pa.Table:
    uneven = []

    def on_uneven(row: Any) -> str:
        if row.text.strip(layout.delimiter + " \t\x1a") and not row.text.startswith("#"):
            uneven.append(row)
            return "error"
        return "skip"

    try:
        table = _parse(text, layout, _conversion(dict.fromkeys(columns, pa.string())), on_uneven)
    except pa.ArrowInvalid:
        if not uneven:
            raise
        raise InputError(
            f"In {layout.path}, the line starting {uneven[0].text[:40]!r} has "
            f"{uneven[0].actual_columns:,} fields, not {len(layout.names):,}. The file is cut "
            "short or has a stray line; correct it or export it again."
        ) from None
    trimmed = [to_text(column) for column in table.columns]
    filled = np.zeros(table.num_rows, bool)
    for column in trimmed:
        filled |= pc.not_equal(column, "").to_numpy()
        if filled.all():
            return pa.table(trimmed, table.column_names)
    return pa.table(trimmed, table.column_names).filter(filled)


def _conversion(types: Mapping[int, pa.DataType]) -> csv.ConvertOptions:
    named = {str(column): kind for column, kind in types.items()}
    return csv.ConvertOptions(column_types=named, include_columns=list(named), null_values=[])


def _parse(text: bytes, layout: Layout, conversion: Any, on_uneven: Any = None) -> pa.Table:
    names = list(map(str, range(len(layout.names))))
    block = min(len(text) + 1, 4 * MAX_LINE_BYTES)
    return csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
        csv.ParseOptions(delimiter=layout.delimiter, invalid_row_handler=on_uneven),
        conversion,
    )
