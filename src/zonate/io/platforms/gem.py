"""Stereo-seq GEM: text with a row for each gene at each nanoball."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zonate.arrays import Bools, Float64, Ints
from zonate.errors import InputError, Option, listing, notify
from zonate.io.assembly import Expression
from zonate.io.platforms.molecules import Tally, add_up, bin_keys, bin_places, tally
from zonate.io.tables.layout import Layout, find_layout
from zonate.io.tables.numbers import to_text
from zonate.io.tables.text import map_pieces

_COUNT = ("midcount", "midcounts", "umicount", "umicounts")
_CELL = ("cellid", "cell_id", "cell", "label")
_FEWEST_PLACES = 10
_MOST_GENES_A_NANOBALL = 10  # on average; real chips have about one


def read_gem(
    path: Path, bin_size: int | str | None, usual_size: int
) -> tuple[Expression, Float64, int | str | None]:
    """The counts, their positions, and the bin size: None for stored bins of an unknown size."""
    layout = find_layout(path)
    gene, symbol = _column(layout, "geneid", "genename", "gene"), _column(layout, "genename")
    x, y, count = _column(layout, "x"), _column(layout, "y"), _column(layout, *_COUNT)
    if gene is None or x is None or y is None or count is None:
        raise InputError(
            f"{path} has the columns {listing(layout.names)}; "
            "a GEM file needs 'geneID', 'x', 'y' and 'MIDCount'."
        )
    cell = _column(layout, *_CELL)
    wanted = bin_size or (None if cell is None else "cells")
    stored = 1 if wanted == "cells" else _stored_size(layout, (x, y), wanted or usual_size)
    bin_size, step = _choose_size(path, wanted, stored, usual_size)
    numbers = {x: pa.int32(), y: pa.int32(), count: pa.int32()}
    if bin_size == "cells":
        if cell is None:
            raise InputError(
                f"{path} has no 'CellID' column; give the cellbin file, or a bin size."
            )
        numbers[cell] = pa.int64()
    labels = [gene] if symbol in (None, gene) else [gene, symbol]
    symbols: dict[str, str] = {}
    extents: list[tuple[int, ...]] = []  # of each piece: its rows, and the box around them

    def reduce(table: pa.Table) -> Tally:
        coded = pc.dictionary_encode(table[0].combine_chunks())
        codes, ids = coded.indices.to_numpy(), to_text(coded.dictionary).to_numpy(False)
        if len(labels) > 1:
            some_row = np.zeros(len(ids), np.int64)
            some_row[codes] = np.arange(len(codes))
            symbols.update(zip(ids, to_text(table[1].take(some_row)).to_pylist(), strict=True))
        merged, ids = pd.factorize(ids)  # trimming may have made two ids one
        xs, ys, counts, *cells = (column.to_numpy() for column in table.columns[len(labels) :])
        if max(np.abs(axis).max(initial=0) for axis in (xs, ys)) >= 2**31:
            raise InputError(f"{path} has coordinates past {2**31:,}; give them in nanoballs.")
        if cells:
            return tally(cells[0].astype(np.int64), merged[codes], ids, counts, (xs, ys))
        if len(xs):
            extents.append((len(xs), xs.min(), ys.min(), xs.max(), ys.max()))
        return tally(bin_keys(xs, ys, step), merged[codes], ids, counts)

    total = add_up(map_pieces(layout, labels, numbers, reduce, lambda piece: piece.counts.nnz))
    if wanted is None and step > 1 and _is_crowded(np.array(extents, float).reshape(-1, 5)):
        counts, positions, _ = read_gem(path, 1, usual_size)
        return counts, positions, None
    ids = pd.Index(total.genes, dtype=str)
    genes = pd.Index([symbols[name] or name for name in ids], dtype=str) if symbols else ids
    gene_ids = ids if symbols else None
    if total.moments is None:
        spots, positions = bin_places(total.spots, int(bin_size), stored=step != bin_size)
        return Expression(path, total.counts, spots, genes, gene_ids), positions, bin_size
    counts = Expression(
        path, total.counts, to_text(pa.chunked_array([total.spots])), genes, gene_ids
    )
    positions, is_cell = _cell_centres(total.spots, total.moments, path)
    return counts.keep_spots(is_cell), positions[is_cell], bin_size


def _column(layout: Layout, *wanted: str) -> int | None:
    names = [name.lower() for name in layout.names]
    return next((names.index(name) for name in wanted if name in names), None)


def _stored_size(layout: Layout, axes: tuple[int, int], size: int | str) -> int:
    """The size of the file's own bins: as its header or its name says, or as its places show."""
    header = dict(line.strip("#\t ").lower().partition("=")[::2] for line in layout.preamble)
    named = re.search(r"(?i)(?<![a-z])bin_?(\d+)", layout.path.name)
    if (stated := header.get("binsize", named[1] if named else "").strip()).isdecimal():
        return int(stated)
    places = {tuple(row[axis] for axis in axes) for row in layout.sample}
    whole = np.array([place for place in places if all(map(str.isdecimal, place))], float)
    if len(whole) < _FEWEST_PLACES or whole.max() >= 2**31:
        return 1
    spacing = int(np.gcd.reduce((whole - whole[0]).astype(np.int64), axis=None))
    # Bins of `size` can be made of whole stored ones; otherwise some would get more than others.
    return spacing if int(size) % spacing else 1


def _is_crowded(extents: Float64) -> bool:
    """Whether there are too many genes at each place for the places to be nanoballs."""
    if len(extents) == 0:
        return False
    sides = extents[:, 3:].max(axis=0) - extents[:, 1:3].min(axis=0) + 1
    return bool(extents[:, 0].sum() > _MOST_GENES_A_NANOBALL * sides.prod())


def _choose_size(
    path: Path, wanted: int | str | None, stored: int, usual: int
) -> tuple[int | str, int]:
    """The bin size to report, and the step in the file's coordinates that gives it."""
    if isinstance(wanted, str):
        return wanted, 1
    if stored <= 1:
        return wanted or usual, wanted or usual
    if wanted not in (None, stored):
        raise InputError(
            f"{path} is binned already, at {stored}; give that ",
            Option("bin_size", bare=True),
            ", or the bin1 file.",
        )
    return stored, 1


def _cell_centres(labels: Ints, moments: Float64, path: Path) -> tuple[Float64, Bools]:
    means = moments[:, 1:] / np.maximum(moments[:, :1], 1e-9)
    spread = means[:, 2] - np.square(means[:, :2]).sum(axis=1)
    # Label 0 is a cell to some tools and the background to others. Only the background is wide.
    widest = spread[labels > 0].max(initial=0)
    is_cell = (moments[:, 0] > 0) & ((labels > 0) | ((labels == 0) & (spread <= 4 * widest)))
    if n_outside := int(moments[~is_cell, 0].sum()):
        notify(f"Left out {n_outside:,} molecules of {path} that lie in no cell.")
    return means[:, :2], is_cell
