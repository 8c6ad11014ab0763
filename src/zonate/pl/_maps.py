"""Domains, confidence, genes and patterns, on the tissue."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Floats
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.drawing.canvas import Canvas
from zonate.drawing.scales import Limit
from zonate.drawing.style import TEXT, new_axes, shorten
from zonate.errors import InputError, check_number, listing
from zonate.inputs import find_expression
from zonate.inputs.gene_names import find_genes, gene_names
from zonate.pl._options import MapOptions, Palette, colors_of, map_canvas
from zonate.results.labels import Names, find_labels, recorded_option
from zonate.results.spatial_genes import leading_genes, pattern_genes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MAPS = 60


def domains(
    adata: AnnData,
    *,
    key: str = "domain",
    groups: Names | None = None,
    palette: Palette = None,
    ax: Axes | None = None,
    **options: Unpack[MapOptions],
) -> Axes:
    """Draw the domains, over the tissue image if there is one, with slices side by side.

    Parameters
    ----------
    adata
        Data with labels in `obs[key]`.
    key
        Any `obs` column of labels.
    groups
        Colour only these domains.
    palette
        A list of colours, colours by domain, or a matplotlib colour map's name. It is not stored.
    ax
        Where to draw. By default, on a new figure.
    **options
        Shared by every map. `slices`: the names of those to draw. `crop`: a window of positions,
        `(x_min, x_max, y_min, y_max)`, or False for the whole image. `ncols`: the number of
        slices in a row, or of maps where there are several. `image`: whether to draw the tissue
        image. `alpha`: the spots' opacity. `size`: their diameter, where 1 makes neighbours
        touch. `spatial_key` and `library_key`: by default as for `tl.domains`.
    """
    labels = find_labels(adata, key)
    canvas = map_canvas(adata, key, {"image": True, **options})
    return canvas.labels(ax, labels, colors_of(adata, labels, palette), labels.choose(groups))


def confidence(
    adata: AnnData,
    *,
    cmap: Any = "viridis",
    vmin: Limit = None,
    vmax: Limit = None,
    key: str = "domain",
    ax: Axes | None = None,
    **options: Unpack[MapOptions],
) -> Axes:
    """Draw each spot's confidence in its domain. Options are those of `pl.genes`."""
    column = _numbers(adata, f"{key}_confidence")
    return map_canvas(adata, key, options).values(
        ax, column, "confidence", (0, 1), cmap, vmin, vmax
    )


def values(
    adata: AnnData,
    column: str,
    *,
    cmap: Any = "viridis",
    vmin: Limit = None,
    vmax: Limit = None,
    key: str = "domain",
    ax: Axes | None = None,
    **options: Unpack[MapOptions],
) -> Axes:
    """Draw a numeric `obs` column, such as "domain_pseudotime" or "domain_border_distance".

    Options are those of `pl.genes`.
    """
    numbers = _numbers(adata, column)
    return map_canvas(adata, key, options).values(ax, numbers, column, None, cmap, vmin, vmax)


