"""Read a study from its sample sheet."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, Option, listing, notify
from zonate.inputs.positions import stated_positions
from zonate.inputs.words import NOT_AVAILABLE
from zonate.io.naming import made_distinct
from zonate.io.reading import read
from zonate.io.tables.layout import find_layout
from zonate.io.tables.text import read_text

MAX_SHEET_BYTES = 2**24
_MOST_FAULTS = 20


def read_samples(sheet: str | os.PathLike[str], **options: Any) -> AnnData:
    """Read and join the slices that a sample sheet lists, with its other columns in `obs`.

    Every fault in the sheet is reported before any data is read.

    Parameters
    ----------
    sheet
        A CSV or TSV file with a row for each input and the columns `sample` and `path`. A column
        `positions` may give each counts table's positions. Paths are relative to the sheet.
    **options
        Those of `zn.read`, except `positions`.

    Returns
    -------
    AnnData
        As from `zn.read` with a list: `obs["sample"]` names each spot's slice. Each other column
        of the sheet is in `obs`, as numbers if it holds only numbers and otherwise as categories.
        An input's own column of that name is kept as `original_NAME`.
    """
    if options.pop("positions", None):
        raise InputError("Leave ", Option("positions"), " out, and give the sheet that column.")
    table = read_sheet(sheet)
    tables = list(table.pop("positions")) if "positions" in table else []
    inputs = dict(zip(table.index, table.pop("path"), strict=True))
    adata = read(inputs, positions=tables if any(tables) else None, **options)
    if len(table) > 1:
        slices, owners = adata.obs["sample"].cat, adata.uns["zonate"].get("slice_inputs", {})
        names = made_distinct(list(inputs))
        rows = np.array([names.index(owners.get(n, n)) for n in slices.categories])[slices.codes]
    else:
        rows = np.zeros(adata.n_obs, np.intp)
        adata.obsm["spatial"] = stated_positions(adata, options.get("spatial_key", "spatial"))
        if adata.obs["sample"].nunique() == 1:
            table["sample"] = pd.Categorical(table.index)
    for name, column in table.items():
        values = pd.Series(column.array.take(rows), adata.obs_names)
        if name in adata.obs and not _same(adata.obs[name], values):
            kept = made_distinct([*map(str, adata.obs), f"original_{name}"])[-1]
            adata.obs[kept] = adata.obs[name]
            notify(f"The sheet's {name!r} replaces the inputs' own, which is kept as {kept!r}.")
        adata.obs[name] = values
    return adata


def sample_paths(sheet: str | os.PathLike[str]) -> list[Path]:
    """Every file or folder that a sheet names, once the whole sheet has been checked."""
    return [path for path in read_sheet(sheet).filter(["path", "positions"]).values.flat if path]


def read_sheet(sheet: str | os.PathLike[str]) -> pd.DataFrame:
    """The checked sheet, indexed by sample, with `path` and `positions` as paths."""
    sheet = Path(sheet).expanduser()
    if not sheet.is_file():
        raise InputError(f"There is no sample sheet {sheet}; check the path.")
    if sheet.stat().st_size > MAX_SHEET_BYTES or sheet.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{sheet} is not a CSV file under 16 MB; save the sheet as 'CSV UTF-8'.")
    layout = find_layout(sheet)
    names = [layout.names[i] for i in layout.columns]
    names = [n.lower() if n.lower() in ("sample", "path", "positions") else n for n in names]
    if not {"sample", "path"} <= set(names):
        raise InputError(f"{sheet} has the columns {listing(names)}; it needs 'sample' and 'path'.")
    table = read_text(layout).to_pandas().set_axis(names, axis=1)
    table = table.loc[:, table.columns != ""]  # row numbers, or notes in the margin
    if table.columns.has_duplicates:
        repeated = listing(table.columns[table.columns.duplicated()])
        raise InputError(f"{sheet} has several columns named {repeated}; rename or remove one.")
    if table.empty:
        raise InputError(f"{sheet} lists no samples; add a row for each.")
    for name in table.filter(["path", "positions"]):
        table[name] = [_located(text, sheet) for text in table[name]]
    if faults := _faults(table):
        more = "; ..." * (len(faults) > _MOST_FAULTS)
        raise InputError(f"Correct {sheet}: {'; '.join(faults[:_MOST_FAULTS])}{more}.")
    for name in table.columns.difference(["sample", "path", "positions"]):
        table[name] = _typed(table[name], layout.delimiter)
    return table.set_index("sample")


def _located(text: str, sheet: Path) -> Path | None:
    # A sheet typed on Windows works anywhere, with the quotes that "Copy as path" adds.
    text = text.strip('"')
    return sheet.parent / Path(text.replace("\\", "/")).expanduser() if text else None


def _faults(table: pd.DataFrame) -> list[str]:
    faults = []
    owners: dict[Path, str] = {}
    repeated = table["sample"].duplicated()
    for row, repeats in zip(table.to_dict("records"), repeated, strict=True):
        name, path = row["sample"], row["path"]
        if not name:
            faults.append(f"the row for {path} has no sample name" if path else "a row has no name")
        elif repeats:
            faults.append(f"the name {name!r} is repeated")
        if path is None:
            faults.append(f"{name!r} has no path")
        elif path.resolve() in owners:
            faults.append(f"{name!r} has the same path as {owners[path.resolve()]!r}")
        else:
            owners[path.resolve()] = name
        named = filter(None, (path, row.get("positions")))
        faults += [f"there is no file or folder {p} for {name!r}" for p in named if not p.exists()]
    for column in table.columns.difference(["sample", "path", "positions"]):
        values = table[column].drop_duplicates()
        if (alike := values.str.lower().duplicated(keep=False)).any():
            faults.append(
                f"{listing(values[alike])} in {column!r} differ only in letter case, so spell "
                "them alike or give them different names"
            )
    return faults


def _typed(text: pd.Series, delimiter: str) -> Any:
    text = text.mask(text.isin(NOT_AVAILABLE))
    spelled = text.dropna() if delimiter == "," else text.dropna().str.replace(",", ".")
    # Ids such as 007 or 12E3, and 1.1 beside 1.10, must stay as they were typed.
    if (
        len(spelled)
        and spelled.str.fullmatch(r"[-+]?(0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d\d?)?)?").all()
    ):
        numbers = pd.to_numeric(spelled)
        if numbers.nunique() == spelled.nunique():
            return numbers.reindex(text.index)
    return pd.Categorical(text, text.dropna().unique())


def _same(own: pd.Series, given: pd.Series) -> bool:
    return bool((own.astype(str) == given.astype(str)).all())
