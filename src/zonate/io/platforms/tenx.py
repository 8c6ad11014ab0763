"""The feature-barcode matrix of 10x Genomics, as HDF5 or Matrix Market files."""

import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import sparse
from scipy.io import mminfo, mmread

from zonate.errors import InputError
from zonate.io.archives import PACKED, decompressed, ending, is_archive
from zonate.io.assembly import Expression
from zonate.io.faults import blaming
from zonate.io.finding import FOLDER, TABLE, Name, Source, find_source, nested
from zonate.io.platforms.hdf5 import read_array
from zonate.io.tables.numbers import to_text
from zonate.runtime.memory import require_memory

MTX = tuple(
    Name(stem, rf"\.mtx{PACKED}", "matrix.mtx.gz")
    for stem in ("matrix|MoleculesPerMatchedBead|counts?", "")
)
_H5 = rf"\.h5{PACKED}"
BARE_H5 = Name("(?!.*(molecule_info|feature_slice|probe_bc))^", _H5, "")
_BARCODES = Name("barcodes", TABLE, "barcodes.tsv.gz")
_FEATURES = Name("features|genes", TABLE, "features.tsv.gz")
_HEADER = r"(?i)|x|0|V1|index|(barcode|cell|spot|gene|feature|symbol|id|name|ensembl)[a-z_ .]*"
_REMEDY = "Use larger bins, or a machine with more memory."


def matrix_names(*stems: str) -> tuple[Name, ...]:
    """Each stem as an HDF5 file, which is faster to read, and then as a folder."""
    return tuple(Name(stem, end, f"{stem}.h5") for stem in stems for end in (_H5, FOLDER))


def is_matrix(path: Path) -> bool:
    return path.is_dir() or is_archive(path) or ending(path) in (".h5", ".mtx")


def read_matrix(path: Path) -> Expression:
    """The genes of an `.h5` file, an `.mtx` file, or a folder or archive that holds one."""
    if ending(path) == ".h5":
        counts, kinds = _read_hdf5(path)
    elif source := next(filter(None, (find_source(place, MTX) for place in nested(path))), None):
        counts, kinds = _read_mtx(source)
    else:
        raise InputError(f"{path} holds no {MTX[0].example}; copy the whole folder again.")
    return counts.without_controls(kinds)


def _read_hdf5(path: Path) -> tuple[Expression, pd.Index | None]:
    with blaming(path), decompressed(path) as plain, h5py.File(plain) as file:
        if "matrix/barcodes" not in file:
            raise InputError(f"{path} has no 'matrix' group; give a 10x feature-barcode matrix.")
        group = file["matrix"]
        n_entries = len(group["data"])
        index = np.int32 if n_entries < 2**31 else np.int64
        require_memory(2 * n_entries * (4 + np.dtype(index).itemsize), f"Reading {path}", _REMEDY)
        ids, names, kinds = (
            pd.Index(_strings(group["features"][key]).to_numpy())
            if key in group["features"]
            else None
            for key in ("id", "name", "feature_type")
        )
        spots = _strings(group["barcodes"])
        # Genes x spots by column is spots x genes by row. R may have stored any part as floats.
        parts = (("data", np.float32), ("indices", index), ("indptr", index))
        arrays = tuple(read_array(group[key], kind) for key, kind in parts)
        genes = ids if names is None else names
        matrix = sparse.csr_matrix(arrays, (len(spots), len(group["features/id"])))
        matrix.check_format()
    return Expression(path, matrix, spots, genes, ids), kinds


def _strings(dataset: h5py.Dataset) -> pa.ChunkedArray:
    return to_text(pa.chunked_array([pa.array(dataset[:])]))


def _read_mtx(source: Source) -> tuple[Expression, pd.Index | None]:
    path = source.path
    barcodes, genes = source.require(_BARCODES, "barcodes"), source.require(_FEATURES, "genes")
    with blaming(path, OverflowError):
        n_rows, n_columns, n_entries, *_ = mminfo(path)
        spots = _read_names(barcodes, (n_rows, n_columns))[0]
        features = [pd.Index(c.to_numpy()) for c in _read_names(genes, (n_rows, n_columns))]
        if sorted([n_rows, n_columns]) != sorted([len(features[0]), len(spots)]):
            raise InputError(
                f"{path} has {n_rows:,} rows and {n_columns:,} columns, but the files beside it "
                f"name {len(features[0]):,} genes and {len(spots):,} barcodes. "
                "Give whole files from the same run."
            )
        require_memory(28 * n_entries, f"Reading {path}", _REMEDY)
        entries = sparse.coo_matrix(mmread(path, spmatrix=False))
        entries.data = entries.data.astype(np.float32)
        matrix = (entries.T if n_columns == len(spots) else entries).tocsr()
    names, ids = (features[1], features[0]) if len(features) > 1 else (features[0], None)
    # Other tools put other things in the third column, where 10x has each feature's type.
    is_typed = len(features) > 2 and features[2].str.contains("Gene Expression|Capture").any()
    return Expression(path, matrix, spots, names, ids), features[2] if is_typed else None


def _read_names(path: Path, lengths: tuple[int, int]) -> list[pa.ChunkedArray]:
    """10x writes no header, but R and pandas add one, and row numbers."""
    with blaming(path):
        table = csv.read_csv(
            path,
            csv.ReadOptions(autogenerate_column_names=True, use_threads=False),
            csv.ParseOptions(delimiter="," if ending(path) == ".csv" else "\t"),
            csv.ConvertOptions(column_types={f"f{i}": pa.string() for i in range(4)}),
        )
        columns = [to_text(column) for column in table.columns[:4]]
    if len(table) in lengths or not re.fullmatch(_HEADER, columns[0][0].as_py()):
        return columns
    is_numbered = len(columns) > 1 and pc.all(pc.utf8_is_digit(columns[0][1:])).as_py()
    return [column[1:] for column in columns[is_numbered and not columns[0][0].as_py() :]]
