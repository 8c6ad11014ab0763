"""What the report shows of each level of domains, and of the cell types within them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from zonate.arrays import Ints
from zonate.drawing.scales import value_range
from zonate.manifold.clusters import membership
from zonate.reporting.findings import Findings, Level, current_record, spot_results
from zonate.reporting.genes import ROWS_SHOWN
from zonate.reporting.maps import Sheet
from zonate.reporting.packing import layer, numbers
from zonate.reporting.quality import group_figures
from zonate.results.colors import type_palette
from zonate.results.labels import (
    Labels,
    analyses,
    current_table,
    find_labels,
    find_layout,
    fit_record,
    label_colors,
)
from zonate.results.levels import level_tree

_MARKER_COLUMNS = ("log2_fold_change", "share_in", "share_out", "qval")
_LAYERS = {
    "confidence": ("Confidence", (0, 1)),
    "border_distance": ("Distance to border", None),
    "pseudotime": ("Pseudotime", (0, 1)),
}


@dataclass(frozen=True)
class CellTypes:
    labels: Labels  # each spot's type, or its commonest
    colors: list[str]
    shares: Any  # spots x types, dense if the spots are mixtures; zeros where unknown

    @property
    def mixed(self) -> bool:
        return not sparse.issparse(self.shares)

    def make_up(self, codes: Ints, n: int) -> list[list[float | None] | None]:
        totals = membership(codes, n).T @ self.shares
        totals = totals if self.mixed else totals.toarray()
        return [numbers(row / row.sum()) if row.sum() else None for row in totals]


def find_types(found: Findings) -> CellTypes | None:
    """Those whose make-up of the domains was asked for, or else those of `tl.deconvolve`."""
    adata = found.adata
    source = "cell_type_shares" if current_record(adata, "deconvolve") else ""
    if found.table("composition") is not None:
        source = analyses(adata, found.key)["composition"]["params"]["types"]
    if source in adata.obs:
        labels = find_labels(adata, source)
        shares = membership(labels.codes, len(labels.names))
        return CellTypes(labels, _type_colors(adata, labels), shares)
    if source not in adata.obsm:
        return None
    amounts = adata.obsm[source]
    table = pd.DataFrame(amounts.toarray() if sparse.issparse(amounts) else amounts)
    names = [str(name) for name in getattr(amounts, "columns", range(1, table.shape[1] + 1))]
    values = np.nan_to_num(table.to_numpy(np.float32))
    totals = values.sum(axis=1)
    labels = Labels("likely_type", np.where(totals > 0, values.argmax(axis=1), -1), names)
    values /= np.where(totals > 0, totals, 1)[:, None]
    return CellTypes(labels, _type_colors(adata, labels), values)


def type_data(types: CellTypes, sheet: Sheet, spot: str) -> dict[str, Any]:
    labels, layers = types.labels, None
    if types.mixed:
        columns = (np.where(labels.codes < 0, np.nan, column) for column in types.shares.T)
        layers = [
            layer(means, (0, min(max(value_range(means)[1], 0.05), 1)), unit=f"Share of a {spot}")
            for means in map(sheet.tile_means, columns)
        ]
    return {
        "title": "Commonest type" if types.mixed else "All cell types",
        "names": labels.names,
        "colors": types.colors,
        "codes": sheet.pack_labels(labels.codes),
        "shares": types.make_up(np.zeros(len(labels.codes), int), 1)[0] or [0] * len(labels.names),
        "layers": layers,
    }


def level_data(found: Findings, sheet: Sheet, types: CellTypes | None) -> list[dict[str, Any]]:
    adata, entries = found.adata, []
    _, slices, slice_names, _ = find_layout(adata, found.key)
    for number, level in enumerate(found.levels):
        labels, n = level.labels, len(level.labels.names)
        spot_numbers = spot_results(adata, labels)
        domains = group_figures(found, labels.codes, n, spot_numbers.get("confidence"))
        make_up = types.make_up(labels.codes, n) if types else [None] * n
        for domain, name, color, own in zip(
            domains, labels.names, level.colors, make_up, strict=True
        ):
            domain |= {"name": name, "color": color, "types": own}
        by_name = dict(zip(labels.names, domains, strict=True))
        _add_markers(by_name, level)
        _add_tables(by_name, adata, labels)
        nested = number == 0 or _add_parents(by_name, found.levels[number - 1].labels, labels)
        pairs = slices.astype(np.int64) * (n + 1) + labels.codes + 1
        counts = np.bincount(pairs, minlength=len(slice_names) * (n + 1)).reshape(-1, n + 1)
        entries.append(
            {
                "key": labels.key,
                "checksum": labels.checksum,
                "codes": sheet.pack_labels(labels.codes),
                "domains": domains,
                "nested": nested,
                "reference": level.reference,
                "unlabelled": int(counts[:, 0].sum()),
                "sliceCounts": counts[:, 1:].tolist(),
                "layers": {
                    name: layer(values[sheet.rows], _LAYERS[name][1], name=_LAYERS[name][0])
                    for name, values in spot_numbers.items()
                },
            }
        )
    return entries


def _add_markers(domains: dict[str, dict[str, Any]], level: Level) -> None:
    if level.markers is None:
        return
    for domain in domains.values():
        domain["markers"] = []
    for name, rows in level.markers.groupby("domain", observed=True):
        marked = rows["column"].tolist()
        figures = [numbers(rows[column].iloc[:ROWS_SHOWN]) for column in _MARKER_COLUMNS]
        domains[name] |= {"marked": marked, "markers": list(zip(marked, *figures, strict=False))}


def _add_tables(domains: dict[str, dict[str, Any]], adata: AnnData, labels: Labels) -> None:
    if (borders := current_table(adata, labels, "borders")) is not None:
        borders = borders[borders["share"] >= 0.01].sort_values("share", ascending=False)
        for name, rows in borders.groupby("domain", observed=True):
            neighbors = map(labels.names.index, rows["neighbor"])
            domains[name]["borders"] = list(zip(neighbors, numbers(rows["share"]), strict=True))[:6]
    if (names := current_table(adata, labels, "names")) is not None:
        for row in names[names["name"].notna() & (names["name"] != "")].itertuples():
            suggestion = {"name": str(row.name), "score": numbers([row.score])[0]}
            domains[row.domain]["suggestion"] = suggestion | {"genes": str(row.genes)}
    if (lone := fit_record(adata, labels.key).get("single_batch_domains")) is not None:
        for name, batch in zip(lone["domain"].astype(str), lone["batch"], strict=True):
            domains.get(name, {})["batch"] = str(batch)


def _add_parents(domains: dict[str, dict[str, Any]], coarse: Labels, fine: Labels) -> bool:
    """Returns whether each finer domain lies wholly within its parent."""
    tree = level_tree([coarse, fine])
    for name, parent in zip(tree["domain"], tree["parent"], strict=True):
        domains[name]["parent"] = coarse.names.index(parent)
    parents = np.array([*(domain.get("parent", -1) for domain in domains.values()), -1])
    return bool((parents[fine.codes] == coarse.codes).all())


def _type_colors(adata: AnnData, labels: Labels) -> list[str]:
    stored = len(adata.uns.get(f"{labels.key}_colors", ())) == len(labels.names)
    return label_colors(adata, labels) if stored else type_palette(len(labels.names))
