"""Turn covariates into the sparse design whose columns a gene's mean may follow."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from zonate.arrays import Floats, Ints

MOST_COLUMNS = 300
_KNOTS = 6
_SPOTS_PER_CROSSED_COLUMN = 30


def design_matrix(covariates: Sequence[Floats | Ints], n_spots: int) -> sparse.csr_matrix:
    """Integer covariates are categories, and the others get a piecewise linear curve.

    Covariates are crossed while there are spots enough, since their effects on counts multiply.
    The rest are added.
    """
    crossed, added = _indicators(np.zeros(n_spots, int)), []
    for values in covariates:
        basis = _indicators(values) if values.dtype.kind in "iub" else _hats(values)
        product = _cross(crossed, basis)
        most = min(n_spots // _SPOTS_PER_CROSSED_COLUMN, MOST_COLUMNS // 3)
        if crossed.shape[1] == 1 or product.shape[1] <= most:
            crossed = product
        else:
            added.append(basis)
    return sparse.hstack([crossed, *added], format="csr")


def _rows(weights: Floats, columns: Ints) -> sparse.csr_matrix:
    """A matrix with the same number of entries in each row, and no unused column."""
    indptr = np.arange(len(columns) + 1) * columns.shape[1]
    used = np.cumsum(np.bincount(columns.ravel()) > 0) - 1
    return sparse.csr_matrix((weights.ravel(), used[columns.ravel()], indptr))


def _indicators(codes: Floats | Ints) -> sparse.csr_matrix:
    return _rows(np.ones(len(codes)), codes.astype(int)[:, None])


def _hats(values: Floats | Ints) -> sparse.csr_matrix:
    knots = np.unique(np.quantile(values, np.linspace(0, 1, _KNOTS)))
    place = np.interp(values, knots, np.arange(len(knots)))
    below = np.minimum(place.astype(int), max(len(knots) - 2, 0))
    return _rows(np.c_[below + 1 - place, place - below], np.c_[below, below + 1])


def _cross(left: sparse.csr_matrix, right: sparse.csr_matrix) -> sparse.csr_matrix:
    n = left.shape[0]
    weights = left.data.reshape(n, -1, 1) * right.data.reshape(n, 1, -1)
    columns = left.indices.reshape(n, -1, 1) * right.shape[1] + right.indices.reshape(n, 1, -1)
    return _rows(weights, columns.reshape(n, -1))
