"""The report's table of genes, its patterns, and the genes whose maps matter most."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Ints
from zonate.inputs.gene_names import ID_COLUMNS
from zonate.reporting.findings import Findings, current_record, has_spatial_genes, with_columns
from zonate.reporting.maps import Sheet
from zonate.reporting.packing import layer, pack
from zonate.results.labels import fit_record
from zonate.results.spatial_genes import group_table, leading_genes, pattern_genes, strong_genes

ROWS_SHOWN = 25
# Up to this many genes are a chosen panel, and any of them may be looked for.
_PANEL = 6000


def gene_ids(adata: AnnData, names: pd.Index) -> pd.Index | None:
    """The vendor's ids, from their own column or from `var_names` where those are not names."""
    for column in adata.var.columns.intersection(ID_COLUMNS):
        return pd.Index(adata.var[column].astype("string").fillna(""))
    ids = adata.var_names.astype(str)
    return ids if ids.is_unique and not ids.equals(names) else None


def gene_data(found: Findings) -> dict[str, Any]:
    """Columns in the order of `var`, and further lists of genes to choose among."""
    adata, var, summary = found.adata, found.adata.var, found.summary
    columns: dict[str, Any] = {}
    rule = ""
    if summary is not None and summary.kind != "scaled":
        columns["detected"] = summary.gene_spots / adata.n_obs
    if has_spatial_genes(adata):
        tested = var["spatial_qval"].notna().to_numpy()
        # Not tested, not spatial, spatial, and strongly spatial.
        verdict = tested + var["spatially_variable"].to_numpy(int)
        verdict[strong_genes(adata)] = 3
        columns |= {
            "verdict": verdict,
            "rank": np.argsort(leading_genes(adata)),
            "qval": var["spatial_qval"],
            "fraction": var["spatial_fraction"].where(tested),
        }
        fdr = fit_record(adata, "spatial_genes").get("params", {}).get("fdr", 0.05)
        rule = f"A spatial gene has q < {fdr:g}; a strongly spatial one also has a large effect."
        rule += " Genes seen too seldom were not tested." * (not tested.all())
    ids = gene_ids(adata, found.genes)
    return {
        "name": found.genes.tolist(),
        "id": None if ids is None else ids.tolist(),
        "numbers": {name: pack(np.asarray(values, "<f4")) for name, values in columns.items()},
        "rule": rule,
        "lists": [
            {"name": f"Spatial within {group}", "genes": genes.tolist()}
            for group, genes in _within_groups(adata).items()
        ],
    }


def current_patterns(adata: AnnData) -> dict[str, Ints]:
    return pattern_genes(adata) if current_record(adata, "spatial_patterns") else {}


def pattern_data(found: Findings, sheet: Sheet) -> list[dict[str, Any]]:
    entries = []
    for number, (name, genes) in enumerate(current_patterns(found.adata).items()):
        scores = sheet.tile_means(found.adata.obsm["spatial_patterns"].iloc[:, number].to_numpy())
        entries.append(
            {"name": name, "genes": genes.tolist(), "layer": layer(scores, unit="Score")}
        )
    return entries


def genes_by_interest(found: Findings, asked: Ints, changed: Ints) -> tuple[Ints, Ints]:
    """The genes that the page lists, most wanted first, and the others that are seen at all."""
    if found.summary is None:
        return asked[:0], asked[:0]
    adata, seen = found.adata, found.summary.gene_spots
    # Each list gives its best genes in turn, so that none is left without maps.
    lists = [changed, *current_patterns(adata).values(), *_within_groups(adata).values()]
    for level in found.levels:
        if level.markers is not None:
            by_domain = level.markers.groupby("domain", observed=True)["column"]
            lists += [genes.to_numpy()[:ROWS_SHOWN] for _, genes in by_domain]
    turn = np.full(adata.n_vars, np.inf)
    if has_spatial_genes(adata):
        spatial = leading_genes(adata)[: int(adata.var["spatially_variable"].sum())]
        turn[spatial] = np.arange(len(spatial)) / 10
    for genes in lists:
        np.minimum.at(turn, genes[:ROWS_SHOWN], np.arange(len(genes[:ROWS_SHOWN])))
    np.minimum.at(turn, np.concatenate(lists), adata.n_vars)
    np.minimum.at(turn, changed, ROWS_SHOWN)
    turn[asked] = -1
    order = np.lexsort((-seen, turn))
    order = order[seen[order] > 0]
    listed = np.isfinite(turn[order]) | (adata.n_vars <= _PANEL)
    return order[listed], order[~listed]


def _within_groups(adata: AnnData) -> dict[str, Ints]:
    """The genes that are spatial within each group, largest effect first."""
    if not current_record(adata, "spatial_genes_by_group") or (table := group_table(adata)) is None:
        return {}
    table = with_columns(adata, table[table["spatially_variable"]])
    by_group = table.sort_values("fraction", ascending=False).groupby("group", observed=True)
    return {str(group): rows["column"].to_numpy() for group, rows in by_group}
