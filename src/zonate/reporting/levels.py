"""What the report shows of each level of domains."""

from typing import Any

import numpy as np
from anndata import AnnData

from zonate.groups import crosstab
from zonate.reporting.cell_types import CellTypes
from zonate.reporting.findings import Findings, Level, spot_results
from zonate.reporting.genes import ROWS_SHOWN
from zonate.reporting.maps import Sheet
from zonate.reporting.packing import layer, numbers
from zonate.reporting.quality import group_figures
from zonate.results.labels import (
    Labels,
    current_table,
    find_layout,
    fit_record,
)
from zonate.results.levels import level_tree

_MARKER_COLUMNS = ("log2_fold_change", "share_in", "share_out", "qval")
_LAYERS = {
    "confidence": ("Confidence", (0, 1)),
    "border_distance": ("Distance to border", None),
    "pseudotime": ("Pseudotime", (0, 1)),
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
        counts = crosstab(slices, labels.codes + 1, (len(slice_names), n + 1))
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
