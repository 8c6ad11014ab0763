"""The centres of SpatialData's shapes and labels, from their arrays."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from zonate.arrays import Float64, Ints

_BLOCK_PIXELS = 2**24


def geometry_centres(geometry: pa.ChunkedArray) -> Float64:
    """For a GeoParquet column of points or polygons, as well-known binary or as GeoArrow."""
    if pa.types.is_binary(geometry.type) or pa.types.is_large_binary(geometry.type):
        shapes = [_wkb_polygons(shape, 0)[0] for shape in geometry.to_pylist()]
        polygons = [polygon for shape in shapes for polygon in shape]
        rings = [ring for polygon in polygons for ring in polygon]
        offsets = [np.cumsum([0, *map(len, level)]) for level in (rings, polygons, shapes)]
        return ragged_centres(np.concatenate(rings), offsets)
    nested, offsets = geometry.combine_chunks(), []
    while not pa.types.is_struct(nested.type):
        offsets.insert(0, nested.offsets.to_numpy() - nested.offsets[0].as_py())
        nested = nested.flatten()
    axes = [axis.to_numpy(zero_copy_only=False) for axis in nested.flatten()[:3]]
    return ragged_centres(np.column_stack(axes), offsets)


def ragged_centres(corners: Float64, offsets: list[Ints]) -> Float64:
    """Outlines' centres. `offsets` group corners in closed rings, those in polygons, and so on."""
    if not offsets:
        return corners
    owners = [np.repeat(np.arange(len(ends) - 1), np.diff(ends)) for ends in offsets]
    ring = shape = owners[0]
    for owner in owners[1:]:
        shape = owner[shape]
    # Each edge makes a triangle with its ring's first corner.
    origin = corners[offsets[0][ring]]
    here = corners - origin
    following = np.roll(here, -1, axis=0)
    areas = here[:, 0] * following[:, 1] - following[:, 0] * here[:, 1]
    is_outline = np.isin(np.arange(len(offsets[0]) - 1), offsets[:2][-1])  # the others are holes
    areas *= (np.sign(np.bincount(ring, areas, len(is_outline))) * is_outline)[ring]
    n_shapes = len(offsets[-1]) - 1
    weights = np.where(np.bincount(shape, areas, n_shapes)[shape] > 0, areas, 1.0)
    return _means(shape, (origin + (here + following) / 3).T, n_shapes, weights)


def label_centres(mask: Any, ids: Ints) -> Float64:
    """The centre of each id's pixels, in the order of the mask's axes. It is read in strips."""
    known, sums = pd.Index(pd.unique(ids)), np.zeros((mask.ndim + 1, len(pd.unique(ids))))
    height = mask.shape[-2]
    step = max(_BLOCK_PIXELS * height // int(np.prod(mask.shape)), 1)
    for top in range(0, height, step):
        strip = np.asarray(mask[..., top : top + step, :])
        pixels = np.nonzero(strip)
        owner = known.get_indexer(strip[pixels])
        places = [axis[owner >= 0] + 0.5 for axis in pixels]
        places[-2] += top
        sums += [np.bincount(owner[owner >= 0], w, len(known)) for w in (*places, None)]
    with np.errstate(invalid="ignore"):
        return (sums[:-1] / sums[-1]).T[known.get_indexer(ids)]


def _means(groups: Ints, axes: Iterable[Float64], n_groups: int, weights: Float64) -> Float64:
    sums = np.column_stack([np.bincount(groups, weights * axis, n_groups) for axis in axes])
    with np.errstate(invalid="ignore"):
        return sums / np.bincount(groups, weights, n_groups)[:, None]


def _wkb_polygons(shape: bytes, at: int) -> tuple[list[list[Float64]], int]:
    """The rings of each polygon, and where they end. A point is a ring of one corner."""
    order = "<" if shape[at] else ">"
    code, n_parts = struct.unpack_from(f"{order}II", shape, at + 1)
    # The ISO standard adds 1000 for a z, and PostGIS sets the top bit.
    has_z, kind = divmod(code & 0xFFFF, 1000)
    n_axes = 3 if has_z or code >> 31 else 2
    part: Any
    parts: list[Any] = []
    if kind not in (1, 3, 6) or has_z > 1:
        raise ValueError("a shape is not a point or a polygon")
    if kind == 1:
        return [[np.frombuffer(shape, f"{order}f8", n_axes, at + 5)[None]]], at + 5 + 8 * n_axes
    at += 9
    for _ in range(n_parts):
        if kind == 6:
            [part], at = _wkb_polygons(shape, at)
        else:
            n_values = n_axes * struct.unpack_from(f"{order}I", shape, at)[0]
            part = np.frombuffer(shape, f"{order}f8", n_values, at + 4).reshape(-1, n_axes)
            at += 4 + 8 * n_values
        parts.append(part)
    return parts if kind == 6 else [parts], at
