"""The dot plot of markers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.drawing.style import (
    MOST_INCHES,
    MUTED,
    TEXT,
    add_colorbar,
    chart_axes,
    colormap,
    shorten,
)
from zonate.errors import InputError, Option, check_number, listing
from zonate.inputs.gene_names import find_genes, gene_columns, gene_names
from zonate.pl._charts import domain_axis
from zonate.results.labels import find_labels, required_table
from zonate.results.markers import shown_markers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_DOT = 170


def markers(
    adata: AnnData,
    genes: str | Sequence[str] | None = None,
    *,
    n_genes: int = 4,
    key: str = "domain",
    table: str = "markers",
    cmap: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `genes`, or else up to `n_genes` markers of each domain, from `uns[key][table]`.

    A dot's area is the share of the domain's spots that express the gene. Its colour is the
    domain's mean, from the gene's lowest domain to its highest. A domain that no gene marks is
    said to have none.
    """
    check_number("n_genes", n_genes, 1, 100, whole=True)
    labels = find_labels(adata, key)
    rows = required_table(adata, labels, table, "markers")
    found = shown_markers(rows, labels)
    if genes is not None:
        names = _asked(adata, rows, [genes] if isinstance(genes, str) else list(genes))
    else:
        names = {gene: gene for gene in found["gene"][found["rank"] <= n_genes]}
    if not names:
        raise InputError("No gene marks any domain; name those to draw with ", Option("genes"), ".")
    rows = rows[rows["gene"].isin(names)].astype({"gene": str, "domain": str})
    shown, columns = list(dict.fromkeys(rows["domain"])), list(names)
    share, mean = (
        rows.pivot(index="domain", columns="gene", values=column).loc[shown, columns].to_numpy()
        for column in ("share_in", "mean_in")
    )
    # The reference counts too, or a lone domain would have no range.
    lowest = np.minimum(
        mean.min(axis=0), rows.groupby("gene")["mean_out"].min()[columns].to_numpy()
    )
    level = (mean - lowest) / np.maximum(mean.max(axis=0) - lowest, 1e-12)

    unmarked = set(shown) - set(found["domain"]) if genes is None else set()
    width = 0.26 * len(names) + 2.6 + bool(unmarked)
    size = np.minimum([width, max(0.3 * len(shown), 2) + 1.2], MOST_INCHES)
    ax = chart_axes(ax, tuple(size))
    y, x = np.indices(share.shape)
    most = share.max() or 1
    area = _LARGEST_DOT / most
    dots = ax.scatter(
        x, y, share * area, level, cmap=colormap(cmap), vmin=0, vmax=1, edgecolors=MUTED, lw=0.3
    )
    ax.set_xticks(range(len(names)), map(shorten, names.values()), rotation=90, **TEXT)
    ax.set_xlim(-0.7, len(names) - 0.3)
    domain_axis(ax, adata, labels, shown, dict.fromkeys(unmarked, " (no markers)"))
    shares = most * np.array([0.25, 0.5, 1])
    ax.legend(
        [ax.scatter([], [], s * area, MUTED, lw=0) for s in shares],
        [f"{100 * s:.2g}%" if s < 0.1 else f"{s:.0%}" for s in shares],
        title="expressing",
        loc="upper left",
        bbox_to_anchor=(1, 1.03),
        frameon=False,
        fontsize=8,
        title_fontsize=9,
    )
    inch = 1 / (size[0] - 2)
    add_colorbar(ax, dots, "relative mean", (1 + 0.25 * inch, 0, 0.12 * inch, 0.4))
    return ax


def _asked(adata: AnnData, rows: pd.DataFrame, genes: list[str]) -> dict[str, str]:
    """Each gene's name to show, by its name in the table, which may be its id."""
    check_number("The number of genes", len(genes), 1, 200)
    columns, listed = find_genes(adata, genes), rows["gene"].unique().astype(str)
    stored, names = dict(zip(gene_columns(adata, listed), listed, strict=True)), gene_names(adata)
    if missing := [names[column] for column in columns if column not in stored]:
        raise InputError(f"The table has no rows for {listing(missing)}; run tl.markers again.")
    return {str(stored[column]): names[column] for column in columns}
