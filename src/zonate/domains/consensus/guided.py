"""Domains from the user's own labels: one discriminant, on features at several scales at once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from zonate.arrays import Float32, Float64, Floats, Ints
from zonate.domains.consensus.sample import LEADING, Sample
from zonate.domains.shared.confidence import DomainRange, gaussian_range
from zonate.domains.shared.mixture import Mixture, Points, fit_mixture
from zonate.numerics.products import sum_by_label
from zonate.records import stored

_SPARE_COMPONENTS = 3  # in the unguided fits, for tissue that has no name
_EM_STEPS = 3
_RIDGE = 0.01  # the scales are nearly collinear


@dataclass(frozen=True)
class Discriminant:
    """Linear scores for each domain, summed over the scales."""

    slopes: Float32 = stored("slopes")  # scales x domains x features
    offsets: Float32 = stored("offsets")
    # Smoothed features are far from independent, which makes the plain posterior too sure.
    temperature: float = stored("temperature", 4.0)

    @property
    def n_domains(self) -> int:
        return len(self.offsets)

    def vote(self, scale: int, features: Float32, tally: Float32) -> None:
        tally[:, : self.n_domains] += features @ self.slopes[scale].T

    def count(self, tally: Float32) -> tuple[Float32, Float32]:
        scores = tally[:, : self.n_domains] + self.offsets
        return scores, softmax(scores / self.temperature, axis=1)


def guided_scales(hops: float) -> list[float]:
    """A spot itself, its neighbourhood, and the wider surroundings that tell where it lies."""
    return [0, hops, min(4 * hops, hops + 24)]


def fit_guided(
    sample: Sample, known: Ints, k: int, rng: np.random.Generator
) -> tuple[Discriminant, DomainRange]:
    """`known` is each sampled spot's label, or -1. Domains beyond the labels are found unguided."""
    columns = np.concatenate(sample.leading(LEADING))
    labelled, n_names = known >= 0, known.max() + 1

    def anchors(x: Floats) -> Float64:
        sizes, sums = sum_by_label(x[labelled], known[labelled], n_names)
        return sums / sizes[:, None]

    # Strokes are too local to show how a domain varies, so an unguided fit lends its covariance.
    x = sample.smoothed[1][:, columns]
    unguided = fit_mixture(Points(x), min(k + _SPARE_COMPONENTS, len(x)), rng, tolerance=1e-2)
    start = Mixture(np.ones(k), _add_unnamed(anchors(x), unguided, k), unguided.covariance)
    resp = softmax(start.scores(x), axis=1).astype(np.float32)

    points = Points(np.hstack([smoothed[:, columns] for smoothed in sample.smoothed]))
    ridge = _RIDGE * np.eye(points.n_dims) / points.n_dims
    for _ in range(_EM_STEPS):
        resp[labelled] = np.eye(k)[known[labelled]]
        fitted = points.m_step(resp.sum(axis=0), resp.T @ points.rows)
        # Left free, the means would drift to the unguided division of the tissue.
        fitted.means[:n_names] = (fitted.means[:n_names] + anchors(points.rows)) / 2
        covariance = fitted.covariance + ridge * np.trace(fitted.covariance)
        slopes, offsets = Mixture(fitted.weights, fitted.means, covariance).discriminant()
        resp = softmax(points.rows @ slopes.T + offsets, axis=1).astype(np.float32)

    padded = np.zeros((len(sample.smoothed), k, sample.features.shape[1]), np.float32)
    padded[:, :, columns] = np.hsplit(slopes, len(padded))
    discriminant = Discriminant(padded, (offsets - slopes @ points.centre).astype(np.float32))
    return discriminant, gaussian_range(start, columns, sample.features.shape[1])


def _add_unnamed(means: Float64, unguided: Mixture, k: int) -> Float64:
    """Add the means of the unguided components that the others explain worst, up to `k`."""
    precision = np.linalg.inv(unguided.covariance)
    while len(means) < k:
        gaps = unguided.means[:, None] - means
        distances = np.einsum("ijd,de,ije->ij", gaps, precision, gaps).min(axis=1)
        means = np.vstack([means, unguided.means[(unguided.weights * distances).argmax()]])
    return means
