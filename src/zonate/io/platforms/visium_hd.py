"""Visium HD: square bins laid out as Visium, and segmented cells."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from anndata import AnnData

from zonate.errors import InputError, Option, listing, notify
from zonate.io.assembly import place
from zonate.io.faults import blaming
from zonate.io.finding import FOLDER, Name, Source, contents, find_source, nested
from zonate.io.outlines import centre_of
from zonate.io.platforms import visium
from zonate.io.platforms.tenx import matrix_names, read_matrix
from zonate.io.tables.spots import SpotTable
from zonate.runtime.memory import require_memory

USUAL_MICRONS = 8
_CELL_MICRONS = 10
_CELL_COUNTS = matrix_names("filtered_feature_cell_matrix", "raw_feature_cell_matrix")
_OUTLINES = Name("cell_segmentations", r"\.geojson(\.gz)?", "cell_segmentations.geojson")


def find(path: Path, bin_size: int | str | None) -> Source | None:
    """The counts at `bin_size` microns, or of cells. By default, the size nearest 8."""
    # Space Ranger's downloads pack each of these apart, and only the one that is read is opened.
    binned, segmented = _folder(path, "binned_outputs"), _folder(path, "segmented_outputs")
    tops = [path, *(nested(binned) if binned and not (segmented and bin_size == "cells") else ())]
    choices: dict[int | str, Path] = {
        int(match[1]): top
        for top in tops
        for folder in (top, *contents(top))
        if (match := re.fullmatch(rf"(?:.*_)?square_(\d+)um{FOLDER}", folder.name))
    }
    sizes = sorted(map(int, choices))
    cells = segmented or find_source(path, _CELL_COUNTS)
    if cells and (bin_size == "cells" or not (bin_size or sizes)):
        return cells if isinstance(cells, Source) else _counts_in(cells, _CELL_COUNTS)
    if not (cells or sizes):
        return None
    offered = listing([*sizes, *["cells"] * bool(cells)])
    if bin_size is None:
        bin_size = min(sizes, key=lambda size: (abs(size - USUAL_MICRONS), -size))
        if cells or len(sizes) > 1:
            notify(
                f"Reading the {bin_size} µm bins of {path}; ",
                Option("bin_size", bare=True),
                f" can be {offered}.",
            )
    if bin_size not in choices:
        raise InputError(
            f"{path} has no output for ", Option("bin_size", bin_size), f"; choose from {offered}."
        )
    top = choices[bin_size]
    return _counts_in(_folder(top, f"square_0*{bin_size}um") or top, visium.COUNTS)


def _folder(path: Path, stem: str) -> Path | None:
    found = find_source(path, [Name(stem, FOLDER, "")])
    return found.path if found else None


def _counts_in(folder: Path, names: Sequence[Name]) -> Source:
    for inner in nested(folder):
        if source := find_source(inner, names):
            return source
    raise InputError(f"{folder} holds no {names[0].example}; copy it there.")


def read(source: Source) -> AnnData:
    if any(name.tag(source.path) is not None for name in _CELL_COUNTS):
        table = _read_outlines(source.require(_OUTLINES, "cell outlines"))
        # Space Ranger also outlines cells in which it counted nothing.
        adata = place(
            read_matrix(source.path),
            table,
            table.text("barcode"),
            id_columns=["barcode"],
            expected=np.zeros(len(table.positions), bool),
            unit="pixel",
        )
        scales = visium.add_images(adata, source, replace(source, path=source.path.parent))
        # scanpy and squidpy size their dots by this, which Space Ranger gives only for bins.
        scales.setdefault(
            "spot_diameter_fullres", _CELL_MICRONS / scales.get("microns_per_pixel", 1.0)
        )
        adata.uns["zonate"]["bin_size"] = "cells"
    else:
        adata = visium.read(source)
    adata.uns["zonate"]["platform"] = "visium_hd"
    return adata


def _read_outlines(path: Path) -> SpotTable:
    require_memory(3 * path.stat().st_size, f"Reading {path}", "Read bins, or use more memory.")
    with blaming(path, TypeError), pa.input_stream(path) as stream:
        cells = json.loads(stream.read(), object_hook=_polygon_to_centre)["features"]
        barcodes = [f"cellid_{int(cell['properties']['cell_id']):09d}-1" for cell in cells]
        centres = np.array([cell["geometry"] or (np.nan, np.nan) for cell in cells], float)
    columns = {"barcode": pa.chunked_array([barcodes], pa.string())}
    return SpotTable(path, ["x", "y"], centres.reshape(-1, 2), columns)


def _polygon_to_centre(node: dict[str, Any]) -> Any:
    """Replace each outline by its centre of area as it is parsed, so that none is kept."""
    if node.get("type") not in ("Polygon", "MultiPolygon"):
        return node
    polygons = [node["coordinates"]] if node["type"] == "Polygon" else node["coordinates"]
    return centre_of([rings[0] for rings in polygons])
