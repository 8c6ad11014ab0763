"""Address a field of an AnnData object, and tell whether its values have changed."""

import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from zonate.arrays import Floats, Ints

# Such as ("obs", "domain") or ("obsm", "X_niche"), and ("uns", "domain", "markers") for a table.
Field = tuple[str, ...]


def spelled(field: Field) -> str:
    return field[0] + "".join(f"[{name!r}]" for name in field[1:])


def get(adata: AnnData, field: Field) -> Any:
    """The field's values, or None."""
    values = getattr(adata, field[0]).get(field[1])
    if len(field) == 2:
        return values
    return values.get(field[2]) if isinstance(values, Mapping) else None


def put(adata: AnnData, field: Field, values: Any) -> None:
    # A record is replaced, never changed, as a shallow copy of `adata` may share it.
    if len(field) == 3:
        values = {**adata.uns.get(field[1], {}), field[2]: values}
    getattr(adata, field[0])[field[1]] = values


def delete(adata: AnnData, field: Field) -> None:
    """Remove a field, and with a table the note of how it was made."""
    if get(adata, field) is None:
        return
    if len(field) == 3:
        record = _without(adata.uns[field[1]], field[2])
        runs = _without(record.pop("analyses", {}), field[2])
        if record or runs:
            adata.uns[field[1]] = {**record, "analyses": runs}
            return
    del getattr(adata, field[0])[field[1]]


def _without(record: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key != name}


def label_codes(column: pd.Series) -> tuple[Ints, list[str]]:
    """Each row's index into the names, or -1, and the names."""
    labels = pd.Categorical(column)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        # The order that scanpy and write_h5ad would give, so that colours stay with their labels.
        labels = labels.reorder_categories(natsorted(labels.categories))
    return labels.codes.astype(np.int32), [str(name) for name in labels.categories]


def label_checksum(codes: Ints, names: list[str]) -> int:
    return zlib.crc32(codes.tobytes(), zlib.crc32("\0".join(names).encode()))


def checksum(values: Any) -> int | None:
    """Changes with a column's or an embedding's values, or with its rows."""
    if isinstance(values, pd.Series) and values.dtype.kind != "f":
        return label_checksum(*label_codes(values))
    numbers = _numbers(values)
    return None if numbers is None else zlib.crc32(numbers.tobytes())


def stamp(values: Any) -> dict[str, Any] | None:
    """Enough of what Zonate wrote to know it again, even with rows dropped or reordered."""
    if isinstance(values, pd.Series) and values.dtype.kind == "O":
        return {"sizes": {str(name): int(n) for name, n in values.value_counts().items() if n}}
    if (numbers := _numbers(values)) is None:
        return None
    return {"rows": len(numbers), "sum": float(np.abs(numbers[np.isfinite(numbers)]).sum())}


def bears(values: Any, written: dict[str, Any] | None) -> bool:
    """Whether these are still the values that were stamped, and not the user's own."""
    if written is None:
        return True
    now = stamp(values)
    if now is None or now.keys() != written.keys():
        return False
    if "sizes" in now:
        return all(n <= written["sizes"].get(name, 0) for name, n in now["sizes"].items())
    return now["rows"] != written["rows"] or math.isclose(now["sum"], written["sum"], rel_tol=1e-6)


def _numbers(values: Any) -> Floats | None:
    """A numeric column, or a matrix's first column, which costs little to read at any width."""
    if isinstance(values, pd.DataFrame) and values.shape[1]:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series) and values.dtype.kind in "biuf":
        return values.to_numpy(np.float64, na_value=np.nan)
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind in "biuf":
        return values[:, :1].astype(np.float64).ravel()
    return None
