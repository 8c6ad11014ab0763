"""The spots and their values, packed small for the report's map."""

import base64
import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.counts.summary import Kind, Summary
from zonate.pl._canvas import quantise, value_range
from zonate.pl._panels import Panel, find_panels, grid_shape
from zonate.reporting.findings import Findings
from zonate.reporting.tables import spot_results
from zonate.results.spatial_genes import pattern_genes
from zonate.runtime.parallel import map_threads

MOST_SPOTS = 1_000_000
# With more spots than this, genes and patterns are averaged over about `_TILES` squares.
MOST_UNTILED = 150_000
_TILES = 50_000
_MOST_GENE_MAPS = 1000
_MOST_GENE_VALUES = 20_000_000
_MOST_NAMED = 50_000
_LEVELS = 64
_SPAN = 65535
_IMAGE_SIDE = 1800


@dataclass(frozen=True)
class Sheet:
    """The spots shown, slice by slice. Spots of one tile are next to each other."""

    panels: list[Panel]
    rows: np.ndarray
    points: np.ndarray  # uint16; the longer side of each panel's frame spans the whole range
    tiles: np.ndarray

    @property
    def n_tiles(self) -> int:
        return int(self.tiles[-1]) + 1


def lay_out(found: Findings) -> Sheet:
    n = found.adata.n_obs
    kept = np.random.default_rng(0).permutation(n) < MOST_SPOTS if n > MOST_SPOTS else None
    panels = find_panels(found.adata, found.key, kept=kept)
    n_shown = sum(len(panel.rows) for panel in panels)
    rows, points, starts = [], [], []
    for panel in panels:
        squares = np.arange(len(panel.rows))
        if n_shown > MOST_UNTILED:
            squares = _squares(panel, max(_TILES * len(squares) // n_shown, 1))
        order = np.argsort(squares, kind="stable")
        rows.append(panel.rows[order])
        points.append(np.rint((panel.points[order] - panel.low) * _SPAN / panel.size.max()))
        starts.append(np.diff(squares[order], prepend=-1) > 0)
    tiles = np.cumsum(np.concatenate(starts)) - 1
    return Sheet(panels, np.concatenate(rows), np.vstack(points).astype("<u2"), tiles)


def spot_data(found: Findings, sheet: Sheet) -> dict[str, Any]:
    """Everything that the map draws, but for the genes."""
    adata, rows = found.adata, sheet.rows
    numbers = spot_results(adata, found.labels) if found.labels else {}
    if found.summary is not None and found.summary.kind in ("counts", "intensities"):
        numbers["total_counts"] = found.summary.spot_totals
    layers = {
        name: _layer(values[rows], (0, 1) if name in ("confidence", "pseudotime") else None)
        for name, values in numbers.items()
    }
    patterns = []
    if pattern_genes(adata):
        for scores in adata.obsm["spatial_patterns"].to_numpy().T:
            totals = np.bincount(sheet.tiles, scores[rows])
            patterns.append(_layer(totals / np.bincount(sheet.tiles)))
    codes = found.labels.codes[rows] if found.labels else np.full(len(rows), -1)
    columns, _, height = grid_shape(sheet.panels, 1.3)
    side = max(int(_IMAGE_SIDE / len(sheet.panels) ** 0.4), 200)
    return {
        "slices": [_slice(panel, side) for panel in sheet.panels],
        "grid": {"columns": columns, "height": height},
        "x": pack(sheet.points[:, 0]),
        "y": pack(sheet.points[:, 1]),
        "domain": pack((codes + 1).astype("<u2")),
        "tileStarts": pack(np.diff(sheet.tiles, prepend=0).astype(np.uint8)),
        "names": list(map(str, adata.obs_names[rows])) if len(rows) <= _MOST_NAMED else None,
        "levels": _LEVELS,
        "layers": layers,
        "patterns": patterns,
    }


def gene_maps(
    counts: Counts, summary: Summary, sheet: Sheet, wanted: np.ndarray
) -> dict[str, dict[str, Any]]:
    """Layers by column number, for as many of the `wanted` genes as fit."""
    genes = np.sort(wanted[: min(_MOST_GENE_MAPS, max(_MOST_GENE_VALUES // sheet.n_tiles, 1))])
    order = np.argsort(sheet.rows)
    rows = sheet.rows[order]
    per_row = depth_factors(summary.spot_totals)[rows], sheet.tiles[order]
    totals = np.zeros((sheet.n_tiles, len(genes)), np.float32)
    blocks = counts.select(rows, genes).map(
        _tile_entries, summary.kind, per_row=per_row, step="Drawing genes for the report"
    )
    for places, values in blocks:
        np.add.at(totals.ravel(), places, values)
    totals /= np.bincount(sheet.tiles)[:, None]
    layers = map_threads(_layer, ((column,) for column in totals.T))
    return dict(zip(map(str, genes), layers, strict=True))


def pack(values: np.ndarray) -> str:
    # The values are noisy, so a search for repeated phrases would only cost time.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(values.tobytes()) + packer.flush()).decode()


def _tile_entries(
    block: sparse.csr_matrix, factors: np.ndarray, tiles: np.ndarray, kind: Kind
) -> tuple[np.ndarray, np.ndarray]:
    places = np.repeat(tiles * block.shape[1], np.diff(block.indptr)) + block.indices
    return places, log_normalise(block, factors, kind).data


def _layer(values: np.ndarray, limits: tuple[float, float] | None = None) -> dict[str, Any]:
    """Levels from 1, with 0 for a missing value."""
    values = np.ascontiguousarray(values)
    limits = limits or value_range(values)
    return {"range": limits, "data": pack((quantise(values, limits, _LEVELS) + 1).astype(np.uint8))}


def _squares(panel: Panel, n: int) -> np.ndarray:
    """Each spot's square in a grid, sized so that about `n` squares hold spots."""
    side = np.sqrt(panel.size.prod() / n)
    for _ in range(2):
        column, row = ((panel.points - panel.low) // side).astype(np.int64).T
        squares = row * (column.max() + 1) + column
        side *= np.sqrt(len(np.unique(squares, return_counts=True)[1]) / n)
    return squares


def _slice(panel: Panel, image_side: int) -> dict[str, Any]:
    scale = _SPAN / panel.size.max()
    entry = {
        "name": panel.name,
        "count": len(panel.rows),
        "size": (panel.size * scale).tolist(),
        "diameter": panel.diameter * scale,
        "microns": float(panel.microns / scale) if panel.microns else None,
    }
    if backdrop := panel.backdrop():
        pixels, *corners = backdrop
        entry["image"] = _jpeg(pixels, image_side)
        entry["imageCorners"] = _scaled(corners, panel.low, scale)
    return entry


def _scaled(corners: Iterable[np.ndarray], origin: np.ndarray, scale: float) -> list[float]:
    return [float(value) for corner in corners for value in (corner - origin) * scale]


def _jpeg(pixels: np.ndarray, side: int) -> str:
    from PIL import Image

    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(file, "JPEG", quality=82)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
