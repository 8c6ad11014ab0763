"""The look that the plots share. It is set on each axes, never in matplotlib's global settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from zonate.drawing.scales import RAMP
from zonate.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, MUTED, ACCENT = "#1f2733", "#667085", "#3b78b8"
# Names are the user's text: a dollar sign in one must not start a formula.
TEXT: dict[str, Any] = {"parse_math": False, "color": INK}

MOST_INCHES = 60

_LEGEND_ROWS = 20
_MOST_IN_LEGEND = 100


def new_axes(ax: Any, n: int, size: tuple[float, float], columns: int = 3) -> list[Axes]:
    """The caller's axes, or `n` new ones of this size in inches."""
    if ax is not None:
        if len(given := list(np.ravel(ax))) < n:
            raise InputError(f"This plot needs {n} axes, but ax holds {len(given)}; give more.")
        return given[:n]
    from matplotlib import pyplot

    columns = min(columns, n)
    rows = -(-n // columns)
    figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="compressed")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(n)]


def chart_axes(ax: Axes | None, size: tuple[float, float], x: str = "", y: str = "") -> Axes:
    [ax] = new_axes(ax, 1, size)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED, labelcolor=INK, labelsize=9)
    ax.set_xlabel(x, **TEXT)
    ax.set_ylabel(y, **TEXT)
    return ax


def colormap(cmap: Any = None) -> Any:
    from matplotlib import colormaps, colors

    if cmap is None:
        return colors.LinearSegmentedColormap.from_list("zonate", RAMP)
    return colormaps.get_cmap(cmap)


def shorten(name: str, most: int = 32) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def add_legend(ax: Axes, title: str, names: Sequence[str], colors: Sequence[str]) -> None:
    from matplotlib.lines import Line2D

    if len(names) > _MOST_IN_LEGEND:
        return
    legend = ax.legend(
        [Line2D([], [], ls="", marker="o", ms=8, mew=0, color=color) for color in colors],
        [" "] * len(names),
        title=title,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        ncols=-(-len(names) // _LEGEND_ROWS),
        frameon=False,
        fontsize=9,
        alignment="left",
        handletextpad=0.2,
        columnspacing=0.8,
    )
    legend.get_title().set(**TEXT)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=shorten(name), **TEXT)


def add_colorbar(ax: Axes, mappable: Any, label: str, bounds: tuple | None = None) -> None:
    place = ax.inset_axes(bounds or (1.02, 0.25, 0.025, 0.5))
    bar = ax.figure.colorbar(mappable, cax=place)
    bar.outline.set_visible(False)
    bar.set_label(label, size=9, **TEXT)
    place.tick_params(labelsize=8, length=0, labelcolor=INK)
