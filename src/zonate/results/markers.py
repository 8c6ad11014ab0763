"""The marker table, and which of its rows are worth showing."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Bools, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.fdr import FDR
from zonate.inputs.gene_names import gene_names
from zonate.inputs.replicates import obs_column
from zonate.markers.selection import margins, marker_ranks
from zonate.markers.statistics import marker_statistics
from zonate.results.labels import Labels, find_layout, recorded_option


def marker_table(
    adata: AnnData,
    labels: Labels,
    counts: Counts,
    summary: Summary,
    *,
    described: Bools | None = None,
    compared: Bools | None = None,
    tie_correct: bool = True,
    library_key: str | None = None,
) -> pd.DataFrame:
    """The table of `tl.markers`, without storing it. Masks over the domains default to all."""
    described = labels.choose(None) if described is None else described
    compared = labels.choose(None) if compared is None else compared
    codes = np.where((described | compared)[labels.codes] & summary.included, labels.codes, -1)
    slices = find_strata(adata, labels.key, library_key)
    statistics = marker_statistics(counts, summary, codes, slices, compared, tie_correct)
    genes, domains = gene_names(adata), np.flatnonzero(described & (compared.sum() > compared))
    order = np.argsort(-statistics["score"][:, domains].T, axis=1, kind="stable").ravel()
    domain = np.repeat(domains, len(genes))
    columns = {
        "domain": labels.column(domain),
        "gene": pd.Categorical.from_codes(order, genes),
        "rank": np.tile(np.arange(1, len(genes) + 1, dtype=np.int32), len(domains)),
    }
    # p-values need the range of float64.
    types = {"pval": "f8", "qval": "f8", "marker_rank": "i4"}
    for name, values in statistics.items():
        columns[name] = values[order, domain].astype(types.get(name, "f4"))
    return pd.DataFrame(columns)


def shown_markers(table: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """The genes that are significant, clearly raised, and highest in their domain.

    Rows come by domain, best first, and `rank` counts them afresh. A domain may have none.
    """
    ranks = table["marker_rank"] if "marker_rank" in table else _from_columns(table, labels)
    shown = table.assign(rank=ranks)[ranks > 0].sort_values(["domain", "rank"])
    return shown.assign(rank=shown.groupby("domain", observed=True).cumcount() + 1)


def find_strata(adata: AnnData, key: str, library_key: str | None) -> Ints:
    """Each spot's slice, split further by the batches that `tl.domains` was given."""
    slices, columns = np.zeros(adata.n_obs, np.int64), [recorded_option(adata, key, "batch_key")]
    if (recorded_option(adata, key, "spatial_key") or "spatial") in adata.obsm:
        slices += find_layout(adata, key, library_key=library_key)[1]
    elif library_key is not None:  # without positions, only a named column can tell slices apart
        columns.append(obs_column(adata, library_key, "slices").name)
    else:
        columns.append(adata.uns.get("zonate", {}).get("library_key"))
    for name in columns:
        if isinstance(name, str) and name in adata.obs:
            codes, values = pd.factorize(adata.obs[name], use_na_sentinel=False)
            slices = pd.factorize(slices * len(values) + codes)[0]
    return slices


def _from_columns(table: pd.DataFrame, labels: Labels) -> Ints:
    """`marker_rank` for a stored table that has only scanpy's statistics."""
    genes, names = pd.factorize(table["gene"])
    domains = pd.Categorical(table["domain"], labels.names).codes
    columns: dict[str, Float64] = {}
    for name in ("score", "log2_fold_change", "share_in", "mean_in", "mean_out", "qval"):
        columns[name] = np.zeros((len(names), len(labels.names)))
        columns[name][genes, domains] = table[name]
    listed = np.isin(np.arange(len(labels.names)), domains)
    rise = columns["mean_in"] - columns["mean_out"]
    columns["margin"] = (
        margins(columns["mean_in"], listed, labels.sizes) if listed.sum() > 1 else rise
    )
    # Scaled values have no fold change, and then none is asked for.
    columns["auc"] = np.isnan(columns["log2_fold_change"]).astype(float)
    return marker_ranks(columns, columns["qval"] < FDR, labels.sizes)[genes, domains]
