"""Sparse times dense products, several times faster than SciPy's and spread over threads."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Float64, Floats, Ints
from zonate.numerics.jit import kernel
from zonate.runtime.parallel import map_threads

T = TypeVar("T")

_SPAN_ENTRIES = 2**18
_SPAN_ROWS = 2**14


def map_spans(func: Callable[[slice], T], n: int, size: int = _SPAN_ROWS) -> list[T]:
    """`func` on even runs of about `size` rows. The runs do not depend on the number of threads."""
    n_spans = max(round(n / size), 1)
    spans = [slice(n * i // n_spans, n * (i + 1) // n_spans) for i in range(n_spans)]
    return [func(spans[0])] if n_spans == 1 else list(map_threads(func, [(s,) for s in spans]))


def _map_rows(func: Callable[[slice], T], matrix: sparse.csr_matrix, most: int) -> Iterable[T]:
    n = matrix.shape[0]
    return map_spans(func, n, max(n * _SPAN_ENTRIES // max(matrix.nnz, 1), n // most, 1))


def multiply(matrix: sparse.csr_matrix, dense: Floats, out: Float32 | None = None) -> Float32:
    """`matrix @ dense`, in float32."""
    dense = np.ascontiguousarray(dense, np.float32)
    product = np.empty((matrix.shape[0], dense.shape[1]), np.float32) if out is None else out

    def fill(rows: slice) -> None:
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        _gather(matrix.data, matrix.indices, indptr, dense, product[rows])

    _map_rows(fill, matrix, 64)
    return product


def multiply_transposed(matrix: sparse.csr_matrix, dense: Floats) -> Float32:
    """`matrix.T @ dense` in float32, for a matrix with few columns."""
    dense = np.ascontiguousarray(dense, np.float32)

    def part(rows: slice) -> Float32:
        product = np.zeros((matrix.shape[1], dense.shape[1]), np.float32)
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        scatter_rows(matrix.data, matrix.indices, indptr, dense[rows], product)
        return product

    return np.sum(list(_map_rows(part, matrix, 16)), axis=0)


@kernel
def sum_by_label(x: Floats, labels: Ints, k: int) -> tuple[Float64, Float64]:
    """The number of rows with each label, and their sum."""
    sizes, sums = np.zeros(k), np.zeros((k, x.shape[1]))
    for row in range(len(labels)):
        label = np.uint64(labels[row])
        sizes[label] += 1
        for column in range(x.shape[1]):
            sums[label, column] += x[row, column]
    return sizes, sums


@kernel
def _gather(data: Float32, indices: Ints, indptr: Ints, dense: Float32, out: Float32) -> None:
    width = dense.shape[1]
    for row in range(len(out)):
        start, stop = indptr[row], indptr[row + 1]
        for column in range(width):
            out[row, column] = 0
        # Three entries at a time, to store to the result less often.
        for e in range(start, stop - 2, 3):
            a, b, c = np.uint32(indices[e]), np.uint32(indices[e + 1]), np.uint32(indices[e + 2])
            u, v, w = data[e], data[e + 1], data[e + 2]
            for column in range(width):
                out[row, column] += (
                    u * dense[a, column] + v * dense[b, column] + w * dense[c, column]
                )
        for e in range(stop - (stop - start) % 3, stop):
            a, u = np.uint32(indices[e]), data[e]
            for column in range(width):
                out[row, column] += u * dense[a, column]


@kernel
def scatter_rows(data: Float32, indices: Ints, indptr: Ints, dense: Float32, out: Float32) -> None:
    for row in range(len(dense)):
        for e in range(indptr[row], indptr[row + 1]):
            target, value = np.uint32(indices[e]), data[e]
            for column in range(dense.shape[1]):
                out[target, column] += value * dense[row, column]


def group_sums(matrix: sparse.csr_matrix, codes: Ints) -> tuple[Ints, Float64]:
    """The groups that are present, and the sum of each one's rows."""
    present, places = np.unique(codes, return_inverse=True)
    sums = np.zeros((len(present), matrix.shape[1]))
    _add_rows(matrix.data, matrix.indices, matrix.indptr, places, sums)
    return present, sums


@kernel
def _add_rows(data: Float32, indices: Ints, indptr: Ints, places: Ints, sums: Float64) -> None:
    for row in range(len(places)):
        target = sums[places[row]]
        for e in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            target[np.uint32(indices[e])] += data[e]
