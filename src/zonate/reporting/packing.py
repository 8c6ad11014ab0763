"""Numbers, packed small for the page. assets/unpack.js reads them."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonate.arrays import Floats
from zonate.drawing.scales import quantise, value_range

SHADES = 64


def pack(values: NDArray[Any]) -> str:
    """Every value's first byte, then every value's second, and so on, deflated."""
    planes = np.ascontiguousarray(values).view(np.uint8).reshape(-1, values.itemsize).T
    # The values are noisy, so a search for repeated phrases would only cost time.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(planes.tobytes()) + packer.flush()).decode()


def layer(values: Floats, limits: tuple[float, float] | None = None, **words: str) -> dict:
    """Values to colour by, as shades from 1, with 0 for a missing value."""
    values = np.ascontiguousarray(values)
    limits = limits or value_range(values)
    shades = (quantise(values, limits, SHADES) + 1).astype(np.uint8)
    return {"range": limits, "data": pack(shades), **words}


def numbers(values: Any) -> list[float | None]:
    """Short in JSON, which has no NaN."""
    values = np.asarray(values, float)
    known = np.isfinite(values).tolist()
    return [float(f"{v:.6g}") if ok else None for v, ok in zip(values.tolist(), known, strict=True)]
