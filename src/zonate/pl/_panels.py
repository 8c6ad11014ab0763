"""How slices lie in every picture, in plots and in the report alike.

x runs to the right and y runs down, as in an image. A thick sample is seen along its third axis.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.spatial import KDTree

from zonate.errors import InputError, listing
from zonate.results.labels import find_layout, fit_record
from zonate.spatial.neighbors import slice_rows

UNLABELLED = "#d4d7dc"

_PROBES = 1000


@dataclass(frozen=True)
class Panel:
    name: str
    rows: np.ndarray  # in drawing order
    points: np.ndarray  # their x and y
    diameter: float  # at which neighbouring spots touch
    low: np.ndarray  # the corners of a frame around the spots
    high: np.ndarray
    image: np.ndarray | None = None
    image_scale: float = 1.0  # image pixels to a unit of position
    microns: float | None = None  # to a unit of position

    @property
    def size(self) -> np.ndarray:
        return self.high - self.low

    def backdrop(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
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


def make_panel(name: str, rows: np.ndarray, positions: np.ndarray, **setting: Any) -> Panel:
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
    kept: np.ndarray | None = None,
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
        panels.append(make_panel(name, rows, positions[rows], **setting))
    return panels


def grid_shape(panels: list[Panel], aspect: float = 1.7) -> tuple[int, int, float]:
    """Columns and rows for a sheet near this aspect, and a cell's height over its width."""
    height = float(np.clip(np.median([p.size[1] / p.size[0] for p in panels]), 0.3, 2.5))
    n = len(panels)

    def misfit(columns: int) -> float:
        rows = -(-n // columns)
        return abs(np.log(columns / (rows * height) / aspect)) + 3 * (columns * rows / n - 1)

    columns = min(range(1, n + 1), key=misfit)
    return columns, -(-n // columns), height


def _diameter(positions: np.ndarray) -> float:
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
    for quality in ("hires", "lowres"):
        image = library.get("images", {}).get(quality)
        if image is not None and (scale := scales.get(f"tissue_{quality}_scalef")):
            return {**setting, "image": np.asarray(image), "image_scale": float(scale)}
    return setting
