"""Split the difference between a batch and the rest into tissue and technique.

Tissue differs between batches along the few directions in which it also varies within them. A
batch effect moves every gene on its own, so it shows outside those directions, and its size there
says how much of it lies inside. Pieces of one slice are thus left alone, whatever their make-up.
"""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float32, Float64, Floats, Ints
from zonate.records import stored


@dataclass(frozen=True)
class BatchEffect:
    """In units of each gene's spread, difference ~ N(0, tissue + (effect² + 1 / spots) I)."""

    spreads: Float32 = stored("spreads")  # of each gene, within batches
    tissue: Float32 = stored("tissue")  # genes x factors: a square root of the tissue's covariance

    def estimate(
        self, differences: Floats, sizes: Ints | Floats, genes: Ints | slice = slice(None)
    ) -> Float64:
        """The posterior mean of each batch's effect, given the difference in these genes' means.

        The effect's variance is the likeliest for that batch, and may be 0.
        """
        spreads = self.spreads[genes]
        axes, deviations, _ = np.linalg.svd(self.tissue[genes] / spreads[:, None], False)
        z = differences / spreads
        inside = z @ axes
        outside = z - inside @ axes.T
        effects = np.append(0, np.geomspace(1e-4, 100, 60))[:, None]  # variances x 1
        noise = effects + 1 / np.maximum(sizes, 1)  # variances x batches
        total = noise[:, :, None] + np.square(deviations)
        deviance = (np.square(inside) / total + np.log(total)).sum(axis=2)
        deviance += np.square(outside).sum(axis=1) / noise
        deviance += (len(spreads) - len(deviations)) * np.log(noise)
        best, batches = deviance.argmin(axis=0), np.arange(len(z))
        shrunk = outside / noise[best, batches, None] + inside / total[best, batches] @ axes.T
        return effects[best] * shrunk * spreads


def gene_spreads(variances: Floats) -> Float32:
    """The floor keeps the rarest genes from counting without bound."""
    return np.sqrt(variances + 0.1 * np.median(variances) + 1e-20).astype(np.float32)


def fit_batch_effect(spreads: Float32, axes: Floats, smoothed_scores: Floats) -> BatchEffect:
    """From axes in gene space, and the scores on them after centring batches and one hop."""
    covariance = smoothed_scores.T.astype(np.float64) @ smoothed_scores / len(smoothed_scores)
    variances, turn = np.linalg.eigh(covariance)
    tissue = axes @ turn * np.sqrt(np.maximum(variances, 0))
    return BatchEffect(spreads, tissue.astype(np.float32))
