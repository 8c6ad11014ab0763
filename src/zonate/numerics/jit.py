"""The one way in which Numba kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# Sums may be reordered, which lets loops use SIMD. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(func: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and cache on disk. Kernels are serial; `map_threads` spreads them."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(func)
    # There is no cache if no folder can be written, or under NUMBA_DISABLE_JIT.
    with suppress(RuntimeError, AttributeError):
        compiled.enable_caching()
    return compiled
