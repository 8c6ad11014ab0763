"""Stereo-seq GEF: HDF5 with the molecules of each gene, or with the counts of each cell."""

from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from zonate.arrays import Float64, Ints
from zonate.errors import InputError, listing
from zonate.io.archives import decompressed
from zonate.io.assembly import Expression
from zonate.io.faults import blaming
from zonate.io.platforms.molecules import Tally, add_up, bin_keys, bin_places, tally
from zonate.io.tables.numbers import to_text
from zonate.runtime.memory import require_memory
from zonate.runtime.parallel import map_threads

PIECE_ROWS = 2**20
_REMEDY = "Use larger bins, or a machine with more memory."


def read_gef(
    path: Path, bin_size: int | str | None, usual_size: int
) -> tuple[Expression, Float64, int | str]:
    """The counts, their positions, and the bin size that was used."""
    with blaming(path), decompressed(path) as plain, h5py.File(plain) as file:
        if "cellBin" in file and bin_size in (None, "cells"):
            return *_read_cells(file["cellBin"], path), "cells"
        stored = sorted(int(name.removeprefix("bin")) for name in file.get("geneExp", ()))
        if not stored or isinstance(bin_size, str):
            raise InputError(
                f"{path} holds {listing(file)}. Bins need a GEF file with 'geneExp', such as "
                "*.tissue.gef, and cells need one with 'cellBin', such as *.cellbin.gef."
            )
        if 1 in stored:
            size = bin_size or usual_size
            return *_read_bins(file["geneExp/bin1"], size, size, path), size
        size = bin_size or min(stored, key=lambda size: abs(size - usual_size))
        if size not in stored:
            raise InputError(f"{path} has no bins of size {size}; choose from {listing(stored)}.")
        return *_read_bins(file[f"geneExp/bin{size}"], size, 1, path), size


def is_proteomics(path: Path) -> bool:
    with suppress(OSError), h5py.File(path) as file:
        return "proteomics" in str(file.attrs.get("omics")).lower()
    return False


def _read_bins(group: h5py.Group, size: int, step: int, path: Path) -> tuple[Expression, Float64]:
    genes, rows = group["gene"][:], group["expression"]
    ends = _ends(genes["offset"], genes["count"], len(rows))
    numbers = np.arange(len(genes))

    def reduce(start: int) -> Tally:
        piece = rows[start : start + PIECE_ROWS]
        codes = np.repeat(numbers, np.diff((ends - start).clip(0, len(piece))))
        return tally(bin_keys(piece["x"], piece["y"], step), codes, numbers, piece["count"])

    n_pieces = max(len(rows) / PIECE_ROWS, 1)
    require_memory(16 * reduce(0).counts.nnz * n_pieces, f"Reading {path}", _REMEDY)
    starts = range(0, max(len(rows), 1), PIECE_ROWS)
    total = add_up(map_threads(reduce, ((start,) for start in starts)))
    spots, positions = bin_places(total.spots, size, stored=step != size)
    return Expression(path, total.counts, spots, *_gene_names(genes)), positions


def _read_cells(group: h5py.Group, path: Path) -> tuple[Expression, Float64]:
    require_memory(16 * len(group["cellExp"]), f"Reading {path}", _REMEDY)
    cells, genes, entries = group["cell"][:], group["gene"][:], group["cellExp"][:]
    ends = _ends(cells["offset"], cells["geneCount"], len(entries))
    arrays = entries["count"].astype(np.float32), entries["geneID"].astype(np.int32), ends
    matrix = sparse.csr_matrix(arrays, (len(cells), len(genes)))
    matrix.check_format()
    matrix.sum_duplicates()
    ids = cells["id"] if "id" in cells.dtype.names else np.arange(len(cells))
    spots = to_text(pa.chunked_array([ids.astype(np.int64)]))
    positions = np.column_stack([cells["x"], cells["y"]])
    return Expression(path, matrix, spots, *_gene_names(genes)), positions


def _ends(offsets: Ints, lengths: Ints, n_rows: int) -> NDArray[np.int64]:
    ends = np.r_[0, np.cumsum(lengths, dtype=np.int64)]
    if ends[-1] != n_rows or (offsets != ends[:-1])[lengths > 0].any():
        raise ValueError("its offsets do not fit its rows")
    return ends


def _gene_names(genes: NDArray[np.void]) -> tuple[pd.Index, pd.Index | None]:
    """Symbols, and ids if there are any. SAW 8 has both; earlier versions have one name."""
    fields = [name for name in ("geneName", "gene", "geneID") if name in (genes.dtype.names or ())]
    names = [pd.Index(np.char.decode(genes[field], "utf-8")) for field in fields]
    if len(names) == 1:
        return names[0], None
    return names[0].where(names[0] != "", names[-1]), names[-1]
