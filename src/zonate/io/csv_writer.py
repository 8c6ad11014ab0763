"""Write a table as CSV that is safe to open in a spreadsheet."""

import os

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from zonate.files import atomic_path

# Quotes do not stop a spreadsheet from running such a cell; a leading apostrophe does.
_FORMULA = r"^(\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r\n])"


def write_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table's columns, without its index, as CSV.

    The file appears only once it is complete. Missing values are left empty. Text that a
    spreadsheet would run as a formula, in a cell or a header, gets a leading apostrophe.

    Parameters
    ----------
    table
        The table to write.
    path
        The file to write. An existing file is replaced.
    """
    names = _inert(pa.array([str(name) for name in table.columns], pa.string())).to_pylist()
    columns = [_column(table.iloc[:, i]) for i in range(table.shape[1])]
    with atomic_path(path) as draft:
        csv.write_csv(pa.table(columns, names), draft, csv.WriteOptions(batch_size=65536))


def _column(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        return _column(values.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if values.dtype.kind in "biufM":
        return pa.array(values, from_pandas=True)
    return _inert(pa.array(values.astype("string[pyarrow]")))


def _inert(text: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(text, _FORMULA)).as_py():
        return text
    return pc.replace_substring_regex(text, _FORMULA, r"'\1", max_replacements=1)
