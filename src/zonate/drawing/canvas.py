"""Draw coloured spots on one axes, with several slices side by side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from zonate.arrays import Bools, Floats, Ints
from zonate.drawing.panels import Crop, Panel, Pixels, cropped, find_panels, grid_shape, paint
from zonate.drawing.scales import UNLABELLED, Limit, chosen_range, quantise, scale_bar, value_range
from zonate.drawing.style import INK, TEXT, add_colorbar, add_legend, colormap, new_axes, shorten
from zonate.errors import check_number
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
    ncols: int | None = None

    def inches(self, side: float = 5.5) -> tuple[float, float]:
        """A figure size for the sheet and its legend. A lone panel is about `side` wide."""
        columns, rows, height = grid_shape(self.panels, columns=self.ncols)
        shape = np.array([columns, rows * (height + _TITLE_ROOM * (len(self.panels) > 1))])
        shape *= side * min(len(self.panels) ** 0.35, 3) / np.sqrt(shape.prod())
        return shape[0] + 1.2, shape[1] + 0.4

    def labels(
        self, ax: Axes | None, labels: Labels, colors: list[str], shown: Bools | None = None
    ) -> Axes:
        """Colour by label. Domains outside the mask `shown` are grey."""
        [ax] = new_axes(ax, 1, self.inches())
        shown = labels.sizes > 0 if shown is None else shown
        self.draw(ax, labels.codes, np.where(shown, colors, UNLABELLED))
        drawn = np.zeros(len(shown) + 1, bool)  # the last place is that of the code -1
        for panel in self.panels:
            drawn[labels.codes[panel.rows]] = True
        entries = [(labels.names[i], colors[i]) for i in np.flatnonzero(shown & drawn[:-1])]
        if drawn[-1]:
            entries.append(("no label", UNLABELLED))
        add_legend(ax, labels.key, [name for name, _ in entries], [color for _, color in entries])
        return ax

    def values(
        self,
        ax: Axes | None,
        values: Floats,
        label: str,
        limits: tuple[float, float] | None = None,
        cmap: Any = None,
        vmin: Limit = None,
        vmax: Limit = None,
    ) -> Axes:
        """Colour by number. Missing values are grey."""
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        limits = chosen_range(values, vmin, vmax, limits or value_range(values))
        cmap = colormap(cmap)
        [ax] = new_axes(ax, 1, self.inches())
        self.draw(ax, quantise(values, limits, _LEVELS), cmap(np.linspace(0, 1, _LEVELS)))
        add_colorbar(ax, ScalarMappable(Normalize(*limits), cmap), label)
        return ax

    def draw(self, ax: Axes, codes: Ints, colors: Any) -> None:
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
                _show(ax, paint(panel, codes[panel.rows], table, self.size, side), low, high)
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

    def _arrange(self) -> tuple[list[tuple[float, Floats]], Floats]:
        """Each panel's scale and shift, and the sheet's corners. A lone panel keeps its place."""
        if len(self.panels) == 1:
            return [(1.0, np.zeros(2))], np.array([self.panels[0].low, self.panels[0].high])
        columns, rows, height = grid_shape(self.panels, columns=self.ncols)
        cell, pitch = np.array([1, height]), np.array([1.04, height + _TITLE_ROOM * 1.5])
        places = []
        for i, panel in enumerate(self.panels):
            scale = float((cell / panel.size).min())
            centre = pitch * (i % columns, i // columns) + cell / 2
            places.append((scale, centre - scale * (panel.low + panel.high) / 2))
        return places, np.array([[0, -_TITLE_ROOM], pitch * (columns - 1, rows - 1) + cell])


def tissue_canvas(
    adata: AnnData,
    key: str,
    *,
    slices: str | list[str] | None = None,
    crop: Crop = True,
    ncols: int | None = None,
    image: bool = False,
    alpha: float = 1.0,
    size: float | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
) -> Canvas:
    """The slices as they lay when `obs[key]` was made. The options are those of `pl.domains`."""
    panels = cropped(find_panels(adata, key, spatial_key, library_key, slices), crop)
    if size is None:
        # Gaps between the spots let the image show.
        size = 0.86 if image and any(panel.backdrop() for panel in panels) else 1.0
    check_number("alpha", alpha, 0, 1)
    check_number("size", size, 0, 100)
    if ncols is not None:
        check_number("ncols", ncols, 1, whole=True)
    return Canvas(panels, image, alpha, size, ncols)


def _show(ax: Axes, pixels: Pixels, low: Floats, high: Floats, alpha: float | None = None) -> None:
    ax.imshow(pixels, alpha=alpha, origin="upper", extent=(low[0], high[0], high[1], low[1]))


def _scale_bar(ax: Axes, low: Floats, high: Floats, scale: float) -> None:
    length, words = scale_bar((high[0] - low[0]) / scale)
    start = low[0] + 0.025 * (high[0] - low[0])
    end = start + length * scale
    ax.plot([start, end], [high[1]] * 2, color=INK, lw=2, solid_capstyle="butt", clip_on=False)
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
