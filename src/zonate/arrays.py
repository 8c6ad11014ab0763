"""Array types for annotations, by dtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Float32 = NDArray[np.float32]
Float64 = NDArray[np.float64]
Floats = NDArray[np.floating[Any]]  # of either precision
Ints = NDArray[np.integer[Any]]  # row numbers, codes and counts, of any width
Bools = NDArray[np.bool_]
Strings = NDArray[np.str_]
