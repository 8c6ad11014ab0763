"""Which spots lie in a polygon, or under a stroke."""

from collections.abc import Sequence

import numpy as np

from zonate.arrays import Float64, Ints


class SpotIndex:
    """Spots sorted by y, so that each edge of a shape meets only the band that it spans."""

    def __init__(self, positions: Float64) -> None:
        self._order = np.argsort(positions[:, 1], kind="stable")
        self._x, self._y = np.ascontiguousarray(positions[self._order, :2].T)

    def inside(self, rings: Sequence[Float64]) -> Ints:
        """The rows within an odd number of the rings: an outline, less its holes."""
        starts, ends = np.concatenate(rings), np.concatenate([np.roll(r, -1, 0) for r in rings])
        bands = np.searchsorted(self._y, np.sort([starts[:, 1], ends[:, 1]], axis=0))
        first = bands.min()
        odd = np.zeros(bands.max() - first, bool)
        for edge in np.flatnonzero(bands[0] < bands[1]):
            (x0, y0), (x1, y1), (low, high) = starts[edge], ends[edge], bands[:, edge]
            crossings = x0 + (self._y[low:high] - y0) * ((x1 - x0) / (y1 - y0))
            odd[low - first : high - first] ^= self._x[low:high] < crossings
        return self._order[first + np.flatnonzero(odd)]

    def under(self, line: Float64, width: float) -> Ints:
        """The rows within half of `width` of a line through these points, or of one point."""
        found = []
        for start, end in zip(line, [*line[1:], line[-1]], strict=True):
            reach = np.sort([start[1], end[1]]) + np.array([-width, width]) / 2
            low, high = np.searchsorted(self._y, reach)
            x, y, step = self._x[low:high] - start[0], self._y[low:high] - start[1], end - start
            along = np.clip((x * step[0] + y * step[1]) / (step @ step or 1), 0, 1)
            gaps = np.hypot(x - along * step[0], y - along * step[1])
            found.append(low + np.flatnonzero(gaps <= width / 2))
        return self._order[np.unique(np.concatenate(found))]
