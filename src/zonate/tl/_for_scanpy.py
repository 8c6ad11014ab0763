"""Hand results over to scanpy and squidpy."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.counts.normalise import depth_factors, log_normalise
from zonate.inputs import find_expression
from zonate.inputs.gene_names import gene_columns, gene_names
from zonate.progress_bar import showing_progress
from zonate.results.labels import (
    current_table,
    find_labels,
    find_layout,
    label_colors,
    recorded_option,
)
from zonate.results.markers import marker_table
from zonate.runtime.memory import require_memory

_SCANPY_NAMES = {
    "scores": "score",
    "logfoldchanges": "log2_fold_change",
    "pvals": "pval",
    "pvals_adj": "qval",
}


@showing_progress()
def for_scanpy(adata: AnnData, *, key: str = "domain") -> AnnData:
    """A new object that scanpy's and squidpy's functions take as it is.

    Parameters
    ----------
    adata
        Data with labels in `obs[key]`. It is not changed.
    key
        The `obs` column of domains.

    Returns
    -------
    AnnData
        The labelled spots alone, in memory, with their positions in `obsm["spatial"]`. Counts
        in `X` move to `layers["counts"]`, and `X` is log-normalised. `uns["rank_genes_groups"]`
        holds the markers, which are found now if `tl.markers` has not been run.
    """
    labels = find_labels(adata, key)
    positions, slices, slice_names, library_key = find_layout(adata, key)
    has_values = adata.n_vars > 0 and (adata.X is not None or adata.layers or adata.raw is not None)
    kept = labels.codes >= 0
    if has_values:
        layer = recorded_option(adata, key, "layer")
        counts, summary, source = find_expression(adata, layer)
        kept &= summary.included
        n_bytes = 24 * summary.spot_genes[kept].sum(dtype=np.int64)
        require_memory(n_bytes, "Loading the counts", "Hand over some slices at a time.")
    handed = adata[kept].to_memory(copy=True)
    handed.obsm["spatial"] = positions[kept]
    handed.obs[key] = column = labels.column(labels.codes[kept]).remove_unused_categories()
    colors = dict(zip(labels.names, label_colors(adata, labels), strict=True))
    handed.uns[f"{key}_colors"] = [colors[name] for name in column.categories]
    if len(slice_names) > 1 and (library_key or "sample" not in handed.obs):
        names = pd.Categorical.from_codes(slices[kept], slice_names)
        handed.obs[library_key or "sample"] = names.remove_unused_categories()
    if not has_values:
        return handed
    if not (genes := gene_names(adata)).equals(adata.var_names):
        handed.var["gene_ids"] = handed.var.get("gene_ids", adata.var_names)
        handed.var_names, handed.raw = genes.rename(None), None
    if summary.kind in ("counts", "intensities") and (source == "X" or handed.X is None):
        values = counts.select(np.flatnonzero(kept)).load()
        handed.layers.setdefault("counts", values.copy())
        handed.X = None  # or anndata may write into the old matrix, whose type may be integer
        handed.X = log_normalise(values, depth_factors(summary.spot_totals)[kept], summary.kind)
        handed.uns["log1p"] = {"base": None}
    if len(column.categories) > 1:
        table = current_table(adata, labels, "markers")
        table = marker_table(adata, labels, counts, summary) if table is None else table
        table = table.assign(gene=genes[gene_columns(adata, table["gene"])])
        handed.uns["rank_genes_groups"] = _rank_genes_groups(table, key)
    return handed


def _rank_genes_groups(table: pd.DataFrame, key: str) -> dict[str, Any]:
    """scanpy keeps a record array for each statistic, with a field for each group."""
    groups = {str(name): rows for name, rows in table.groupby("domain", observed=True)}
    record: dict[str, Any] = {
        theirs: pd.DataFrame(
            {name: rows[ours].to_numpy() for name, rows in groups.items()}
        ).to_records(index=False)
        for theirs, ours in {"names": "gene", **_SCANPY_NAMES}.items()
    }
    for theirs, ours in (("pts", "share_in"), ("pts_rest", "share_out")):
        shares = {name: rows.set_index("gene")[ours] for name, rows in groups.items()}
        record[theirs] = pd.DataFrame(shares).rename_axis(None)
    params = {"groupby": key, "reference": "rest", "method": "wilcoxon", "use_raw": False}
    return {**record, "params": {**params, "corr_method": "benjamini-hochberg"}}
