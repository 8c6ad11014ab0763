"""Results as CSV files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import notify
from zonate.inputs.gene_names import gene_names
from zonate.io import write_csv
from zonate.results.labels import (
    Labels,
    analyses,
    current_table,
    find_labels,
    find_layout,
    label_colors,
)
from zonate.results.proportions import domain_proportions
from zonate.results.spatial_genes import pattern_genes, ranked_genes
from zonate.spatial.neighbors import slice_rows

Tables = Iterator[tuple[str, pd.DataFrame]]

_SPOT_RESULTS = ("confidence", "border_distance", "pseudotime")
_GENE_COLUMNS = (
    *("gene_id", "gene_ids", "spatial_score", "spatial_pval", "spatial_qval", "spatial_fraction"),
    *("spatial_length", "spatially_variable", "spatial_n_slices", "spatial_pattern"),
)
_VIEWERS = {"visium": "loupe", "visium_hd": "loupe", "xenium": "xenium_explorer"}


def write_tables(adata: AnnData, folder: str | os.PathLike[str], key: str = "domain") -> list[Path]:
    """Write a CSV file for each result that `adata` holds, and return their paths.

    Parameters
    ----------
    adata
        Any results of `tl.spatial_genes`, `tl.gene_patterns`, `tl.domains`, `tl.markers`,
        `tl.borders`, `tl.composition` and `tl.trajectory`.
    folder
        Where to write. Files of the same names are replaced.
    key
        The `obs` column of domains. It need not exist.
    """
    paths = []
    for name, table in _tables(adata, key):
        paths.append(Path(folder, f"{name}.csv").expanduser())
        write_csv(table, paths[-1])
    return paths


def _tables(adata: AnnData, key: str) -> Tables:
    if "spatial_score" in adata.var:
        genes = adata.var[[name for name in _GENE_COLUMNS if name in adata.var]]
        genes = genes.set_index(gene_names(adata).rename("gene"))
        yield "genes", genes.iloc[ranked_genes(adata)].reset_index()
    patterns = pattern_genes(adata)
    if not patterns and key not in adata.obs:
        return

    positions, slices, slice_names, library_key = find_layout(adata, key)
    ids = adata.obs["spot_id"].array if "spot_id" in adata.obs else adata.obs_names.array
    spots = {"spot": adata.obs_names.array}
    if library_key is not None:
        spots |= {"slice": pd.Categorical.from_codes(slices, slice_names), "spot_id": ids}
    if patterns:
        scores = adata.obsm["spatial_patterns"]
        columns = {f"pattern_{name}": scores[name].to_numpy() for name in scores.columns}
        yield "patterns", pd.DataFrame(spots | columns, copy=False)
    if key not in adata.obs:
        return

    labels = find_labels(adata, key)
    spots |= {**dict(zip("xyz", positions.T, strict=False)), "domain": labels.column(labels.codes)}
    spots |= spot_results(adata, labels)
    yield "domains", pd.DataFrame(spots, copy=False)
    shares = domain_proportions(adata, key, library_key).rename_axis("slice")
    yield "proportions", shares.reset_index(allow_duplicates=True)
    for name, run in analyses(adata, key).items():
        if (table := current_table(adata, labels, name)) is None:
            notify(f"uns[{key!r}][{name!r}] is for other spots or labels; run tl.{run['tool']}.")
        else:
            yield name if name == run["tool"] else f"{run['tool']}_{_file_word(name)}", table
    yield from _viewer_tables(adata, labels, ids, slices, slice_names)


def spot_results(adata: AnnData, labels: Labels) -> dict[str, np.ndarray]:
    """The per-spot numbers that go with these labels, and not with an earlier fit."""
    sources = {"border_distance": "borders", "pseudotime": "trajectory"}
    return {
        name: adata.obs[column].to_numpy(np.float32, na_value=np.nan)
        for name in _SPOT_RESULTS
        if (column := f"{labels.key}_{name}") in adata.obs
        and (name not in sources or current_table(adata, labels, sources[name]) is not None)
    }


def _viewer_tables(
    adata: AnnData, labels: Labels, ids: pd.Series, slices: np.ndarray, slice_names: list[str]
) -> Tables:
    """A file for each slice, in the form that the vendor's viewer imports."""
    if not (viewer := _VIEWERS.get(str(adata.uns.get("zonate", {}).get("platform")))):
        return
    for number, rows in enumerate(slice_rows(slices), 1):
        rows = rows[labels.codes[rows] >= 0]
        codes = labels.codes[rows]
        if viewer == "loupe":
            columns = {"Barcode": ids[rows], f"Zonate {labels.key}": labels.column(codes)}
        else:
            colors = pd.Categorical(label_colors(adata, labels))[codes]
            columns = {"cell_id": ids[rows], "group": labels.column(codes), "color": colors}
        # The number keeps apart slices whose names differ only in case or punctuation.
        suffix = f"_{number}_{_file_word(slice_names[number - 1])}" * (len(slice_names) > 1)
        yield viewer + suffix, pd.DataFrame(columns)


def _file_word(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:50]
