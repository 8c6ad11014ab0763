"""Named shapes from GeoJSON, and the spots that shapes cover."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from zonate.arrays import Float64, Ints
from zonate.errors import InputError, Option, notify
from zonate.io.faults import blaming
from zonate.runtime.memory import require_memory
from zonate.spatial.neighbors import nearest_neighbors
from zonate.spatial.shapes import SpotIndex

_XENIUM_PIXEL = 0.2125  # µm
# In spacings between spots. Any narrower, and a point could fall between a square grid's spots.
_STROKE_WIDTH = 1.5


@dataclass(frozen=True)
class Shape:
    name: str
    paths: list[Float64]  # an outline and its holes, or one line, which may be a single point
    filled: bool


def read_geojson(path: Path) -> list[Shape]:
    """The shapes of a QuPath export, each named by its class or else its own name."""
    require_memory(20 * path.stat().st_size, f"Reading {path}", "Export the annotations alone.")
    with blaming(path, TypeError, AttributeError, RecursionError), pa.input_stream(path) as stream:
        content = json.loads(stream.read())
        features = content if isinstance(content, list) else content.get("features", [content])
        described = [(feature.get("properties") or {}, feature["geometry"]) for feature in features]
        # An export of all objects also holds the detected cells, whose classes are not regions.
        drawn = [pair for pair in described if pair[0].get("objectType") == "annotation"]
        named = [(_name(properties), geometry) for properties, geometry in drawn or described]
        shapes = [s for name, geometry in named if name for s in _shapes(name, geometry)]
    if not shapes:
        raise InputError(f"{path} has no named shapes; give each annotation a class or a name.")
    if n_unnamed := sum(not name for name, _ in named):
        notify(f"{path} has shapes with no class or name ({n_unnamed:,}), which are left out.")
    return shapes


def _name(properties: Mapping[str, Any]) -> str:
    kind = properties.get("classification") or ""
    if isinstance(kind, Mapping):
        kind = kind.get("name") or ": ".join(kind.get("names", ()))
    # QuPath ignores classes that end in a star, such as "Region*".
    if kind == "Unclassified" or str(kind).endswith("*"):
        kind = ""
    return str(kind or properties.get("name") or "").strip()


def _shapes(name: str, geometry: Mapping[str, Any] | None) -> Iterator[Shape]:
    if geometry is None:
        return
    if geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _shapes(name, member)
        return
    kind, coordinates = geometry["type"].removeprefix("Multi"), geometry["coordinates"]
    for part in filter(len, coordinates if kind != geometry["type"] else [coordinates]):
        paths = {"Polygon": part, "LineString": [part], "Point": [[part]]}[kind]
        corners = [np.array(path, float)[:, [0, 1]] for path in paths]
        if not all(np.isfinite(points).all() for points in corners):
            raise ValueError(f"a coordinate of {name!r} is not a number")
        yield Shape(name, corners, kind == "Polygon")


def image_scale(facts: Mapping[str, Any], path: Path) -> float:
    """The positions' units in a pixel of the platform's own image. `facts` is `uns["zonate"]`."""
    unit = facts.get("unit", "pixel")
    if unit == "pixel":
        return 1.0
    if facts.get("platform") == "xenium":
        notify(
            f"{path} is taken to be drawn on the morphology image, at {_XENIUM_PIXEL} µm a pixel."
        )
        return _XENIUM_PIXEL
    raise InputError(
        f"{path} is in an image's pixels, and the positions' unit is {unit!r}; give the size of a "
        "pixel in that unit with ",
        Option("pixel_size"),
        ".",
    )


def cover(
    shapes: Sequence[Shape], positions: Float64, scale: float, rivals: Sequence[float], path: Path
) -> list[Ints]:
    """The rows that each shape covers, once multiplied by `scale`.

    `rivals` are the scales of other images that the shapes may have been drawn on.
    """
    index, width = SpotIndex(positions), 0.0
    if not all(shape.filled for shape in shapes):
        width = _STROKE_WIDTH * float(np.median(nearest_neighbors(positions, 3).distance[:, -1]))

    def at(scale: float) -> list[Ints]:
        return [
            index.inside([ring * scale for ring in shape.paths])
            if shape.filled
            else index.under(shape.paths[0] * scale, width)
            for shape in shapes
        ]

    def n_names(covered: list[Ints]) -> int:
        return len({s.name for s, rows in zip(shapes, covered, strict=True) if len(rows)})

    covered = at(scale)
    for rival in rivals:
        if n_names(at(rival)) > n_names(covered):
            raise InputError(
                f"The shapes in {path} seem to be drawn on a reduced image. If so, give ",
                Option("pixel_size", float(f"{rival:.6g}")),
                "; if on the full image, ",
                Option("pixel_size", 1),
                ".",
            )
    if 2 * n_names(covered) < len({shape.name for shape in shapes}):
        corners = np.concatenate([shape.paths[0] for shape in shapes]) * scale
        raise InputError(
            f"The shapes in {path} miss the tissue: they span {_span(corners)}, and the spots "
            f"{_span(positions)}. Check that they are of this slice, and give the size of their "
            "unit in that of the positions with ",
            Option("pixel_size"),
            ".",
        )
    return covered


def _span(points: Float64) -> str:
    low, high = points.min(axis=0), points.max(axis=0)
    return f"x {low[0]:.6g} to {high[0]:.6g} and y {low[1]:.6g} to {high[1]:.6g}"
