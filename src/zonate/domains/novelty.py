"""Lower the confidence in tissue that is unlike anything a model was fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zonate.domains.mixture import Points
from zonate.numerics.products import map_spans

_USUAL_QUANTILE = 0.95
_MOST_SLACK = 6


@dataclass(frozen=True)
class Extent:
    """Where each domain lay in the training data."""

    whitening: np.ndarray  # makes the spread within domains round
    centres: np.ndarray  # after whitening
    usual: np.ndarray  # the squared distance that most of each domain's spots stayed within

    def gaps(self, features: np.ndarray, labels: np.ndarray, shift: Any = 0) -> np.ndarray:
        def measure(rows: slice) -> np.ndarray:
            offsets = (features[rows] - shift) @ self.whitening - self.centres[labels[rows]]
            return np.einsum("ij,ij->i", offsets, offsets)

        return np.concatenate(map_spans(measure, len(labels)))

    def familiarity(self, features: np.ndarray, labels: np.ndarray, shift: Any = 0) -> np.ndarray:
        """1 for a spot within its domain's usual range, falling towards 0 beyond it."""
        excess = self.gaps(features, labels, shift) / self.usual[labels]
        # Another batch moves every spot somewhat, and that alone is no novelty.
        excess /= np.clip(2 * np.median(excess), 1, _MOST_SLACK)
        return np.maximum(excess, 1) ** -2


def measure_extent(features: np.ndarray, labels: np.ndarray, k: int) -> Extent:
    model = Points(features).from_labels(labels, k)
    whitening = np.linalg.inv(np.linalg.cholesky(model.covariance)).T.astype(np.float32)
    centres = model.means.astype(np.float32) @ whitening
    gaps = Extent(whitening, centres, np.empty(0)).gaps(features, labels)
    # Never less than for a Gaussian, or a tight domain would reject ordinary noise.
    least = features.shape[1] + 2.5 * np.sqrt(2 * features.shape[1])
    usual = [np.quantile(np.append(gaps[labels == j], 0), _USUAL_QUANTILE) for j in range(k)]
    return Extent(whitening, centres, np.maximum(usual, least).astype(np.float32))


def resemblance(known_totals: np.ndarray, totals: np.ndarray) -> float:
    """From 0 to 1: whether the genes are about as abundant, relative to each other, as before.

    Slices of one organ correlate above 0.7 even across batches, and unrelated tissues near 0.
    """
    logs = [np.log(x / (x.mean() or 1) + 0.01) for x in (known_totals, totals)]
    if len(totals) < 10 or min(x.std() for x in logs) < 0.3:
        return 1.0
    return float(np.interp(np.corrcoef(*logs)[0, 1], [0.1, 0.5], [0, 1]))
