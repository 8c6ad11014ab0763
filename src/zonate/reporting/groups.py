"""The comparison between groups, with each replicate's own values."""

from typing import Any

import numpy as np
import pandas as pd

from zonate.arrays import Ints
from zonate.fdr import FDR
from zonate.reporting.findings import Findings, with_columns
from zonate.reporting.genes import ROWS_SHOWN
from zonate.reporting.packing import numbers
from zonate.results.labels import analyses, find_labels, find_layout
from zonate.spatial.neighbors import slice_rows

_UNIT = ["replicate", "group"]


def changed_genes(found: Findings) -> Ints:
    """The columns of the changed genes that the page lists."""
    if (table := found.table("differences")) is None:
        return np.zeros(0, np.int64)
    return _listed(found, table)["column"].to_numpy()


def comparison_data(found: Findings) -> dict[str, Any] | None:
    """What all domains share, and under `domains` each one's own figures, by name."""
    names = ("abundance", "differences", "replicate_shares", "replicate_expression")
    tables = [table for name in names if (table := found.table(name)) is not None]
    if len(tables) < len(names):
        return None
    abundance, differences, shares, expression = tables
    params = analyses(found.adata, found.key)["abundance"]["params"]
    groups = [str(name) for name in pd.Categorical(shares["group"]).categories]
    units = pd.MultiIndex.from_frame(shares[_UNIT].astype(str).drop_duplicates())

    def by_replicate(rows: pd.DataFrame, value: str, *keys: str) -> dict[Any, list[float | None]]:
        codes, distinct = pd.MultiIndex.from_frame(rows[list(keys)]).factorize()
        values = np.full((len(distinct), len(units)), np.nan)
        places = units.get_indexer(pd.MultiIndex.from_frame(rows[_UNIT].astype(str)))
        values[codes, places] = rows[value]
        return dict(zip(distinct, map(numbers, values), strict=True))

    domains: dict[str, dict[str, Any]] = {
        name: {"shares": values, "abundance": [], "genes": [], "nChanged": 0, "nTested": 0}
        for (name,), values in by_replicate(shares, "share", "domain").items()
    }
    for row in abundance.itertuples():
        figures = numbers([row.log2_fold_change, row.qval])
        domains[row.domain]["abundance"].append([groups.index(str(row.group)), *figures])
    for name, rows in differences.groupby("domain", observed=True):
        n_changed = rows.loc[rows["qval"] < FDR, "gene"].nunique()
        domains[name] |= {"nChanged": n_changed, "nTested": rows["gene"].nunique()}
    points = by_replicate(expression, "expression", "domain", "gene") if len(expression) else {}
    for row in _listed(found, differences).itertuples():
        figures = numbers([row.log2_fold_change, row.qval])
        own = points.get((row.domain, row.gene))
        domains[row.domain]["genes"].append(
            [row.column, groups.index(str(row.group)), *figures, own]
        )
    counted = found.summary is not None and found.summary.kind == "counts"
    return {
        "groups": groups,
        "reference": groups.index(str(params["reference"])),
        "groupKey": params["group_key"],
        "replicateKey": params.get("replicate_key", "slice"),
        "replicates": [{"name": name, "group": groups.index(group)} for name, group in units],
        "sliceGroups": _slice_groups(found, params["group_key"]),
        "unit": "log₂ per million" if counted else "mean of logs",
        "domains": domains,
    }


def _slice_groups(found: Findings, group_key: str) -> list[str | None]:
    """Each slice's group, or None if it has several."""
    labels, slices = find_labels(found.adata, group_key), find_layout(found.adata, found.key)[1]
    codes = (labels.codes[rows] for rows in slice_rows(slices))
    return [labels.names[own[0]] if own.min() == own.max() >= 0 else None for own in codes]


def _listed(found: Findings, differences: pd.DataFrame) -> pd.DataFrame:
    changed = differences[differences["qval"] < FDR]
    best = changed.groupby(["domain", "group"], observed=True).head(ROWS_SHOWN)
    return with_columns(found.adata, best.sort_values("qval", kind="stable"))
