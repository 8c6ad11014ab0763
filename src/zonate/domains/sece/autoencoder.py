"""Training of the count autoencoder: narrow layers under autograd, between shards of genes."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import batch_norm

from zonate.arrays import Float32
from zonate.counts.normalise import depth_factors, log_normalise, typical_total
from zonate.domains.sece import backend
from zonate.domains.sece.backend import Adam, dropout, to_array, to_tensor, uniform
from zonate.domains.sece.encoder import Decoder, Encoder, log_sizes
from zonate.domains.sece.selection import TrainingSet
from zonate.domains.sece.settings import SeceSettings
from zonate.domains.sece.shard import GeneShard
from zonate.errors import InputError, Option
from zonate.runtime.progress import track

_NORM_EPS = 1e-5
# Narrower shards spend more time waiting for Python's lock than they save.
_SHARD_GENES = 2560


class BatchNorm:
    def __init__(self, width: int, device: torch.device) -> None:
        self.scale = to_tensor(np.ones(width), device)
        self.shift = to_tensor(np.zeros(width), device)
        self.mean, self.variance = self.shift.clone(), self.scale.clone()

    def __call__(self, x: Tensor) -> Tensor:
        state = self.mean, self.variance, self.scale, self.shift
        return batch_norm(x, *state, training=True, eps=_NORM_EPS)

    def fold(self, weights: Tensor) -> tuple[Float32, Float32]:
        """The weights and bias of one layer that equals `weights` followed by this."""
        factors = self.scale * torch.rsqrt(self.variance + _NORM_EPS)
        return to_array(weights * factors), to_array(self.shift - self.mean * factors)


class NarrowLayers:
    """From the first layer's product to what the heads read."""

    def __init__(
        self, settings: SeceSettings, rng: np.random.Generator, device: torch.device
    ) -> None:
        hidden, latent = settings.hidden_size, settings.latent_size
        self.rate, self.rng = settings.autoencoder_dropout, rng
        self.second = uniform((hidden, latent), hidden**-0.5, rng, device)
        self.third = uniform((latent, hidden), latent**-0.5, rng, device)
        self.third_bias = uniform((hidden,), latent**-0.5, rng, device)
        self.norms = BatchNorm(hidden, device), BatchNorm(latent, device)
        self.parameters = [self.second, self.third, self.third_bias]
        self.parameters += [p for norm in self.norms for p in (norm.scale, norm.shift)]
        for parameter in self.parameters:
            parameter.requires_grad_()

    def __call__(self, entering: Tensor, log_sizes: Float32) -> tuple[Tensor, Tensor]:
        """The decoder's hidden units, alone and as `GeneShard.decode` takes them."""
        hidden = dropout(self.norms[0](entering).relu(), self.rate, self.rng)
        latent = dropout(self.norms[1](hidden @ self.second).relu(), self.rate, self.rng)
        hidden = torch.addmm(self.third_bias, latent, self.third).relu()
        sizes = to_tensor(log_sizes[:, None], hidden.device)
        return hidden, torch.cat([hidden.detach(), torch.ones_like(sizes), sizes], 1)


