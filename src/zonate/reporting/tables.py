"""Results as CSV files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from zonate.arrays import Ints
from zonate.errors import notify
from zonate.inputs.gene_names import ID_COLUMNS, gene_names
from zonate.inputs.once import unchanging
from zonate.inputs.positions import stated_positions
from zonate.io import write_csv
from zonate.reporting.findings import (
    current_record,
    expression_behind,
    find_levels,
    has_spatial_genes,
    note_stale_results,
    spot_results,
)
from zonate.reporting.genes import current_patterns, gene_ids
from zonate.results.labels import (
    Labels,
    analyses,
    current_table,
    find_layout,
    fit_record,
    label_colors,
    recorded_option,
)
from zonate.results.levels import level_tree
from zonate.results.markers import marker_table
from zonate.results.proportions import domain_proportions
from zonate.results.spatial_genes import ranked_genes
from zonate.runtime.parallel import map_threads
from zonate.spatial.neighbors import slice_rows

Tables = Iterator[tuple[str, pd.DataFrame]]

_GENE_COLUMNS = (
    *("gene_id", "gene_ids", "spatial_score", "spatial_pval", "spatial_qval", "spatial_fraction"),
    *("spatial_length", "spatially_variable", "strongly_spatial", "spatial_n_slices"),
    "spatial_pattern",
)
# For each file: the record in `uns` that holds its table, and the table's name there.
_RECORDED = {
    "qc": ("qc", "findings"),
    "qc_slices": ("qc", "slices"),
    "qc_domains": ("qc", "domains"),
    "genes_by_group": ("spatial_genes_by_group", "table"),
}
_VIEWERS = {"visium": "loupe", "visium_hd": "loupe", "xenium": "xenium_explorer"}


def write_tables(adata: AnnData, folder: str | os.PathLike[str], key: str = "domain") -> list[Path]:
    """Write a CSV file for each current result that `adata` holds, and return their paths.

    Parameters
    ----------
    adata
        Any results of `tl`. One that was made for other spots or labels is left out, with a note.
    folder
        Where to write. Files of the same names are replaced.
    key
        The `obs` column of domains. It need not exist. If it has markers, so does every level.
    """
    with unchanging(adata):
        files = {Path(folder, f"{name}.csv").expanduser(): t for name, t in _tables(adata, key)}
    # Turning numbers into text takes most of the time, and needs no lock.
    list(map_threads(write_csv, ((table, path) for path, table in files.items())))
    return list(files)


def _tables(adata: AnnData, key: str) -> Tables:
    note_stale_results(adata)
    if has_spatial_genes(adata):
        yield "genes", _gene_table(adata)
    for file, (record, name) in _RECORDED.items():
        if (table := current_record(adata, record).get(name)) is not None:
            yield file, table
    if len(lost := fit_record(adata, "zonate").get("lost_genes", ())):
        yield "lost_genes", lost
    patterns, types = current_patterns(adata), current_record(adata, "deconvolve")
    if not patterns and key not in adata.obs:
        if types:
            yield "cell_type_shares", _type_table(adata, {"spot": adata.obs_names.array})
        return

    _, slices, slice_names, _ = find_layout(adata, key)
    ids = adata.obs["spot_id"].array if "spot_id" in adata.obs else adata.obs_names.array
    spots = {"spot": adata.obs_names.array}
    if len(slice_names) > 1:
        spots |= {"slice": pd.Categorical.from_codes(slices, slice_names), "spot_id": ids}
    if patterns:
        scores = adata.obsm["spatial_patterns"]
        columns = {f"pattern_{name}": scores[name].to_numpy() for name in scores.columns}
        yield "patterns", pd.DataFrame(spots | columns, copy=False)
    if types:
        yield "cell_type_shares", _type_table(adata, spots)
    if key in adata.obs:
        levels = find_levels(adata, key)
        labels = next(level for level in levels if level.key == key)
        yield from _domain_tables(adata, labels, levels, spots)
        yield from _viewer_tables(adata, labels, levels, ids, slices, slice_names)


def _gene_table(adata: AnnData) -> pd.DataFrame:
    names = gene_names(adata)
    genes = adata.var[[name for name in _GENE_COLUMNS if name in adata.var]]
    genes = genes.set_index(names.rename("gene"))
    if not set(ID_COLUMNS) & set(genes) and (ids := gene_ids(adata, names)) is not None:
        genes.insert(0, "gene_id", ids)
    return genes.iloc[ranked_genes(adata)].reset_index()


def _type_table(adata: AnnData, spots: dict[str, Any]) -> pd.DataFrame:
    own = {name: adata.obs[name].array for name in ("likely_type", "reference_fit")}
    shares = adata.obsm["cell_type_shares"].reset_index(drop=True)
    return pd.concat([pd.DataFrame(spots | own, copy=False), shares], axis=1)


def _domain_tables(
    adata: AnnData, labels: Labels, levels: list[Labels], spots: dict[str, Any]
) -> Tables:
    """The main level's columns and files have plain names, and the others' end in their own."""
    others = [level for level in levels if level is not labels]
    spatial_key = recorded_option(adata, labels.key, "spatial_key") or "spatial"
    columns = spots | dict(zip("xyz", stated_positions(adata, spatial_key).T, strict=False))
    columns |= {"domain": labels.column(labels.codes), **spot_results(adata, labels)}
    for level in others:
        name = level.key + "_main" * (level.key in columns)
        columns[name] = level.column(level.codes)
        columns |= {f"{name}_{part}": v for part, v in spot_results(adata, level).items()}
    yield "domains", pd.DataFrame(columns, copy=False)
    if others:
        yield "tree", level_tree(levels)

    library_key = find_layout(adata, labels.key)[-1]
    has_markers = current_table(adata, labels, "markers") is not None
    for level in [labels, *others]:
        suffix = "" if level is labels else f"_{_file_word(level.key)}"
        shares = domain_proportions(adata, level.key, library_key).rename_axis("slice")
        yield f"proportions{suffix}", shares.reset_index(allow_duplicates=True)
        stored = dict(_stored_tables(adata, level))
        if has_markers and "markers" not in stored:
            counts, summary = expression_behind(adata, labels.key, None)
            if counts is not None and summary is not None:
                stored["markers"] = marker_table(adata, level, counts, summary)
        yield from ((name + suffix, table) for name, table in stored.items())


def _stored_tables(adata: AnnData, labels: Labels) -> Tables:
    for name, run in analyses(adata, labels.key).items():
        if (table := current_table(adata, labels, name)) is None:
            notify(
                f"uns[{labels.key!r}][{name!r}] is for other spots or labels; run tl.{run['tool']}."
            )
        elif run["tool"] == "markers" != name:
            yield f"markers_{_file_word(name)}", table
        else:
            yield name, table


def _viewer_tables(
    adata: AnnData,
    labels: Labels,
    levels: list[Labels],
    ids: pd.Series,
    slices: Ints,
    slice_names: list[str],
) -> Tables:
    """A file for each slice, in the form that the vendor's viewer imports."""
    if not (viewer := _VIEWERS.get(str(fit_record(adata, "zonate").get("platform")))):
        return
    for number, rows in enumerate(slice_rows(slices), 1):
        rows = rows[labels.codes[rows] >= 0]
        codes = labels.codes[rows]
        if viewer == "loupe":
            columns = {"Barcode": ids[rows], f"Zonate {labels.key}": labels.column(codes)}
            columns |= {f"Zonate {own.key}": own.column(own.codes[rows]) for own in levels}
        else:
            colors = pd.Categorical(label_colors(adata, labels))[codes]
            columns = {"cell_id": ids[rows], "group": labels.column(codes), "color": colors}
        # The number keeps apart slices whose names differ only in case or punctuation.
        suffix = f"_{number}_{_file_word(slice_names[number - 1])}" * (len(slice_names) > 1)
        yield viewer + suffix, pd.DataFrame(columns)


def _file_word(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:50]
