"""Eigenvectors of the squared-exponential kernel: exact when small, tiled and low-rank when not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.spatial.distance import cdist

from zonate.arrays import Float64, Floats, Ints
from zonate.genes.geometry import grid_cells

EXACT_NODES = 1500
TILE_RANK = 400
# Landmarks this many length scales apart reproduce the kernel closely.
_LANDMARK_GAP = 0.8
_FEWEST_LANDMARKS = 100
_NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Spectrum:
    """A kernel as independent tiles. Directions outside their vectors have eigenvalue 0."""

    length: float
    tiles: list[tuple[Ints, Floats]]  # each tile's nodes, and its eigenvectors
    values: Floats

    def project(self, matrix: Floats) -> Floats:
        return np.vstack([vectors.T @ matrix[nodes] for nodes, vectors in self.tiles])


def kernel_spectrum(points: Float64, length: float, exact_nodes: int = EXACT_NODES) -> Spectrum:
    scaled = (points - points.mean(axis=0)) / length
    most = exact_nodes if len(points) <= exact_nodes else TILE_RANK
    tiles, values = [], []
    for nodes, landmarks in _tiles(scaled, np.arange(len(points)), most):
        tile_values, vectors = _eigenpairs(scaled[nodes], scaled[landmarks])
        vectors[np.abs(vectors) < 1e-15] = 0  # would be denormal in float32
        tiles.append((nodes, vectors.astype(np.float32)))
        values.append(tile_values)
    return Spectrum(length, tiles, np.concatenate(values))


def _tiles(points: Float64, nodes: Ints, most: int) -> Iterator[tuple[Ints, Ints]]:
    """Halve the tissue until each piece has at most `most` nodes, or that many landmarks."""
    if len(nodes) <= most:
        yield nodes, nodes
        return
    extents = np.ptp(points[nodes], axis=0)
    gap = min(_LANDMARK_GAP, extents.max() / _FEWEST_LANDMARKS ** (1 / len(extents)))
    landmarks = nodes[grid_cells(points[nodes], gap)[1]]
    if len(landmarks) <= most:
        yield nodes, landmarks
        return
    for half in np.array_split(nodes[np.argsort(points[nodes, extents.argmax()])], 2):
        yield from _tiles(points, half, most)


def _kernel(points: Float64, others: Floats) -> Floats:
    # The floor keeps denormal numbers, which are very slow, out of the linear algebra.
    return np.exp(np.maximum(-0.5 * cdist(points, others, "sqeuclidean"), -40))


def _leading(matrix: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    keep = values > _NEGLIGIBLE
    return values[keep], vectors[:, keep]


def _eigenpairs(points: Float64, landmarks: Float64) -> tuple[Floats, Floats]:
    among = _kernel(landmarks, landmarks)
    # A wide kernel has few directions, which pivoted Cholesky finds far faster than `eigh`.
    triangle, pivots, rank, _ = lapack.dpstrf(among, tol=_NEGLIGIBLE, lower=True)
    if len(landmarks) == len(points) and rank > 0.7 * len(points):
        return _leading(among)
    # Nyström: the kernel is factor @ factor.T, to within rounding if every point is a landmark.
    across = _kernel(landmarks[pivots[:rank] - 1], points)
    factor = solve_triangular(triangle[:rank, :rank], across, lower=True, check_finite=False).T
    values, vectors = _leading(factor.T @ factor)
    return values, factor @ (vectors / np.sqrt(values))
