"""Write summed counts as the two tables that edgeR and DESeq2 take."""

import os
from pathlib import Path

import pandas as pd
from anndata import AnnData

from zonate.io.csv_writer import write_csv


def write_pseudobulk(bulk: AnnData, folder: str | os.PathLike[str]) -> list[Path]:
    """Write `pseudobulk_counts.csv` and `pseudobulk_samples.csv`, and return their paths.

    The first has a row for each gene and a column for each sample. The second has a row for each
    of those columns, in the same order. In R, read both with
    `read.csv(path, row.names = 1, check.names = FALSE)`.

    Parameters
    ----------
    bulk
        The result of `tl.pseudobulk`.
    folder
        Where to write. Files of the same names are replaced.
    """
    tables: dict[str, pd.DataFrame] = {
        "counts": bulk.to_df().T.rename_axis("gene"),
        "samples": bulk.obs.rename_axis("pseudobulk"),
    }
    paths = [Path(folder, f"pseudobulk_{name}.csv").expanduser() for name in tables]
    for table, path in zip(tables.values(), paths, strict=True):
        write_csv(table.reset_index(allow_duplicates=True), path)
    return paths
