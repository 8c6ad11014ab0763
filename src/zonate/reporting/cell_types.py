"""The report's cell types: their maps, and their shares of any groups of spots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from zonate.arrays import Ints
from zonate.drawing.scales import value_range
from zonate.reporting.findings import Findings
from zonate.reporting.maps import Sheet
from zonate.reporting.packing import layer, numbers
from zonate.results.colors import type_palette
from zonate.results.composition import make_up, type_amounts, types_shown
from zonate.results.labels import Labels, find_labels, label_colors


@dataclass(frozen=True)
class CellTypes:
    labels: Labels  # each spot's type, or its commonest
    colors: list[str]
    amounts: sparse.csr_matrix  # spots x types; an empty row where unknown
    mixed: bool

    def make_up(self, codes: Ints, n: int) -> list[list[float | None] | None]:
        shares = make_up(codes, n, self.amounts)
        return [None if np.isnan(row).any() else numbers(row) for row in shares]


def find_types(found: Findings) -> CellTypes | None:
    adata = found.adata
    if (source := types_shown(adata, found.labels)) is None:
        return None
    amounts, names = type_amounts(adata, source)
    if mixed := source not in adata.obs:
        values = amounts.toarray()
        commonest = np.where(values.any(axis=1), values.argmax(axis=1), -1)
        labels = Labels("likely_type", commonest, names)
    else:
        labels = find_labels(adata, source)
    return CellTypes(labels, _type_colors(adata, labels), amounts, mixed)


def type_data(types: CellTypes, sheet: Sheet, spot: str) -> dict[str, Any]:
    labels, layers = types.labels, None
    if types.mixed:
        amounts = types.amounts.toarray()
        totals = np.where(labels.codes < 0, np.nan, amounts.sum(axis=1))
        layers = [
            layer(means, (0, min(max(value_range(means)[1], 0.05), 1)), unit=f"Share of a {spot}")
            for means in (sheet.tile_means(column / totals) for column in amounts.T)
        ]
    return {
        "title": "Commonest type" if types.mixed else "All cell types",
        "names": labels.names,
        "colors": types.colors,
        "codes": sheet.pack_labels(labels.codes),
        "shares": types.make_up(np.zeros(len(labels.codes), int), 1)[0] or [0] * len(labels.names),
        "layers": layers,
    }


def _type_colors(adata: AnnData, labels: Labels) -> list[str]:
    stored = len(adata.uns.get(f"{labels.key}_colors", ())) == len(labels.names)
    return label_colors(adata, labels) if stored else type_palette(len(labels.names))
