"""Dropout from a NumPy generator, so that a seed gives the same masks on every device."""

from collections.abc import Sequence
from math import prod

import numpy as np

from zonate.arrays import Float32


def dropout_scales(shape: Sequence[int], rate: float, rng: np.random.Generator) -> Float32:
    """Zero with chance `rate`, and otherwise what keeps the mean at one."""
    # Four 16-bit numbers come from each raw draw, several times faster than drawing floats.
    draws = rng.bit_generator.random_raw(-(-prod(shape) // 4)).view(np.uint16)[: prod(shape)]
    return ((draws >= int(rate * 2**16)) * np.float32(1 / (1 - rate))).reshape(shape)
