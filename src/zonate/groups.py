"""Spots in groups. A group is a code from 0, and a spot with the code -1 is in none."""

import numpy as np
from scipy import sparse

from zonate.arrays import Float64, Floats, Ints


def membership(codes: Ints, n_groups: int) -> sparse.csc_matrix:
    """The groups x spots matrix whose products are sums within groups."""
    known = codes >= 0
    entries = np.ones(known.sum(), np.float32), codes[known], np.r_[0, known.cumsum()]
    return sparse.csc_matrix(entries, (n_groups, len(codes)))


def pair_codes(first: Ints, second: Ints, n_second: int) -> Ints:
    """One code for each pair of groups, row by row."""
    return np.where((first >= 0) & (second >= 0), first.astype(np.int64) * n_second + second, -1)


def crosstab(first: Ints, second: Ints, shape: tuple[int, int]) -> Ints:
    """The number of spots in each pair of groups."""
    pairs = pair_codes(first, second, shape[1])
    return np.bincount(pairs + 1, minlength=shape[0] * shape[1] + 1)[1:].reshape(shape)


def group_means(table: Floats, codes: Ints, rows: Ints) -> Float64:
    """The mean of `table[rows]` in each group of `codes`, without forming it."""
    counts = crosstab(codes, rows, (codes.max() + 1, len(table)))
    return counts @ table / np.maximum(counts.sum(axis=1, keepdims=True), 1)
