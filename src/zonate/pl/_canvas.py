"""Draw coloured spots on one axes, with several slices side by side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from zonate.pl._panels import UNLABELLED, Panel, grid_shape
from zonate.pl._style import INK, TEXT, add_colorbar, add_legend, colormap, new_axes, shorten
from zonate.results.labels import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More spots than this are painted into an image, which is far faster than drawing shapes.
_MOST_SHAPES = 40_000
_IMAGE_SIDE = 1600
_TITLE_ROOM = 0.1
_LEVELS = 256


@dataclass(frozen=True)
class Canvas:
    panels: list[Panel]
    image: bool = False
    alpha: float = 1.0
    size: float = 1.0

    def inches(self, side: float = 5.5) -> tuple[float, float]:
        """A figure size for the sheet and its legend. A lone panel is about `side` wide."""
        columns, rows, height = grid_shape(self.panels)
        shape = np.array([columns, rows * (height + _TITLE_ROOM * (len(self.panels) > 1))])
        shape *= side * min(len(self.panels) ** 0.35, 3) / np.sqrt(shape.prod())
        return shape[0] + 1.2, shape[1] + 0.4

    def labels(
        self, ax: Axes | None, labels: Labels, colors: list[str], shown: np.ndarray | None = None
    ) -> Axes:
        """Colour by label. Domains outside the mask `shown` are grey."""
        [ax] = new_axes(ax, 1, self.inches())
        shown = labels.sizes > 0 if shown is None else shown
        self.draw(ax, labels.codes, np.where(shown, colors, UNLABELLED))
        entries = [(labels.names[i], colors[i]) for i in np.flatnonzero(shown)]
        if any((labels.codes[panel.rows] < 0).any() for panel in self.panels):
            entries.append(("no label", UNLABELLED))
        add_legend(ax, labels.key, *zip(*entries, strict=True))
        return ax

    def values(
        self,
        ax: Axes | None,
        values: np.ndarray,
        label: str,
        limits: tuple[float, float] | None = None,
        cmap: Any = None,
    ) -> Axes:
        """Colour by number. Missing values are grey."""
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        [ax] = new_axes(ax, 1, self.inches())
        limits, cmap = limits or value_range(values), colormap(cmap)
        self.draw(ax, quantise(values, limits, _LEVELS), cmap(np.linspace(0, 1, _LEVELS)))
        add_colorbar(ax, ScalarMappable(Normalize(*limits), cmap), label)
        return ax

    def draw(self, ax: Axes, codes: np.ndarray, colors: Any) -> None:
        """Give each spot the colour at its code."""
        from matplotlib.collections import EllipseCollection
        from matplotlib.colors import to_rgba_array

        # The code -1 picks the last row.
        table = np.vstack([to_rgba_array(colors), to_rgba_array(UNLABELLED)])
        table[:, 3] = self.alpha
        places, frame = self._arrange()
        painted = sum(len(panel.rows) for panel in self.panels) > _MOST_SHAPES
        side = max(_IMAGE_SIDE / np.sqrt(len(self.panels)), 300)
        for panel, (scale, shift) in zip(self.panels, places, strict=True):
            if self.image and (backdrop := panel.backdrop()):
                pixels, low, high = backdrop
                # A vivid stain would muddy the spots' colours, so it is paler the more they show.
                _show(ax, pixels, low * scale + shift, high * scale + shift, 1 - 0.6 * self.alpha)
            low, high = panel.low * scale + shift, panel.high * scale + shift
            if painted:
                _show(ax, _paint(panel, codes[panel.rows], table, self.size, side), low, high)
            else:
                width = panel.diameter * self.size * scale
                spots = EllipseCollection(
                    *(width, width, 0),
                    units="xy",
                    offsets=panel.points * scale + shift,
                    offset_transform=ax.transData,
                    facecolors=table[codes[panel.rows]],
                    linewidths=0,
                )
                ax.add_collection(spots, autolim=False)
            if len(self.panels) > 1:
                title = shorten(panel.name, 24)
                ax.text((low[0] + high[0]) / 2, low[1], title, ha="center", va="bottom", **TEXT)
            if panel.microns:
                _scale_bar(ax, low, high, scale / panel.microns)
        ax.set(xlim=frame[:, 0], ylim=frame[::-1, 1], aspect="equal")
        ax.set_axis_off()

    def _arrange(self) -> tuple[list[tuple[float, np.ndarray]], np.ndarray]:
        """Each panel's scale and shift, and the sheet's corners. A lone panel keeps its place."""
        if len(self.panels) == 1:
            return [(1.0, np.zeros(2))], np.array([self.panels[0].low, self.panels[0].high])
        columns, rows, height = grid_shape(self.panels)
        cell, pitch = np.array([1, height]), np.array([1.04, height + _TITLE_ROOM * 1.5])
        places = []
        for i, panel in enumerate(self.panels):
            scale = float((cell / panel.size).min())
            centre = pitch * (i % columns, i // columns) + cell / 2
            places.append((scale, centre - scale * (panel.low + panel.high) / 2))
        return places, np.array([[0, -_TITLE_ROOM], pitch * (columns - 1, rows - 1) + cell])


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Colour limits that a few extreme spots do not decide, even for a gene seen in few."""
    values = values[:: max(len(values) // 200_000, 1)]
    values = values[np.isfinite(values)]
    if not values.any():
        return 0.0, 1.0
    low, high = np.quantile(values, 0.01), np.quantile(values[values != 0], 0.99)
    return (float(low), float(high)) if high > low else (float(low) - 1, float(low) + 1)


def quantise(values: np.ndarray, limits: tuple[float, float], n_levels: int) -> np.ndarray:
    """Levels from 0 to `n_levels` - 1, and -1 for missing values."""
    scaled = np.clip((values - limits[0]) / (limits[1] - limits[0]), 0, 1) * (n_levels - 1)
    return np.where(np.isnan(scaled), -1, np.rint(scaled)).astype(np.int16)


def _show(
    ax: Axes, pixels: np.ndarray, low: np.ndarray, high: np.ndarray, alpha: float | None = None
) -> None:
    ax.imshow(pixels, alpha=alpha, origin="upper", extent=(low[0], high[0], high[1], low[1]))


def _paint(
    panel: Panel, codes: np.ndarray, table: np.ndarray, size: float, side: float
) -> np.ndarray:
    """An RGBA image of the frame, in which a pixel takes the colour of the nearest spot."""
    from scipy.ndimage import distance_transform_edt

    shape = np.ceil(panel.size * side / panel.size.max()).astype(int)
    column, row = ((panel.points - panel.low) / panel.size * shape).astype(int).T
    empty = len(table)
    pixels = np.full(shape[::-1], empty, np.int16)
    pixels[row, column] = codes % empty
    gap, nearest = distance_transform_edt(pixels == empty, return_indices=True)
    # Wider than the spots, or specks of paper between crowded cells would bleach the colours.
    radius = 0.5 + 0.7 * size * panel.diameter * side / panel.size.max()
    pixels = np.where(gap <= radius, pixels[tuple(nearest)], empty)
    return np.rint(255 * np.vstack([table, [1, 1, 1, 0]])).astype(np.uint8)[pixels]


def _scale_bar(ax: Axes, low: np.ndarray, high: np.ndarray, scale: float) -> None:
    most = (high[0] - low[0]) / scale / 5
    lengths = 10.0 ** np.floor(np.log10(most)) * np.array([1, 2, 5])
    length = lengths[lengths <= most * 1.001].max()
    start = low[0] + 0.025 * (high[0] - low[0])
    end = start + length * scale
    ax.plot([start, end], [high[1]] * 2, color=INK, lw=2, solid_capstyle="butt", clip_on=False)
    words = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    ax.annotate(
        words,
        (end, high[1]),
        (4, -1),
        textcoords="offset points",
        va="center",
        size=8,
        annotation_clip=False,
        **TEXT,
    )
