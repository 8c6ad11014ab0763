"""Groups of samples side by side, with each replicate as a point."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.drawing.style import INK, MUTED, TEXT, chart_axes, new_axes, shorten
from zonate.errors import InputError, check_number, listing
from zonate.pl._options import Palette, chosen_colors
from zonate.results.colors import palette as default_colors
from zonate.results.labels import Names, find_labels, required_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 200


def abundance(
    adata: AnnData,
    *,
    domains: Names | None = None,
    key: str = "domain",
    palette: Palette = None,
    ncols: int = 5,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw each domain's share of each replicate, by group, from `tl.compare`.

    Bars are the groups' means, and lines join a replicate that is in several groups. The q-value
    under a group is that of its comparison with the reference, which comes first.

    Parameters
    ----------
    adata
        The result of `tl.compare`.
    domains
        The domains to draw. By default, all.
    key
        The `obs` column of domains.
    palette
        The groups' colours, given as for `pl.domains`.
    ncols
        The number of panels in a row.
    ax
        One axes for each panel.
    """
    labels = find_labels(adata, key)
    tests = required_table(adata, labels, "abundance", "compare")
    shares = required_table(adata, labels, "replicate_shares", "compare")
    shares = shares.assign(value=100 * shares["share"])
    panels = [
        (_title(name), shares[shares["domain"] == name], tests[tests["domain"] == name])
        for name in labels.named(labels.choose(domains))
    ]
    return _draw(panels, "share of the spots (%)", palette, ncols, ax, from_zero=True)


def differences(
    adata: AnnData,
    genes: str | Sequence[str] | None = None,
    *,
    domains: Names | None = None,
    n_genes: int = 10,
    key: str = "domain",
    palette: Palette = None,
    ncols: int = 5,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw genes' expression within a domain in each replicate, by group, from `tl.compare`.

    By default these are the `n_genes` pairs of gene and domain with the smallest p-values,
    whether or not they are significant. `genes` may name any in
    `uns[key]["replicate_expression"]`. Other options are those of `pl.abundance`.
    """
    check_number("n_genes", n_genes, 1, _MOST_PANELS, whole=True)
    labels = find_labels(adata, key)
    tests = required_table(adata, labels, "differences", "compare")
    points = required_table(adata, labels, "replicate_expression", "compare")
    points = points[points["domain"].isin(labels.named(labels.choose(domains)))]
    points = points.rename(columns={"expression": "value"})
    if genes is not None:
        genes = [genes] if isinstance(genes, str) else list(genes)
        if unknown := [gene for gene in genes if not (points["gene"] == gene).any()]:
            raise InputError(
                f"tl.compare kept each replicate's values for its leading genes, and not for "
                f"{listing(unknown)}; tl.pseudobulk gives every gene's counts."
            )
        points = points[points["gene"].isin(genes)]
    pair = ["domain", "gene"]
    tests = tests.merge(points[pair].drop_duplicates()).sort_values("pval", kind="stable")
    chosen = tests[pair].drop_duplicates().to_numpy()[: None if genes else n_genes]
    if not len(chosen):
        raise InputError("No gene was tested in these domains, as too few replicates have them.")

    def rows(table: pd.DataFrame, domain: str, gene: str) -> pd.DataFrame:
        return table[(table["domain"] == domain) & (table["gene"] == gene)]

    panels = [
        (
            f"{shorten(gene, 22)}\n{_title(domain)}",
            rows(points, domain, gene),
            rows(tests, domain, gene),
        )
        for domain, gene in chosen
    ]
    return _draw(panels, "log2 expression", palette, ncols, ax, from_zero=False)


def _title(domain: str) -> str:
    return f"Domain {domain}" if domain[0].isdigit() else shorten(domain, 22)


def _draw(
    panels: list[tuple[str, pd.DataFrame, pd.DataFrame]],
    label: str,
    palette: Palette,
    ncols: int,
    ax: Any,
    from_zero: bool,
) -> list[Axes]:
    """A panel is its title, its points (`replicate`, `group`, `value`) and its tests."""
    check_number("ncols", ncols, 1, whole=True)
    check_number("The number of panels", len(panels), 1, _MOST_PANELS)
    groups = [str(name) for name in panels[0][1]["group"].cat.categories]
    colors = chosen_colors(default_colors(len(groups)), groups, palette)
    axes = new_axes(ax, len(panels), (0.7 + 0.9 * len(groups), 2.7), ncols)
    for i, (own, (title, points, tests)) in enumerate(zip(axes, panels, strict=True)):
        chart_axes(own, (0, 0), y=label * (i % ncols == 0)).set_title(title, size=10, **TEXT)
        _strips(own, points, colors)
        q = dict(zip(tests["group"].astype(str), tests["qval"], strict=True))
        notes = ["reference"] + [
            f"q = {q[group]:.2g}" if np.isfinite(q.get(group, np.nan)) else "not tested"
            for group in groups[1:]
        ]
        ticks = [f"{shorten(group, 12)}\n{note}" for group, note in zip(groups, notes, strict=True)]
        own.set_xticks(range(len(groups)), ticks, **TEXT)
        own.set_xlim(-0.55, len(groups) - 0.45)
        if from_zero:
            own.set_ylim(0, 1.08 * points["value"].max() or 1)
    return axes


def _strips(ax: Axes, points: pd.DataFrame, colors: list[str]) -> None:
    # A replicate has the same sideways shift in every group, so that its line is not bent.
    shift = 0.4 * ((pd.factorize(points["replicate"])[0] * 0.618034 + 0.5) % 1 - 0.5)
    group = points["group"].cat.codes.to_numpy()
    points = points.assign(x=group + shift)
    for _, own in points.sort_values("x").groupby("replicate", observed=True):
        if len(own) > 1:
            ax.plot(own["x"], own["value"], color=MUTED, lw=0.5, alpha=0.6, zorder=1)
    dots = np.array(colors)[group]
    ax.scatter(points["x"], points["value"], 28, dots, ec="w", lw=0.5, zorder=3, clip_on=False)
    means = points["value"].groupby(group).mean()
    ax.hlines(means, means.index - 0.3, means.index + 0.3, color=INK, lw=1.5, zorder=2)
