"""The one way in which Numba kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets loops use SIMD. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(func: Function) -> Function:
    """Compile on first use and cache on disk. Kernels are serial; `map_threads` spreads them."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(func)
    # There is no cache if no folder can be written, or under NUMBA_DISABLE_JIT.
    with suppress(RuntimeError, AttributeError):
        compiled.enable_caching()
    return cast(Function, compiled)