def train_autoencoder(
    data: TrainingSet, settings: SeceSettings, rng: np.random.Generator, device: torch.device
) -> tuple[Encoder, Decoder]:
    n_spots, n_genes = data.counts.shape
    # Equal batches, so that batch normalisation never meets a last batch of one.
    n_batches = min(-(-n_spots // settings.batch_size), n_spots // 2)
    # Scaling eps makes Adam on the summed loss the same as Adam on the mean loss.
    eps = 1e-8 * n_genes * n_spots / n_batches
    shards = list(make_shards(data, settings, eps, rng, device))
    narrow, sizes = NarrowLayers(settings, rng, device), log_sizes(data.totals)
    optimiser = Adam(narrow.parameters, settings.autoencoder_learning_rate, eps)
    n_epochs = settings.autoencoder_epochs
    assert n_epochs
    epochs = track(range(n_epochs), "Training the autoencoder", n_epochs)
    batches = (rows for _ in epochs for rows in np.array_split(rng.permutation(n_spots), n_batches))
    by_entering = None

    def learn_and_enter(shard: GeneShard) -> Tensor:
        # Doing both in one call means one wait less for the threads in each step.
        if by_entering is not None:
            shard.optimiser.step(shard.gradients(by_entering))
        return shard.enter(rows)

    def decode(shard: GeneShard) -> Tensor:
        return shard.decode(read)

    with backend.pinned(shards) as each:
        for rows in batches:
            entering = reduce(torch.add, each(learn_and_enter)).requires_grad_()
            hidden, read = narrow(entering, sizes[rows])
            by_hidden = reduce(torch.add, each(decode))
            # Passing by_hidden as grad_outputs would make PyTorch spend a second importing SymPy.
            loss = torch.dot(hidden.view(-1), by_hidden.view(-1))
            by_entering, *by_narrow = torch.autograd.grad(loss, [entering, *narrow.parameters])
            optimiser.step(by_narrow)
        _, read = narrow(reduce(torch.add, each(learn_and_enter)), sizes[rows])
    if not np.isfinite([shard.log_likelihood(read) for shard in shards]).all():
        raise InputError(
            "SECE's autoencoder diverged; lower ",
            Option("autoencoder_learning_rate", bare=True),
            ".",
        )
    return _as_arrays(data, shards, narrow)


def make_shards(
    data: TrainingSet,
    settings: SeceSettings,
    eps: float,
    rng: np.random.Generator,
    device: torch.device,
) -> Iterator[GeneShard]:
    n_genes, hidden = data.counts.shape[1], settings.hidden_size
    n_heads, target = 1 + (settings.likelihood == "zinb"), typical_total(data.totals)
    first = uniform((n_genes, hidden), n_genes**-0.5, rng, device)
    heads = uniform((n_heads, hidden + 1, n_genes), hidden**-0.5, rng, device)
    # Training starts at each gene's mean. ZINB starts by dropping half of the counts.
    log_means = np.log(data.shares[data.modelled] * target * n_heads)
    heads[0, -1] = to_tensor(log_means - np.median(log_sizes(data.totals)), device)
    factors = depth_factors(data.totals, target)
    # The number depends on the genes alone, so that the cores do not change the result.
    n_shards = -(-n_genes // _SHARD_GENES) if device.type == "cpu" else 1
    edges = np.arange(n_shards + 1) * n_genes // n_shards
    for genes in map(slice, edges[:-1], edges[1:]):
        counts = data.counts[:, genes]
        parameters = first[genes], heads[..., genes].contiguous(), first.new_zeros(counts.shape[1])
        optimiser = Adam(parameters, settings.autoencoder_learning_rate, eps)
        inputs = log_normalise(counts, factors, "counts").data
        yield GeneShard(counts, inputs, optimiser, backend.product_dtype(device))


def _as_arrays(
    data: TrainingSet, shards: list[GeneShard], narrow: NarrowLayers
) -> tuple[Encoder, Decoder]:
    first = torch.cat([shard.first for shard in shards])
    heads = torch.cat([shard.heads for shard in shards], dim=2)
    log_odds = torch.cat([shard.log_odds for shard in shards])
    sums = [np.bincount(s.counts.indices, s.inputs, s.counts.shape[1]) for s in shards]
    encoder = Encoder(
        data.genes,
        data.shares,
        data.modelled,
        typical_total(data.totals),
        (np.concatenate(sums) / len(data.totals)).astype(np.float32),
        *narrow.norms[0].fold(first),
        *narrow.norms[1].fold(narrow.second),
    )
    return encoder, Decoder(*map(to_array, (narrow.third, narrow.third_bias, heads, log_odds)))
