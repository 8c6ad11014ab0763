"""The centres of cells that are given as outlines."""

import numpy as np


def centre_of(rings: list[list[list[float]]]) -> tuple[float, ...]:
    """The centre of the area inside one or more outlines, each a list of corners."""
    area = sum_x = sum_y = 0.0
    for ring in rings:
        size = moment_x = moment_y = 0.0
        for (x, y), (next_x, next_y) in zip(ring, ring[1:] + ring[:1], strict=True):
            cross = x * next_y - next_x * y
            size += cross
            moment_x += (x + next_x) * cross
            moment_y += (y + next_y) * cross
        turn = 1 if size > 0 else -1
        area, sum_x, sum_y = area + turn * size, sum_x + turn * moment_x, sum_y + turn * moment_y
    if area < 1e-6:
        return tuple(np.mean(rings[0], axis=0))
    return sum_x / (3 * area), sum_y / (3 * area)
