"""Read a long compressed HDF5 array on several threads, which h5py's lock would not allow."""

import zlib
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from zonate.runtime.parallel import map_threads

TASK_ENTRIES = 2**20
_GZIP, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE


def read_array(dataset: h5py.Dataset, dtype: type[np.generic]) -> NDArray[Any]:
    """A one-dimensional dataset, converted to `dtype`."""
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
    length, stored = len(dataset), dataset.dtype
    if length <= TASK_ENTRIES or filters not in ([_GZIP], [_SHUFFLE, _GZIP]):
        return dataset.astype(dtype)[:]
    (size,) = dataset.chunks
    values = np.empty(length, dtype)

    # Only this thread calls h5py, whose lock the caller may be holding.
    def fetch(starts: range) -> Iterator[tuple[int, bytes]]:
        for start in starts:
            skipped_filters, packed = dataset.id.read_direct_chunk((start,))
            if skipped_filters:
                values[start : start + size] = dataset[start : start + size]
            else:
                yield start, packed

    def fill(*chunks: tuple[int, bytes]) -> None:
        for start, packed in chunks:
            raw = np.frombuffer(zlib.decompress(packed, bufsize=size * stored.itemsize), np.uint8)
            if _SHUFFLE in filters:  # all first bytes, then all second bytes, and so on
                planes, raw = raw.reshape(-1, size), np.zeros((size, stored.itemsize), np.uint8)
                for byte in np.flatnonzero(planes.max(axis=1)):
                    raw[:, byte] = planes[byte]
            values[start : start + size] = raw.view(stored).ravel()[: length - start]

    starts, n_each = range(0, length, size), max(TASK_ENTRIES // size, 1)
    if dataset.id.get_num_chunks() < len(starts):  # chunks of zeros need never be written
        return dataset.astype(dtype)[:]
    tasks = (tuple(fetch(starts[i : i + n_each])) for i in range(0, len(starts), n_each))
    list(map_threads(fill, tasks))
    return values
