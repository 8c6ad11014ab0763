"""Domains, confidence, genes and patterns, on the tissue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.counts.normalise import depth_factors, log_normalise
from zonate.errors import InputError, check_number
from zonate.inputs import find_expression
from zonate.inputs.gene_names import find_genes, gene_names
from zonate.pl._canvas import Canvas
from zonate.pl._panels import find_panels
from zonate.pl._style import TEXT, new_axes, shorten
from zonate.results.labels import Names, find_labels, label_colors, recorded_option
from zonate.results.spatial_genes import pattern_genes, ranked_genes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MAPS = 60


class MapOptions(TypedDict, total=False):
    slices: str | list[str]
    image: bool
    alpha: float
    size: float
    spatial_key: str
    library_key: str


def domains(
    adata: AnnData,
    *,
    key: str = "domain",
    groups: Names | None = None,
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
    ax
        Where to draw. By default, on a new figure.
    **options
        Shared by every map. `slices`: the names of those to draw. `image`: whether to draw the
        tissue image. `alpha`: the spots' opacity. `size`: their diameter, where 1 makes
        neighbours touch. `spatial_key` and `library_key`: by default as for `tl.domains`.
    """
    labels = find_labels(adata, key)
    canvas = tissue_canvas(adata, key, **{"image": True, **options})
    return canvas.labels(ax, labels, label_colors(adata, labels), labels.choose(groups))


def confidence(
    adata: AnnData, *, key: str = "domain", ax: Axes | None = None, **options: Unpack[MapOptions]
) -> Axes:
    """Draw each spot's confidence in its domain. Options are those of `pl.domains`."""
    column = _numbers(adata, f"{key}_confidence")
    return tissue_canvas(adata, key, **options).values(ax, column, "confidence", (0, 1), "viridis")


def values(
    adata: AnnData,
    column: str,
    *,
    cmap: Any = "viridis",
    key: str = "domain",
    ax: Axes | None = None,
    **options: Unpack[MapOptions],
) -> Axes:
    """Draw a numeric `obs` column, such as "domain_pseudotime" or "domain_border_distance".

    `cmap` is a matplotlib colour map. Other options are those of `pl.domains`.
    """
    numbers = _numbers(adata, column)
    return tissue_canvas(adata, key, **options).values(ax, numbers, column, cmap=cmap)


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
    key, **options
        As for `pl.domains`.
    ax
        One axes for each gene.
    """
    if names is None:
        names = adata.obsm.get("denoised") if denoised else gene_names(adata)[ranked_genes(adata)]
        names = [] if names is None else list(names)[:6]
    names = [names] if isinstance(names, str) else list(names)
    if denoised and not (names and set(names) <= set(adata.obsm.get("denoised", ()))):
        raise InputError("obsm['denoised'] lacks these genes; run tl.denoise with them first.")
    check_number("The number of genes", len(names), 1, _MOST_MAPS)
    canvas = tissue_canvas(adata, key, **options)
    if denoised:
        return _maps(canvas, ax, adata.obsm["denoised"][names].to_numpy(), names, "denoised", cmap)
    columns = find_genes(adata, names)
    counts, summary, _ = find_expression(adata, recorded_option(adata, key, "layer", layer))
    factors = depth_factors(summary.spot_totals)
    table = log_normalise(counts.select(genes=columns).load(), factors, summary.kind).toarray()
    return _maps(canvas, ax, table, names, "expression (log)", cmap)


def patterns(
    adata: AnnData,
    *,
    cmap: Any = None,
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
    return _maps(tissue_canvas(adata, key, **options), ax, table, titles, "score", cmap)


def tissue_canvas(
    adata: AnnData,
    key: str,
    *,
    slices: Any = None,
    image: Any = False,
    alpha: Any = 1.0,
    size: Any = None,
    spatial_key: Any = None,
    library_key: Any = None,
) -> Canvas:
    panels = find_panels(adata, key, spatial_key, library_key, slices)
    if size is None:
        # Gaps between the spots let the image show.
        size = 0.86 if image and any(panel.backdrop() for panel in panels) else 1.0
    check_number("alpha", alpha, 0, 1)
    check_number("size", size, 0, 100)
    return Canvas(panels, image, alpha, size)


def _maps(
    canvas: Canvas, ax: Any, table: np.ndarray, titles: list[str], label: str, cmap: Any
) -> list[Axes]:
    size = canvas.inches(5.5 if len(titles) == 1 else 3)
    axes = new_axes(ax, len(titles), size, max(int(14 // size[0]), 1))
    for own, column, title in zip(axes, table.T, titles, strict=True):
        canvas.values(own, column, label, cmap=cmap).set_title(title, size=11, **TEXT)
    return axes


def _numbers(adata: AnnData, column: str) -> np.ndarray:
    if column not in adata.obs or not pd.api.types.is_numeric_dtype(adata.obs[column]):
        raise InputError(f"obs has no numeric column {column!r}; run the tool that writes it.")
    return adata.obs[column].to_numpy(np.float32, na_value=np.nan)
