"""A trained autoencoder as plain arrays, applied to counts block by block without PyTorch."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from zonate.arrays import Float32, Float64, Ints, Strings
from zonate.counts.blocks import Counts
from zonate.counts.matching import match_genes
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.records import stored


def log_sizes(totals: Float32) -> Float32:
    """The log of the size factor that multiplies r: total ** 0.434, as in the authors' package."""
    return np.log10(np.maximum(totals, 1)).astype(np.float32)


@dataclass(frozen=True)
class Encoder:
    """Two ReLU layers, with their batch normalisation folded into the weights."""

    genes: Strings = stored("genes")  # names of the genes that make up a spot's total
    shares: Float64 = stored("shares")  # of a spot's total, on average, for each of `genes`
    modelled: Ints = stored("modelled")  # which of `genes` are the inputs
    target_total: float = stored("target_total")
    input_means: Float32 = stored("input_means")
    hidden_weights: Float32 = stored("hidden_weights")
    hidden_bias: Float32 = stored("hidden_bias")
    latent_weights: Float32 = stored("latent_weights")
    latent_bias: Float32 = stored("latent_bias")


@dataclass(frozen=True)
class Decoder:
    hidden_weights: Float32
    hidden_bias: Float32
    heads: Float32  # (log r, keep) x (hidden units, then the bias) x genes; NB has no keep
    log_odds: Float32

    def mean_counts(self, latent: Float32, totals: Float32) -> Float32:
        hidden = np.maximum(latent @ self.hidden_weights + self.hidden_bias, 0)
        log_r, *keep = (hidden @ head[:-1] + head[-1] for head in self.heads)
        # A spot far from the training data can be predicted more than it holds in all.
        log_means = log_r + log_sizes(totals)[:, None] + self.log_odds
        means = np.exp(np.minimum(log_means, np.log1p(totals, dtype=np.float32)[:, None]))
        return means * expit(keep[0]) if keep else means

    def select(self, genes: Ints) -> "Decoder":
        return replace(self, heads=self.heads[:, :, genes], log_odds=self.log_odds[genes])


def encode(encoder: Encoder, counts: Counts, genes: Strings) -> tuple[Float32, Float32]:
    """The latent features and the total of each spot. `genes` names the columns of `counts`."""
    columns = match_genes(encoder.genes, genes)
    found = columns >= 0
    # Missing genes are taken to hold their usual share of the total, and their mean input.
    total_weights = np.zeros(len(genes), np.float32)
    total_weights[columns[found]] = encoder.shares.sum() / encoder.shares[found].sum()
    present = found[encoder.modelled]
    stand_ins = encoder.input_means[~present] @ encoder.hidden_weights[~present]
    narrowed = replace(
        encoder,
        hidden_weights=encoder.hidden_weights[present],
        hidden_bias=encoder.hidden_bias + stand_ins,
    )
    inputs = columns[encoder.modelled[present]]
    blocks = counts.map(_encode_block, narrowed, inputs, total_weights, step="Encoding expression")
    latent, totals = zip(*blocks, strict=True)
    return np.concatenate(latent), np.concatenate(totals)


def _encode_block(
    block: sparse.csr_matrix, encoder: Encoder, inputs: Ints, total_weights: Float32
) -> tuple[Float32, Float32]:
    totals = block @ total_weights
    x = log_normalise(block[:, inputs], depth_factors(totals, encoder.target_total), "counts")
    hidden = np.maximum(x @ encoder.hidden_weights + encoder.hidden_bias, 0)
    return np.maximum(hidden @ encoder.latent_weights + encoder.latent_bias, 0), totals
