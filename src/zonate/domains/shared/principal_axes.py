"""Principal components of a sparse matrix whose rows each have their own centre."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Floats
from zonate.numerics.products import multiply, multiply_transposed

N_AXES = 24
_SPARE_AXES, _POWER_STEPS = 8, 5
_HOPS = 4
# Below this many spots, answers vary most with the seed and work is cheap, so more is done.
SMALL_ARRAY, SMALL_ARRAY_EFFORT = 1000, 3


@dataclass(frozen=True)
class Centred:
    """`values - design @ centres`, which is never formed."""

    values: sparse.csr_matrix
    design: sparse.csr_matrix
    centres: Floats

    def less(self, design: sparse.csr_matrix, centres: Floats) -> "Centred":
        both = sparse.hstack([self.design, design], format="csr")
        return Centred(self.values, both, np.vstack([self.centres, centres]))

    def times(self, weights: Floats) -> Float32:
        return multiply(self.values, weights) - multiply(self.design, self.centres @ weights)

    def transposed_times(self, scores: Float32) -> Floats:
        explained = self.centres.T @ multiply_transposed(self.design, scores)
        return multiply_transposed(self.values, scores) - explained


def principal_axes(
    data: Centred,
    rng: np.random.Generator,
    scales: Floats | None = None,
    step: sparse.csr_matrix | None = None,
) -> Floats:
    """Orthonormal columns, by subspace iteration after `scales` and smoothing by `step`."""
    n_spots, n_genes = data.values.shape
    stretch = 1 if scales is None else scales[:, None]
    steps = [] if step is None else [step] * _HOPS + [step.T.tocsr()] * _HOPS
    image: Floats = rng.standard_normal((n_genes, min(N_AXES + _SPARE_AXES, n_genes)))
    for _ in range(_POWER_STEPS * (SMALL_ARRAY_EFFORT if n_spots < SMALL_ARRAY else 1)):
        scores = data.times(np.linalg.qr(image)[0] * stretch)
        for matrix in steps:
            scores = multiply(matrix, scores)
        image = data.transposed_times(scores) * stretch
    return np.linalg.svd(image, full_matrices=False)[0][:, :N_AXES]
