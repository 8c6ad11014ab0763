"""Parse lines of whole numbers, most of them 0, straight into a sparse matrix.

A general parser converts every field. This one passes over runs of zeros four at a time, and
gives up on anything unusual, which the general parser then reads or explains.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from zonate.arrays import Float32, Ints
from zonate.io.tables.numbers import to_text
from zonate.numerics.jit import kernel

_ZERO, _POINT, _QUOTE, _RETURN, _NEWLINE = b'0."\r\n'
_MOST_DIGITS = 9


def parse_digits(
    text: bytes, delimiter: str, n_labels: int, n_numbers: int
) -> tuple[list[pa.ChunkedArray], sparse.csr_matrix] | None:
    """The labels and numbers of lines that hold them in that order, or None if any does not."""
    if not text.endswith(b"\n"):
        return None
    codes = np.frombuffer(text, np.uint8)
    # The eight bytes that start at each byte.
    words = np.ndarray(max(len(text) - 7, 0), "<u8", text, strides=(1,))
    zeros = np.uint64(int.from_bytes(f"{delimiter}0".encode() * 4, "little"))
    # Room for the worst case costs nothing until it is written to.
    most_rows, most_entries = len(text) // (2 * n_numbers) + 1, len(text) // 2
    values, columns = np.empty(most_entries, np.float32), np.empty(most_entries, np.int32)
    indptr, ends = np.zeros(most_rows + 1, np.int32), np.zeros(most_rows * n_labels + 1, np.int32)
    letters = np.empty(len(text), np.uint8)
    room = values, columns, indptr, letters, ends
    n_rows = _parse(codes, words, zeros, ord(delimiter), n_labels, n_numbers, *room)
    if n_rows < 0:
        return None
    n_entries, n_texts = indptr[n_rows], n_rows * n_labels
    arrays = values[:n_entries].copy(), columns[:n_entries].copy(), indptr[: n_rows + 1].copy()
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(letters)]
    texts = pa.chunked_array([pa.Array.from_buffers(pa.binary(), n_texts, buffers)])
    labels = [to_text(texts.take(np.arange(i, n_texts, n_labels))) for i in range(n_labels)]
    return labels, sparse.csr_matrix(arrays, (n_rows, n_numbers))


@kernel
def _parse(
    text: NDArray[np.uint8],
    words: NDArray[np.uint64],
    zeros: np.uint64,
    delimiter: int,
    n_labels: int,
    n_numbers: int,
    values: Float32,
    columns: Ints,
    indptr: Ints,
    letters: NDArray[np.uint8],
    ends: Ints,
) -> int:
    """The number of rows, or -1. The final newline stops every inner loop."""
    at = row = n_entries = n_letters = 0
    while at < len(text):
        if text[at] == _NEWLINE or text[at] == _RETURN:
            at += 1
            continue
        for label in range(n_labels):
            if label and text[at] != delimiter:
                return -1
            at += label > 0
            quoted = text[at] == _QUOTE
            at += quoted
            while text[at] != delimiter and text[at] != _QUOTE and text[at] != _NEWLINE:
                letters[n_letters] = text[at]
                n_letters += 1
                at += 1
            if quoted != (text[at] == _QUOTE):
                return -1
            at += quoted
            ends[row * n_labels + label + 1] = n_letters
        column = 0
        while text[at] == delimiter:
            while at + 8 < len(text) and words[at] == zeros and text[at + 8] == delimiter:
                at += 8
                column += 4
            at += 1
            start, value = at, 0
            while _ZERO <= text[at] <= _ZERO + 9:
                value = 10 * value + text[at] - _ZERO
                at += 1
            if not 0 < at - start <= _MOST_DIGITS:
                return -1
            if text[at] == _POINT and text[at + 1] == _ZERO:
                at += 2
            values[n_entries], columns[n_entries] = value, column
            n_entries += value != 0
            column += 1
        if column != n_numbers or (text[at] != _NEWLINE and text[at] != _RETURN):
            return -1
        row += 1
        indptr[row] = n_entries
    return row
