"""Lower the confidence in tissue that is unlike anything a model was fitted on."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from zonate.arrays import Float32, Floats, Ints
from zonate.counts.summary import Kind
from zonate.domains.shared.mixture import Mixture, Points
from zonate.numerics.products import map_spans
from zonate.records import stored

_USUAL_QUANTILE = 0.95


@dataclass(frozen=True)
class DomainRange:
    """Where each domain lay in the training data."""

    whitening: Float32 = stored("whitening")  # makes the leading features' spread in domains round
    centres: Float32 = stored("centres")  # after whitening
    usual: Float32 = stored("usual")  # the squared distance that most of a domain stayed within
    most_slack: float = stored("most_slack", 6.0)

    def distances(self, features: Float32, labels: Ints) -> Float32:
        """Squared Mahalanobis distances from each spot to its domain's centre."""

        def measure(rows: slice) -> Float32:
            whitened = features[rows, : len(self.whitening)] @ self.whitening
            offsets = whitened - self.centres[labels[rows]]
            return np.einsum("ij,ij->i", offsets, offsets)

        return np.concatenate(map_spans(measure, len(labels)))

    def familiarity(self, features: Float32, labels: Ints) -> Float32:
        """1 for a spot within its domain's usual range, falling towards 0 beyond it."""
        excess = self.distances(features, labels) / self.usual[labels]
        # Another batch moves every spot somewhat, and that alone is no novelty.
        excess /= np.clip(2 * np.median(excess), 1, self.most_slack)
        return np.maximum(excess, 1) ** -2


def gaussian_range(domains: Mixture, columns: Ints, n_features: int) -> DomainRange:
    """The range of domains that are Gaussian in these columns of the features."""
    whitening = np.zeros((n_features, len(columns)), np.float32)
    whitening[columns] = np.linalg.inv(np.linalg.cholesky(domains.covariance)).T
    usual = np.full(len(domains.means), chdtri(len(columns), 1 - _USUAL_QUANTILE), np.float32)
    return DomainRange(whitening, domains.means.astype(np.float32) @ whitening[columns], usual)


def measure_range(features: Float32, labels: Ints, k: int) -> DomainRange:
    """Never less than for a Gaussian, or a tight domain would reject ordinary noise."""
    width = features.shape[1]
    least = gaussian_range(Points(features).from_labels(labels, k), np.arange(width), width)
    gaps = least.distances(features, labels)
    usual = [np.quantile(np.append(gaps[labels == j], 0), _USUAL_QUANTILE) for j in range(k)]
    return replace(least, usual=np.maximum(usual, least.usual).astype(np.float32))


def molecules_needed(kind: Kind, typical_total: float) -> float:
    """A hundred molecules give a share to a tenth. A count of one in each spot is a cell's type."""
    return 100.0 if kind == "counts" and typical_total > 1 else 0.0


def resemblance(known_totals: Floats, totals: Floats) -> float:
    """From 0 to 1: whether the genes are about as abundant, relative to each other, as before.

    Slices of one organ correlate above 0.7 even across batches, and unrelated tissues near 0.
    """
    logs = [np.log(x / (x.mean() or 1) + 0.01) for x in (known_totals, totals)]
    if len(totals) < 10 or min(x.std() for x in logs) < 0.3:
        return 1.0
    return float(np.interp(np.corrcoef(logs)[0, 1], [0.1, 0.5], [0, 1]))
