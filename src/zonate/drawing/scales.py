"""From numbers to colours, and from distances to a scale bar."""

import re

import numpy as np

from zonate.arrays import Floats, Ints
from zonate.errors import InputError, Option, check_number

UNLABELLED = "#d4d7dc"
# Light to dark, so that low values recede on white paper.
RAMP = ("#eceef2", "#f6d9a8", "#f2a05c", "#dd5a49", "#a32a63", "#5a1a70", "#1c1140")

Limit = float | str | None  # a value, or a percentile such as "p99"


def value_range(values: Floats) -> tuple[float, float]:
    """Colour limits that a few extreme spots do not decide, even for a gene seen in few."""
    values = values[:: max(len(values) // 200_000, 1)]
    values = values[np.isfinite(values)]
    if not values.any():
        return 0.0, 1.0
    low, high = np.quantile(values, 0.01), np.quantile(values[values != 0], 0.99)
    return (float(low), float(high)) if high > low else (float(low) - 1, float(low) + 1)


def chosen_range(
    values: Floats, vmin: Limit, vmax: Limit, usual: tuple[float, float]
) -> tuple[float, float]:
    """The user's colour limits, and the usual ones where none is given."""
    low = usual[0] if vmin is None else _limit("vmin", vmin, values)
    high = usual[1] if vmax is None else _limit("vmax", vmax, values)
    if low < high:
        return low, high
    if not any(limit is None or isinstance(limit, str) for limit in (vmin, vmax)):
        raise InputError(Option("vmin", vmin), " is not below ", Option("vmax", vmax), ".")
    # One limit serves several genes, and some lie wholly beyond it.
    return (high - 1, high) if vmin is None and high > 0 else (low, low + 1)


def _limit(name: str, limit: float | str, values: Floats) -> float:
    if isinstance(limit, str) and re.fullmatch(r"p(100|\d\d?(\.\d+)?)", limit):
        return float(np.nanpercentile(values, float(limit[1:])))
    check_number(name, limit, -1e30, 1e30)
    return float(limit)


def quantise(values: Floats, limits: tuple[float, float], n_levels: int) -> Ints:
    """Levels from 0 to `n_levels` - 1, and -1 for missing values."""
    scaled = np.clip((values - limits[0]) / (limits[1] - limits[0]), 0, 1) * (n_levels - 1)
    return np.where(np.isnan(scaled), -1, np.rint(scaled)).astype(np.int16)


def scale_bar(microns_across: float) -> tuple[float, str]:
    """A round length in µm, of up to a fifth of the width, and its label."""
    most = microns_across / 5
    lengths = 10.0 ** np.floor(np.log10(most)) * np.array([1, 2, 5])
    length = float(lengths[lengths <= most * 1.001].max())
    return length, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
