"""The options that the maps share."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from anndata import AnnData

from zonate.drawing.canvas import Canvas, tissue_canvas
from zonate.drawing.panels import Crop
from zonate.errors import InputError, Option, listing
from zonate.results.labels import Labels, label_colors

Palette = str | Sequence[Any] | Mapping[Any, Any] | None


class MapOptions(TypedDict, total=False):
    slices: str | list[str]
    crop: Crop
    ncols: int
    image: bool
    alpha: float
    size: float
    spatial_key: str
    library_key: str


def map_canvas(adata: AnnData, key: str, options: Mapping[str, Any]) -> Canvas:
    known = MapOptions.__annotations__
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"This map has no option {listing(unknown)}. Every map takes {listing(known)}; "
            "maps of labels take 'palette', and maps of numbers 'cmap', 'vmin' and 'vmax'."
        )
    return tissue_canvas(adata, key, **options)


def chosen_colors(usual: list[str], names: Sequence[str], palette: Palette) -> list[str]:
    """A colour for each name, from a list, a mapping by name, or a matplotlib colour map."""
    from matplotlib import colormaps
    from matplotlib.colors import is_color_like, to_hex

    option = Option("palette", bare=True)
    colors: list[Any]
    if palette is None:
        return usual
    if isinstance(palette, Mapping):
        given = {str(name): color for name, color in palette.items()}
        if not given.keys() & set(names):
            raise InputError(option, f" names none of the labels, which are {listing(names)}.")
        colors = [given.get(name, color) for name, color in zip(names, usual, strict=False)]
    elif isinstance(palette, str):
        if palette not in colormaps:
            raise InputError(option, f" is {palette!r}; name a colour map, such as 'tab20'.")
        cmap, n = colormaps[palette], len(names)
        colors = list(cmap(np.arange(n) if cmap.N <= 20 else np.linspace(0, 1, n)))[: cmap.N]
    else:
        colors = list(palette)
    if len(colors) < len(names):
        raise InputError(option, f" has {len(colors)} colours; give one for each of {len(names)}.")
    if wrong := [color for color in colors if not is_color_like(color)]:
        raise InputError(option, f" holds {listing(wrong)}; give colours, such as '#3b78b8'.")
    return [to_hex(color) for color in colors[: len(names)]]


def colors_of(adata: AnnData, labels: Labels, palette: Palette) -> list[str]:
    return chosen_colors(label_colors(adata, labels), labels.names, palette)
