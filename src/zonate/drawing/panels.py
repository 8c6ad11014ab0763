"""How slices lie in every picture, in plots and in the report alike.

x runs to the right and y runs down, as in an image. A thick sample is seen along its third axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy.spatial import KDTree

from zonate.arrays import Bools, Floats, Ints
from zonate.errors import InputError, Option, listing
from zonate.results.labels import find_layout, fit_record
from zonate.spatial.neighbors import slice_rows

Pixels = NDArray[np.uint8]
Crop = bool | Sequence[float]

_PROBES = 1000
_VISIUM_PITCH = 100  # µm


@dataclass(frozen=True)
class Panel:
    name: str
    rows: Ints  # in drawing order
    points: Floats  # their x and y
    diameter: float  # at which neighbouring spots touch
    low: Floats  # the corners of a frame around the spots
    high: Floats
    image: NDArray[Any] | None = None
    image_scale: float = 1.0  # image pixels to a unit of position
    microns: float | None = None  # to a unit of position

    @property
    def size(self) -> Floats:
        return self.high - self.low

    def backdrop(self) -> tuple[Pixels, Floats, Floats] | None:
        """The part of the image within the frame, as 8-bit RGB, and its corners, unless blank."""
        if self.image is None:
            return None
        shape = self.image.shape[1::-1]
        first = np.clip(np.floor(self.low * self.image_scale), 0, shape).astype(int)
        last = np.clip(np.ceil(self.high * self.image_scale), 0, shape).astype(int)
        pixels = np.atleast_3d(self.image[first[1] : last[1], first[0] : last[0]])
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
        if pixels.size == 0 or pixels.min() == pixels.max():
            return None
        if pixels.dtype != np.uint8:
            pixels = (255 * np.clip(pixels / max(float(pixels.max()), 1), 0, 1)).astype(np.uint8)
        return pixels, first / self.image_scale, last / self.image_scale


def make_panel(name: str, rows: Ints, positions: Floats, **setting: Any) -> Panel:
    """`positions` has a row for each of `rows`."""
    diameter = _diameter(positions)
    if positions.shape[1] == 3:
        flat = np.ptp(positions, axis=0) == 0
        depth = int(flat.argmax()) if flat.any() and not flat[2] else 2
        order = np.argsort(positions[:, depth], kind="stable")
        rows, positions = rows[order], np.delete(positions[order], depth, axis=1)
    low, high = np.array([[axis.min(), axis.max()] for axis in positions.T]).T
    margin = diameter + (0.05 if "image" in setting else 0.02) * (high - low).max()
    return Panel(name, rows, positions, diameter, low - margin, high + margin, **setting)


def find_panels(
    adata: AnnData,
    key: str,
    spatial_key: str | None = None,
    library_key: str | None = None,
    chosen: str | list[str] | None = None,
    kept: Bools | None = None,
) -> list[Panel]:
    """A panel for each slice, or for the `chosen` ones, of the spots in the mask `kept`."""
    positions, slices, names, _ = find_layout(adata, key, spatial_key, library_key)
    several = isinstance(chosen, list | tuple)
    wanted = names if chosen is None else [str(name) for name in (chosen if several else [chosen])]
    if not wanted or set(wanted) - set(names):
        raise InputError(f"There is no slice {listing(wanted)}; choose from {listing(names)}.")
    members = dict(zip(names, slice_rows(slices), strict=False))
    panels = []
    for name in wanted:
        rows = members[name]
        if kept is not None and kept[rows].any():
            rows = rows[kept[rows]]
        # Scale factors refer to obsm["spatial"], and not to other positions.
        own = "spatial" in adata.obsm and np.array_equal(
            np.asarray(adata.obsm["spatial"])[rows[:1]], positions[rows[:1]]
        )
        setting = _setting(adata, name, len(names) == 1) if own else {}
        spot_width = setting.pop("spot_width", 0)
        panel = make_panel(name, rows, positions[rows], **setting)
        # Visium's spots are 55 to 65 µm wide, so another ratio means that this is no such grid.
        if not panel.microns and 0.5 < spot_width / panel.diameter < 0.7:
            panel = replace(panel, microns=_VISIUM_PITCH / panel.diameter)
        panels.append(panel)
    return panels


def cropped(panels: list[Panel], crop: Crop) -> list[Panel]:
    """True frames the spots, False the whole image, and four numbers a window of positions."""
    if crop is True or crop is None:
        return panels
    if crop is False:
        return [_whole_image(panel) for panel in panels]
    option = Option("crop", bare=True)
    try:
        low, high = np.sort(np.asarray(crop, float).reshape(2, 2)).T
    except (TypeError, ValueError):
        low = high = np.zeros(2)
    if not ((low < high) & np.isfinite(high - low)).all():
        raise InputError(option, f" is {crop!r}; give (x_min, x_max, y_min, y_max).")
    windows = []
    for panel in panels:
        if (inside := ((panel.points >= low) & (panel.points <= high)).all(axis=1)).any():
            # Spots on the window's edge are drawn whole.
            frame = {"low": low - panel.diameter / 2, "high": high + panel.diameter / 2}
            windows.append(
                replace(panel, rows=panel.rows[inside], points=panel.points[inside], **frame)
            )
    if not windows:
        (x0, y0), (x1, y1) = panels[0].low, panels[0].high
        raise InputError(
            option,
            f" holds no spot; give (x_min, x_max, y_min, y_max) within "
            f"({x0:.6g}, {x1:.6g}, {y0:.6g}, {y1:.6g}).",
        )
    return windows


def _whole_image(panel: Panel) -> Panel:
    if panel.image is None:
        return panel
    corner = np.array(panel.image.shape[1::-1]) / panel.image_scale
    return replace(panel, low=np.minimum(panel.low, 0), high=np.maximum(panel.high, corner))


def grid_shape(
    panels: list[Panel], aspect: float = 1.7, columns: int | None = None
) -> tuple[int, int, float]:
    """Columns and rows for a sheet near this aspect, and a cell's height over its width."""
    height = float(np.clip(np.median([p.size[1] / p.size[0] for p in panels]), 0.3, 2.5))
    n = len(panels)

    def misfit(columns: int) -> float:
        rows = -(-n // columns)
        return abs(np.log(columns / (rows * height) / aspect)) + 3 * (columns * rows / n - 1)

    columns = min(columns, n) if columns else min(range(1, n + 1), key=misfit)
    return columns, -(-n // columns), height


def _diameter(positions: Floats) -> float:
    """The distance to the fourth neighbour: the pitch of any grid, and a fair size for cells."""
    if len(positions) > 1:
        tree = KDTree(positions, balanced_tree=False, compact_nodes=False)
        probes = positions[:: max(len(positions) // _PROBES, 1)]
        if gap := float(np.median(tree.query(probes, [min(5, len(positions))])[0])):
            return min(gap, float(np.ptp(positions, axis=0).max()) / 8)
    return float(np.ptp(positions, axis=0).max()) / 100 or 1.0


def _setting(adata: AnnData, name: str, only_slice: bool) -> dict[str, Any]:
    """The slice's scale and its image, as far as they are known."""
    libraries = fit_record(adata, "spatial")
    libraries = {n: entry for n, entry in libraries.items() if hasattr(entry, "get")}
    if only_slice and len(libraries) == 1:
        name = next(iter(libraries))
    library, facts = libraries.get(name, {}), fit_record(adata, "zonate")
    scales = library.get("scalefactors", {})
    microns = facts.get("microns_per_unit", scales.get("microns_per_pixel"))
    setting = {"microns": 1.0 if facts.get("unit") == "µm" else microns}
    if facts.get("platform") == "visium" or "fiducial_diameter_fullres" in scales:
        setting["spot_width"] = scales.get("spot_diameter_fullres", 0)
    for quality in ("hires", "lowres"):
        image = library.get("images", {}).get(quality)
        if image is not None and (scale := scales.get(f"tissue_{quality}_scalef")):
            return {**setting, "image": np.asarray(image), "image_scale": float(scale)}
    return setting


def paint(panel: Panel, codes: Ints, table: Floats, size: float, side: float) -> Pixels:
    """An RGBA image of the frame, in which a pixel takes the colour of the nearest spot.

    `codes` are rows of `table`, which holds RGBA from 0 to 1. `side` is the longer side in pixels.
    """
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