def gene(adata: AnnData, name: str, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw one gene. Options are those of `pl.genes`."""
    return genes(adata, [name], ax=ax, **options)[0]


def genes(
    adata: AnnData,
    names: str | Sequence[str] | None = None,
    *,
    denoised: bool = False,
    layer: str | None = None,
    cmap: Any = None,
    vmin: Limit = None,
    vmax: Limit = None,
    key: str = "domain",
    ax: Axes | Sequence[Axes] | None = None,
    **options: Unpack[MapOptions],
) -> list[Axes]:
    """Draw the log-normalised expression of genes, each on its own axes.

    Parameters
    ----------
    adata
        Counts, or normalised values, with positions.
    names
        The genes. By default, the six most spatial, from `tl.spatial_genes`.
    denoised
        Draw the values that `tl.denoise` wrote.
    layer
        Where the counts are.
    cmap
        A matplotlib colour map.
    vmin, vmax
        The ends of the colour scale: values, or percentiles such as "p95". By default, each map
        has its own, which a few extreme spots do not decide.
    key, **options
        As for `pl.domains`.
    ax
        One axes for each gene.
    """
    if names is None:
        names = adata.obsm.get("denoised") if denoised else gene_names(adata)[leading_genes(adata)]
        names = [] if names is None else list(names)[:6]
    names = [names] if isinstance(names, str) else list(names)
    if denoised and not (names and set(names) <= set(adata.obsm.get("denoised", ()))):
        raise InputError("obsm['denoised'] lacks these genes; run tl.denoise with them first.")
    check_number("The number of genes", len(names), 1, _MOST_MAPS)
    canvas = map_canvas(adata, key, options)
    if denoised:
        return _maps(
            canvas,
            ax,
            adata.obsm["denoised"][names].to_numpy(),
            names,
            "denoised",
            cmap,
            vmin,
            vmax,
        )
    columns = find_genes(adata, names)
    counts, summary, _ = find_expression(adata, recorded_option(adata, key, "layer", layer))
    factors = depth_factors(summary.spot_totals)
    table = log_normalise(counts.select(genes=columns).load(), factors, summary.kind).toarray()
    return _maps(canvas, ax, table, names, "expression (log)", cmap, vmin, vmax)


def patterns(
    adata: AnnData,
    *,
    cmap: Any = None,
    vmin: Limit = None,
    vmax: Limit = None,
    key: str = "domain",
    ax: Sequence[Axes] | None = None,
    **options: Unpack[MapOptions],
) -> list[Axes]:
    """Draw each pattern from `tl.gene_patterns`, titled with its top genes.

    Options are those of `pl.genes`.
    """
    if not (members := pattern_genes(adata)):
        raise InputError("There are no gene patterns; run tl.gene_patterns on spatial genes first.")
    names = gene_names(adata)
    titles = [
        f"Pattern {pattern} ({len(columns):,} genes)\n{shorten(', '.join(names[columns[:3]]))}"
        for pattern, columns in members.items()
    ]
    table = adata.obsm["spatial_patterns"].to_numpy()
    return _maps(map_canvas(adata, key, options), ax, table, titles, "score", cmap, vmin, vmax)


def cell_types(
    adata: AnnData,
    types: str | Sequence[str] | None = None,
    *,
    shares: str = "cell_type_shares",
    cmap: Any = None,
    vmin: Limit = 0,
    vmax: Limit = None,
    key: str = "domain",
    ax: Axes | Sequence[Axes] | None = None,
    **options: Unpack[MapOptions],
) -> list[Axes]:
    """Draw each cell type's share of the spots, from `tl.deconvolve`.

    `types` are by default the twelve most abundant. `shares` is the table in `obsm`. Other options
    are those of `pl.genes`.
    """
    table = adata.obsm.get(shares)
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"obsm has no table {shares!r}; run tl.deconvolve first.")
    if types is None:
        types = list(table.mean().nlargest(12).index)
    names = [types] if isinstance(types, str) else list(types)
    if unknown := [name for name in names if name not in table]:
        raise InputError(
            f"There is no cell type {listing(unknown)}; choose from {listing(table.columns, 30)}."
        )
    check_number("The number of cell types", len(names), 1, _MOST_MAPS)
    canvas, titles = map_canvas(adata, key, options), [shorten(str(name)) for name in names]
    return _maps(canvas, ax, table[names].to_numpy(), titles, "share", cmap, vmin, vmax)


def _maps(
    canvas: Canvas,
    ax: Any,
    table: Floats,
    titles: list[str],
    label: str,
    cmap: Any,
    vmin: Limit,
    vmax: Limit,
) -> list[Axes]:
    """With several maps, `ncols` counts those, and each arranges its slices for itself."""
    ncols = canvas.ncols
    if len(titles) > 1:
        canvas = replace(canvas, ncols=None)
    size = canvas.inches(5.5 if len(titles) == 1 else 3)
    axes = new_axes(ax, len(titles), size, ncols or max(int(14 // size[0]), 1))
    for own, column, title in zip(axes, table.T, titles, strict=True):
        canvas.values(own, column, label, cmap=cmap, vmin=vmin, vmax=vmax)
        own.set_title(title, size=11, **TEXT)
    return axes


def _numbers(adata: AnnData, column: str) -> Floats:
    if column not in adata.obs or not pd.api.types.is_numeric_dtype(adata.obs[column]):
        raise InputError(f"obs has no numeric column {column!r}; run the tool that writes it.")
    return adata.obs[column].to_numpy(np.float32, na_value=np.nan)
