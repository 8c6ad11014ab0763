"""Gene rankings, make-up and the evidence for the number of domains."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from zonate.drawing.scales import UNLABELLED
from zonate.drawing.style import (
    ACCENT,
    MOST_INCHES,
    TEXT,
    add_legend,
    chart_axes,
    shorten,
)
from zonate.errors import InputError, check_number
from zonate.inputs.gene_names import gene_names
from zonate.pl._options import Palette, chosen_colors
from zonate.results.colors import type_palette
from zonate.results.composition import composition_table, types_shown
from zonate.results.labels import (
    Labels,
    find_labels,
    fit_record,
    label_colors,
)
from zonate.results.spatial_genes import leading_genes, strong_genes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PALE_ACCENT = "#9cc3ea"


def gene_ranking(adata: AnnData, *, n_labels: int = 10, ax: Axes | None = None) -> Axes:
    """Draw the share of each gene's variance that is spatial, and name the first `n_labels`.

    Significant genes come first, by falling share. Genes that were not tested are left out.
    """
    check_number("n_labels", n_labels, 0, 30, whole=True)
    order = leading_genes(adata)
    order = order[adata.var["spatial_qval"].notna().to_numpy()[order]]
    effect = adata.var["spatial_fraction"].to_numpy(float)[order]
    called = adata.var["spatially_variable"].to_numpy(bool)[order]
    strong, rank = np.isin(order, strong_genes(adata)), np.arange(1, len(order) + 1)
    ax = chart_axes(ax, (6, 4.2), "rank", "spatial share of the variance")
    for mask, color, words in (
        (~called, UNLABELLED, "not significant"),
        (called & ~strong, _PALE_ACCENT, "weakly spatial"),
        (strong, ACCENT, "strongly spatial"),
    ):
        ax.scatter(rank[mask], effect[mask], 16, color, lw=0, label=f"{words} ({mask.sum():,})")
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.legend(frameon=False, loc="lower left", fontsize=9, reverse=True, handletextpad=0.1)
    step = min(0.055, 0.75 / max(n_labels, 1))
    for i, name in enumerate(gene_names(adata)[order[called][:n_labels]]):
        ax.annotate(
            shorten(name),
            (rank[i], effect[i]),
            (0.8, 0.96 - step * i),
            textcoords="axes fraction",
            arrowprops={"arrowstyle": "-", "color": UNLABELLED, "lw": 0.6, "relpos": (0, 0.5)},
            va="center",
            size=9,
            zorder=0,
            **TEXT,
        )
    return ax


def composition(
    adata: AnnData, *, key: str = "domain", palette: Palette = None, ax: Axes | None = None
) -> Axes:
    """Draw the cell-type make-up of each domain, from `tl.composition` or `tl.deconvolve`.

    `palette` gives the types' colours, as for `pl.domains`.
    """
    labels = find_labels(adata, key)
    if (source := types_shown(adata, labels)) is None:
        raise InputError(f"obs[{key!r}] has no current make-up; run tl.composition first.")
    rows = composition_table(adata, labels, source)
    shares = rows.pivot_table("share", "domain", "cell_type", "sum", observed=True)
    colors = type_palette(shares.shape[1])
    if source in adata.obs and f"{source}_colors" in adata.uns:
        colors = label_colors(adata, find_labels(adata, source))
    colors = chosen_colors(colors, list(shares.columns), palette)
    height = min(max(0.35 * len(shares), 0.22 * min(len(colors), 20)) + 1, MOST_INCHES)
    ax = chart_axes(ax, (7.5, height), "share of the domain")
    starts = shares.cumsum(axis=1) - shares
    for name, color in zip(shares.columns, colors, strict=False):
        ax.barh(range(len(shares)), shares[name], 0.78, starts[name], color=color, ec="w", lw=0.4)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    domain_axis(ax, adata, labels, list(shares.index))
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


def domain_axis(
    ax: Axes, adata: AnnData, labels: Labels, shown: list[str], notes: dict[str, str] | None = None
) -> None:
    """Name the rows after domains, each with a tick in its colour."""
    colors = dict(zip(labels.names, label_colors(adata, labels), strict=True))
    names = [shorten(name) + (notes or {}).get(name, "") for name in shown]
    ax.set_yticks(range(len(shown)), names, **TEXT)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)
    ax.tick_params("y", length=9, width=9)
    for tick, name in zip(ax.yaxis.get_major_ticks(), shown, strict=True):
        tick.tick1line.set_markeredgecolor(colors[name])
