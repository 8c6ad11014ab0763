"""Named views of a spot: linear features of its transformed, log-normalised expression."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float32
from zonate.records import stored


def _log(values: Float32, pseudocount: float) -> Float32:
    """Turn log(1 + x) into log(1 + x / pseudocount)."""
    return values if pseudocount == 1 else np.log1p(np.expm1(values) / np.float32(pseudocount))


# Each takes the non-zero values and one parameter, and must leave zero as zero.
TRANSFORMS: dict[str, Callable[[Float32, float], Float32]] = {"log": _log}


@dataclass(frozen=True)
class View:
    """`(transform(values) - means at the spot's depth) * scales @ axes`."""

    transform: str = stored("transform")
    parameter: float = stored("parameter")
    means: Float32 = stored("means")  # depths x genes
    scales: Float32 = stored("scales")
    axes: Float32 = stored("axes")  # genes x features, orthonormal

    def transformed(self, values: Float32) -> Float32:
        return TRANSFORMS[self.transform](values, self.parameter)
