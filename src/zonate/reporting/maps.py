"""The spots of the report's map: where they lie, and the numbers that colour them."""

import base64
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonate.arrays import Floats, Ints
from zonate.drawing.panels import Panel, Pixels, find_panels
from zonate.reporting.findings import Findings, current_record
from zonate.reporting.packing import SHADES, layer, pack
from zonate.reporting.words import depth_word
from zonate.results.labels import find_layout

MOST_SPOTS = 1_000_000
_MOST_NAMED = 50_000
_SPAN = 65535
_IMAGE_SIDE = 2400


@dataclass(frozen=True)
class Sheet:
    """The spots shown, slice by slice. Genes are pooled in tiles, whose spots are consecutive."""

    panels: list[Panel]
    rows: Ints
    points: NDArray[np.uint16]  # the longer side of each panel's frame spans the whole range
    tiles: Ints

    @property
    def n_tiles(self) -> int:
        return int(self.tiles[-1]) + 1

    def tile_sums(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.tiles, values[self.rows]), np.float64)

    def tile_means(self, values: Floats) -> Floats:
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return self.tile_sums(np.where(known, values, 0)) / self.tile_sums(known)

    def pack_labels(self, codes: Ints) -> str:
        return pack((codes[self.rows] + 1).astype("<u2"))


def shown_panels(found: Findings) -> list[Panel]:
    n = found.adata.n_obs
    kept = np.random.default_rng(0).permutation(n) < MOST_SPOTS if n > MOST_SPOTS else None
    return find_panels(found.adata, found.key, kept=kept)


def lay_out(panels: list[Panel], n_tiles: int) -> Sheet:
    """With about `n_tiles` tiles, or one for each spot if there are no more spots than that."""
    n_shown = sum(len(panel.rows) for panel in panels)
    rows, points, starts = [], [], []
    for panel in panels:
        squares: Ints = np.arange(len(panel.rows))
        if n_shown > n_tiles:
            squares = _squares(panel, max(n_tiles * len(squares) // n_shown, 1))
        order = np.argsort(squares, kind="stable")
        rows.append(panel.rows[order])
        points.append(np.rint((panel.points[order] - panel.low) * _SPAN / panel.size.max()))
        starts.append(np.diff(squares[order], prepend=-1) > 0)
    tiles = np.cumsum(np.concatenate(starts)) - 1
    return Sheet(panels, np.concatenate(rows), np.vstack(points).astype("<u2"), tiles)


def spot_data(found: Findings, sheet: Sheet) -> dict[str, Any]:
    """The spots' places, their slices, and the numbers that do not depend on the domains."""
    adata, rows, summary, layers = found.adata, sheet.rows, found.summary, {}
    if summary is not None and summary.kind in ("counts", "intensities"):
        name = f"Total {depth_word(summary).lower()}"
        layers["total_counts"] = layer(summary.spot_totals[rows], name=name)
    for result, column, name, limits in (
        ("qc", "pct_counts_mt", "Mitochondrial %", None),
        ("qc", "qc_flagged", "Flagged regions", (0, 1)),
        ("deconvolve", "reference_fit", "Fit to the reference", (0, 1)),
    ):
        if column in adata.obs and current_record(adata, result):
            values = adata.obs[column].to_numpy(np.float32, na_value=np.nan)[rows]
            if (values > 0).any():
                layers[column] = layer(values, limits, name=name)
                layers[column]["flags"] = adata.obs[column].dtype == bool
    positions = find_layout(adata, found.key)[0]
    side = max(int(_IMAGE_SIDE / len(sheet.panels) ** 0.4), 200)
    return {
        "slices": [_slice(panel, side) for panel in sheet.panels],
        "thick": bool(positions.shape[1] == 3 and np.ptp(positions, axis=0).all()),
        "x": pack(sheet.points[:, 0]),
        "y": pack(sheet.points[:, 1]),
        "tileStarts": pack(np.diff(sheet.tiles, prepend=0).astype(np.uint8)),
        "names": adata.obs_names[rows].astype(str).tolist() if len(rows) <= _MOST_NAMED else None,
        "shades": SHADES,
        "layers": layers,
    }


def _squares(panel: Panel, n: int) -> Ints:
    """Each spot's square in a grid, sized so that about `n` squares hold spots."""
    side = np.sqrt(panel.size.prod() / n)
    for _ in range(2):
        column, row = ((panel.points - panel.low) / side).astype(np.int64).T
        squares = row * (column.max() + 1) + column
        side *= np.sqrt((np.count_nonzero(np.diff(np.sort(squares))) + 1) / n)
    return squares


def _slice(panel: Panel, image_side: int) -> dict[str, Any]:
    scale = float(_SPAN / panel.size.max())
    entry = {
        "name": panel.name,
        "count": len(panel.rows),
        "origin": panel.low.tolist(),
        "scale": scale,
        "size": (panel.size * scale).tolist(),
        "diameter": panel.diameter * scale,
        "microns": float(panel.microns / scale) if panel.microns else None,
    }
    if backdrop := panel.backdrop():
        pixels, *corners = backdrop
        entry["image"] = _jpeg(pixels, image_side)
        entry["imageCorners"] = ((np.array(corners) - panel.low) * scale).ravel().tolist()
    return entry


def _jpeg(pixels: Pixels, side: int) -> str:
    from PIL import Image

    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(file, "JPEG", quality=82)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
