"""Lower the confidence in tissue that is unlike anything a model was fitted on."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, expit

from zonate.arrays import Bools, Float32, Float64, Floats, Ints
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
    # Domains are far from Gaussian, which makes their plain log odds too sure by about this much.
    temperature: float = stored("temperature", 10.0)

    def distances(self, features: Float32, labels: Ints) -> Float32:
        """Two rows of squared Mahalanobis distances: to each spot's domain, and to the next."""

        def measure(rows: slice) -> Float32:
            whitened = features[rows, : len(self.whitening)] @ self.whitening
            gaps = np.square(self.centres).sum(axis=1)[:, None] - 2 * self.centres @ whitened.T
            own = labels[rows], np.arange(len(whitened))
            mine, gaps[own] = gaps[own], np.inf
            return np.array([mine, gaps.min(axis=0)]) + np.einsum("ij,ij->i", whitened, whitened)

        return np.maximum(np.hstack(map_spans(measure, len(labels))), np.float32(1e-6))

    def confidence(self, features: Float32, labels: Ints) -> Float32:
        """Falls from 1 as a spot nears another domain, or leaves its own one's usual range."""
        own, other = self.distances(features, labels)
        excess = own / self.usual[labels]
        # Another batch moves every spot somewhat, and that alone is no novelty.
        excess /= np.clip(2 * np.median(excess), 1, self.most_slack)
        return np.maximum(excess, 1) ** -2 * expit((other - own) / 2 / self.temperature)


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
    gaps = least.distances(features, labels)[0]
    usual = [np.quantile(np.append(gaps[labels == j], 0), _USUAL_QUANTILE) for j in range(k)]
    return replace(least, usual=np.maximum(usual, least.usual).astype(np.float32))


def molecules_needed(kind: Kind, typical_total: float) -> float:
    """A hundred molecules give a share to a tenth. A count of one in each spot is a cell's type."""
    return 100.0 if kind == "counts" and typical_total > 1 else 0.0


def spread(spatial: Float32, rows: Ints) -> float:
    """The total variance of these spots' spatial embedding, from a sample."""
    return float(spatial[rows[:: len(rows) // 2**14 + 1]].var(axis=0).sum())


@dataclass(frozen=True)
class TissueProfile:
    """What the training tissue was like as a whole."""

    gene_totals: Float64 = stored("gene_totals")
    spread: float = stored("spread")
    # Each pair is where a sign of likeness starts to count, and where it counts in full.
    correlations: list[float] = stored("correlations")
    spread_shares: list[float] = stored("spread_shares")

    def resemblance(self, totals: Floats, genes: Bools, own_spread: float) -> float:
        """From 0 to 1. Either sign of likeness is enough.

        The genes are about as abundant as before, which a strong batch effect spoils; or the slice
        varies along the model's features, which a slice of one domain does not.
        """
        logs = [np.log(x / (x.mean() or 1) + 0.01) for x in (self.gene_totals[genes], totals)]
        if len(totals) < 10 or min(x.std() for x in logs) < 0.3:
            return 1.0
        correlation = np.corrcoef(logs)[0, 1]
        by_genes = np.interp(correlation, self.correlations, [0, 1])
        by_pattern = np.interp(own_spread / (self.spread or 1), self.spread_shares, [0, 1])
        # Unrelated tissues vary too, but their genes' abundances do not correlate at all.
        return float(max(by_genes, by_pattern * np.clip(correlation / self.correlations[0], 0, 1)))


def profile_tissue(gene_totals: Float64, spread: float) -> TissueProfile:
    """Organs of one species correlate up to 0.6, and keep under a tenth of each other's spread."""
    return TissueProfile(gene_totals, spread, [0.6, 0.85], [0.1, 0.4])
