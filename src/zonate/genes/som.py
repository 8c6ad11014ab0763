"""The batch self-organizing map, which condenses spots into nodes that follow the tissue."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.spatial import KDTree

from zonate.arrays import Float64, Floats, Ints
from zonate.genes.geometry import principal_frame, spread_evenly
from zonate.runtime.parallel import thread_count

_EPOCHS = 10
# While each node averages over a wide neighbourhood, this many spots place it well enough.
_EARLY_SPOTS = 2**16


@dataclass(frozen=True)
class NodeMap:
    positions: Float64  # of the nodes that hold a spot
    spot_node: Ints

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.spot_node)


def fit_map(positions: Float64, spots_per_node: int) -> NodeMap:
    """Train a map that starts as an even grid over the tissue, and drop its empty nodes."""
    origin = positions.mean(axis=0)
    centred = positions - origin
    if not centred.any():
        return NodeMap(origin[None], np.zeros(len(positions), np.int32))
    points, axes = _map_frame(centred)
    shape = _grid_shape(np.ptp(points, axis=0), len(points) // spots_per_node)
    ticks = map(np.linspace, points.min(axis=0), points.max(axis=0), shape)
    nodes = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, len(shape))
    early = points[np.lexsort(points.T)[spread_evenly(len(points), _EARLY_SPOTS)]]
    for epoch, radius in enumerate(np.linspace(max(max(shape) // 2, 1), 1, _EPOCHS), 1):
        nodes = _train_epoch(nodes, shape, points if epoch == _EPOCHS else early, radius)
    used, spot_node = np.unique(_nearest(nodes, points), return_inverse=True)
    return NodeMap(nodes[used] @ axes + origin, spot_node.astype(np.int32))


def _map_frame(centred: Float64) -> tuple[Float64, Floats]:
    """Coordinates without flat axes, and the matrix that turns them back."""
    principal = principal_frame(centred)
    varying = np.ptp(centred, axis=0) > 0
    if varying.sum() == principal.shape[1]:
        return centred[:, varying], np.eye(len(varying))[varying]
    return principal, np.linalg.lstsq(principal, centred)[0]


def _grid_shape(extents: Float64, n_nodes: int) -> tuple[int, ...]:
    """A square, as published. A third axis gets layers in proportion to its thickness."""
    if len(extents) == 1:
        return (max(n_nodes, 1),)
    if len(extents) == 2:
        return (max(int(np.sqrt(n_nodes)), 1),) * 2
    thin = int(extents.argmin())
    layers = max(round(extents[thin] * (n_nodes / extents.prod()) ** (1 / 3)), 1)
    side = max(int(np.sqrt(n_nodes / layers)), 1)
    return tuple(layers if axis == thin else side for axis in range(3))


def _nearest(nodes: Float64, points: Float64) -> Ints:
    workers = thread_count() if len(points) > 10_000 else 1
    return KDTree(nodes).query(points, workers=workers)[1]


def _train_epoch(nodes: Float64, shape: tuple[int, ...], points: Float64, radius: float) -> Float64:
    """Move each node to the weighted mean of the spots won by the nodes around it."""
    winner = _nearest(nodes, points)
    sums = [np.bincount(winner, values, len(nodes)) for values in (None, *points.T)]
    padded = [fft.next_fast_len(side + int(radius), real=True) for side in shape]
    steps = np.meshgrid(*(fft.fftfreq(side, 1 / side).round() for side in padded), indexing="ij")
    squared = np.square(steps).sum(axis=0) / radius**2
    neighborhood = fft.rfftn(np.exp(-2 * squared) * (squared <= 1))
    inside = tuple(slice(side) for side in shape)
    weight, *totals = (
        fft.irfftn(fft.rfftn(total.reshape(shape), padded) * neighborhood, padded)[inside].ravel()
        for total in sums
    )
    # One spot in reach weighs at least exp(-2); anything less is rounding.
    reached = weight[:, None] > 0.1
    return np.divide(np.column_stack(totals), weight[:, None], out=nodes.copy(), where=reached)
