"""The report's lists of domains and genes."""

from typing import Any

import numpy as np
import pandas as pd

from zonate.reporting.findings import Findings
from zonate.results.labels import current_table
from zonate.results.spatial_genes import pattern_genes, ranked_genes

_MARKERS_SHOWN = 25
_MARKER_COLUMNS = ("log2_fold_change", "share_in", "share_out", "qval")
_GENE_COLUMNS = {"score": "spatial_score", "qval": "spatial_qval", "fraction": "spatial_fraction"}
_SIGNIFICANT = 0.05


def domain_list(found: Findings) -> list[dict[str, Any]]:
    if (labels := found.labels) is None:
        return []
    entries: dict[str, dict[str, Any]] = {
        name: {"name": name, "color": color, "count": int(count), "markers": []}
        for name, color, count in zip(labels.names, found.colors, labels.sizes, strict=True)
    }
    if found.markers is not None:
        top = found.markers[found.markers["rank"] <= _MARKERS_SHOWN]
        columns = [_numbers(top[name]) for name in _MARKER_COLUMNS]
        genes = found.genes.get_indexer(top["gene"]).tolist()
        for domain, *row in zip(top["domain"], genes, *columns, strict=True):
            entries[domain]["markers"].append(row)
    for name, column in {"composition": "cell_type", "borders": "neighbor"}.items():
        if (table := current_table(found.adata, labels, name)) is not None:
            table = table[table["share"] >= 0.01].sort_values("share", ascending=False)
            for domain, rows in table.groupby("domain", observed=True):
                pairs = zip(rows[column], _numbers(rows["share"]), strict=True)
                entries[domain][name] = list(pairs)[:6]
    return list(entries.values())


def gene_columns(found: Findings) -> dict[str, list[Any]]:
    """The gene table, a list for each column that applies, in the order of `var`."""
    var, columns = found.adata.var, {"name": list(found.genes)}
    for name, source in _GENE_COLUMNS.items():
        if source in var:
            columns[name] = _numbers(var[source])
    if found.summary is not None and found.summary.kind != "scaled":
        columns["detected"] = _numbers(found.summary.gene_spots / found.adata.n_obs)
    if found.markers is not None and found.labels is not None:
        best = found.markers[found.markers["qval"] < _SIGNIFICANT]
        best = best.sort_values("score", ascending=False).drop_duplicates("gene")
        domain = np.full(len(found.genes), None)
        codes = pd.Categorical(best["domain"], found.labels.names).codes
        domain[found.genes.get_indexer(best["gene"])] = codes.tolist()
        columns["domain"] = domain.tolist()
    return columns


def pattern_list(found: Findings) -> list[dict[str, Any]]:
    return [
        {"name": name, "count": len(genes), "genes": genes[:8].tolist()}
        for name, genes in pattern_genes(found.adata).items()
    ]


def genes_by_interest(found: Findings, gene_spots: np.ndarray) -> np.ndarray:
    """Column numbers, taking in turn from the spatial ranking, each domain and each pattern."""
    # Genes in no list follow, the most often seen first.
    turn = 1e12 - gene_spots.astype(float)
    if "spatial_score" in found.adata.var:
        turn[ranked_genes(found.adata)] = np.arange(len(turn))
    for genes in (patterns := pattern_list(found)):
        np.minimum.at(turn, genes["genes"], np.arange(len(genes["genes"])) * len(patterns))
    if found.markers is not None:
        top = found.markers[found.markers["rank"] <= _MARKERS_SHOWN]
        own_turn = (top["rank"].to_numpy() - 1) * top["domain"].nunique() / 2
        np.minimum.at(turn, found.genes.get_indexer(top["gene"]), own_turn)
    order = np.argsort(turn, kind="stable")
    return order[gene_spots[order] > 0]


def _numbers(values: Any) -> list[float | None]:
    """Short in JSON, which has no NaN."""
    values = np.asarray(values, float)
    known = np.isfinite(values).tolist()
    return [float(f"{v:.4g}") if ok else None for v, ok in zip(values.tolist(), known, strict=True)]
