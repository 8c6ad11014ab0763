"""Gene rankings, markers, make-up and the evidence for the number of domains."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from zonate.drawing.scales import UNLABELLED
from zonate.drawing.style import (
    ACCENT,
    MUTED,
    TEXT,
    add_colorbar,
    add_legend,
    chart_axes,
    colormap,
    shorten,
)
from zonate.errors import InputError, check_number
from zonate.inputs.gene_names import gene_names
from zonate.results.colors import type_palette
from zonate.results.labels import (
    Labels,
    analyses,
    find_labels,
    fit_record,
    label_colors,
    required_table,
)
from zonate.results.markers import raised_markers
from zonate.results.spatial_genes import ranked_genes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_DOT = 170
_MOST_INCHES = 60


def gene_ranking(adata: AnnData, *, n_labels: int = 10, ax: Axes | None = None) -> Axes:
    """Draw each gene's spatial score against its rank, and name the first `n_labels`."""
    check_number("n_labels", n_labels, 0, 30, whole=True)
    order = ranked_genes(adata)
    score = adata.var["spatial_score"].to_numpy(float)[order]
    called = adata.var["spatially_variable"].to_numpy(bool)[order]
    rank = np.arange(1, len(order) + 1)
    ax = chart_axes(ax, (6, 4.2), "rank", "spatial score")
    for mask, color, words in ((~called, UNLABELLED, "not spatial"), (called, ACCENT, "spatial")):
        mask = mask & np.isfinite(score)
        ax.scatter(rank[mask], score[mask], 16, color, lw=0, label=f"{words} ({mask.sum():,})")
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.legend(frameon=False, loc="lower left", fontsize=9, reverse=True, handletextpad=0.1)
    step = min(0.055, 0.75 / max(n_labels, 1))
    for i, name in enumerate(gene_names(adata)[order[np.isfinite(score)][:n_labels]]):
        ax.annotate(
            shorten(name),
            (rank[i], score[i]),
            (0.72, 0.96 - step * i),
            textcoords="axes fraction",
            arrowprops={"arrowstyle": "-", "color": UNLABELLED, "lw": 0.6, "relpos": (0, 0.5)},
            va="center",
            size=9,
            zorder=0,
            **TEXT,
        )
    return ax


def markers(
    adata: AnnData,
    *,
    n_genes: int = 4,
    key: str = "domain",
    table: str = "markers",
    ax: Axes | None = None,
) -> Axes:
    """Draw the top `n_genes` markers of each domain, from `uns[key][table]`.

    A dot's area is the share of the domain's spots that express the gene. Its colour is the
    domain's mean, from the gene's lowest domain to its highest.
    """
    check_number("n_genes", n_genes, 1, 100, whole=True)
    labels = find_labels(adata, key)
    rows = required_table(adata, labels, table, "markers")
    raised = raised_markers(rows, labels)
    if not (names := list(dict.fromkeys(raised["gene"][raised["rank"] <= n_genes]))):
        raise InputError("There are no markers to draw; they need two or more domains that differ.")
    rows = rows[rows["gene"].isin(names)].astype({"gene": str, "domain": str})
    shown = list(dict.fromkeys(rows["domain"]))
    share, mean = (
        rows.pivot(index="domain", columns="gene", values=column).loc[shown, names].to_numpy()
        for column in ("share_in", "mean_in")
    )
    # The reference counts too, or a lone domain would have no range.
    lowest = np.minimum(mean.min(axis=0), rows.groupby("gene")["mean_out"].min()[names].to_numpy())
    level = (mean - lowest) / np.maximum(mean.max(axis=0) - lowest, 1e-12)

    size = np.minimum([0.26 * len(names) + 2.6, max(0.3 * len(shown), 2) + 1.2], _MOST_INCHES)
    ax = chart_axes(ax, tuple(size))
    y, x = np.indices(share.shape)
    area = _LARGEST_DOT / share.max()
    dots = ax.scatter(
        x, y, share * area, level, cmap=colormap(), vmin=0, vmax=1, edgecolors=MUTED, lw=0.3
    )
    ax.set_xticks(range(len(names)), map(shorten, names), rotation=90, **TEXT)
    ax.set_xlim(-0.7, len(names) - 0.3)
    _domain_axis(ax, adata, labels, shown)
    shares = share.max() * np.array([0.25, 0.5, 1])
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


def composition(adata: AnnData, *, key: str = "domain", ax: Axes | None = None) -> Axes:
    """Draw the cell-type make-up of each domain, from `tl.cell_types` or `tl.composition`."""
    labels = find_labels(adata, key)
    rows = required_table(adata, labels, "composition", "composition")
    shares = rows.pivot_table("share", "domain", "cell_type", "sum", observed=True)
    source = analyses(adata, key)["composition"]["params"]["types"]
    colors = type_palette(shares.shape[1])
    if source in adata.obs and f"{source}_colors" in adata.uns:
        colors = label_colors(adata, find_labels(adata, source))
    height = min(max(0.35 * len(shares), 0.22 * min(len(colors), 20)) + 1, _MOST_INCHES)
    ax = chart_axes(ax, (7.5, height), "share of the domain")
    starts = shares.cumsum(axis=1) - shares
    for name, color in zip(shares.columns, colors, strict=False):
        ax.barh(range(len(shares)), shares[name], 0.78, starts[name], color=color, ec="w", lw=0.4)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    _domain_axis(ax, adata, labels, list(shares.index))
    add_legend(ax, source, list(shares.columns), colors[: shares.shape[1]])
    return ax


def evidence(adata: AnnData, *, key: str = "domain", ax: Axes | None = None) -> Axes:
    """Draw the score of each number of domains that `tl.domains` tried, and ring its choice."""
    record = fit_record(adata, key)
    if "evidence" not in record:
        raise InputError(f"uns[{key!r}] has no evidence; run tl.domains without n_domains.")
    numbers, scores = record["evidence"]["n_domains"], record["evidence"]["score"]
    chosen = numbers == record.get("n_domains_fitted", record["n_domains"])
    ax = chart_axes(ax, (5.5, 3.6), "number of domains", "score (higher is better)")
    ax.plot(numbers, scores, "o-", color=ACCENT, ms=5)
    ax.scatter(numbers[chosen], scores[chosen], 180, "none", ec="#d6454a", lw=1.5, label="chosen")
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False, fontsize=9)
    return ax


def _domain_axis(ax: Axes, adata: AnnData, labels: Labels, shown: list[str]) -> None:
    """Name the rows after domains, each with a tick in its colour."""
    colors = dict(zip(labels.names, label_colors(adata, labels), strict=True))
    ax.set_yticks(range(len(shown)), map(shorten, shown), **TEXT)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)
    ax.tick_params("y", length=9, width=9)
    for tick, name in zip(ax.yaxis.get_major_ticks(), shown, strict=True):
        tick.tick1line.set_markeredgecolor(colors[name])
