"""The user's own features, brought to the width and scale of the autoencoder's."""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float32, Float64, Floats, Ints
from zonate.errors import InputError, Option
from zonate.records import stored

# The balance of the two attention losses assumes the spread of a ReLU of a standard normal.
_LATENT_SPREAD = 0.58
_BLOCK_ROWS = 2**14


@dataclass(frozen=True)
class Projection:
    centre: Float64 = stored("centre")
    axes: Float64 = stored("axes")  # features x latent size

    def apply(self, features: Floats, rows: Ints) -> Float32:
        if features.shape[1] != len(self.centre):
            raise InputError(
                Option("use_rep", bare=True),
                f" has {features.shape[1]} columns, but the model was fitted on "
                f"{len(self.centre)}; give the same features.",
            )
        blocks = np.array_split(rows, -(-len(rows) // _BLOCK_ROWS))
        parts = [((features[b] - self.centre) @ self.axes).astype(np.float32) for b in blocks]
        return np.concatenate(parts)


def fit_projection(features: Floats, width: int, rng: np.random.Generator) -> Projection:
    """The leading principal components, rotated so that every column carries some of each."""
    from sklearn.utils.extmath import randomized_svd

    if (features == features[0]).all():
        raise InputError(
            Option("use_rep", bare=True), " is the same for every spot; give features that vary."
        )
    centre = features.mean(axis=0, dtype=np.float64)
    rank = min(width, *features.shape)
    _, spreads, axes = randomized_svd(features - centre, rank, random_state=rng.integers(2**31))
    rotation = np.linalg.qr(rng.standard_normal((width, rank)))[0].T
    spread = np.sqrt((spreads**2).sum() / (len(features) * width))
    return Projection(centre, axes.T @ rotation * (_LATENT_SPREAD / spread))
