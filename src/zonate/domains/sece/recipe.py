"""SECE from counts to embeddings. PyTorch is imported only for training."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from zonate.arrays import Float32, Floats, Ints, Strings
from zonate.domains.sece.attention import LEAK, apply_attention, train_attention
from zonate.domains.sece.encoder import Encoder, encode
from zonate.domains.sece.graph import neighbor_table
from zonate.domains.sece.projection import Projection, fit_projection
from zonate.domains.sece.selection import filter_genes, filter_spots, training_set
from zonate.domains.sece.settings import SeceSettings, advise
from zonate.domains.sece.shallow import deep_enough, interpolate
from zonate.errors import InputError, Option, notify
from zonate.records import stored
from zonate.spatial.kernels import gaussian_kernels
from zonate.spatial.sampling import sample_patches
from zonate.tissue import Tissue

Correction = Callable[[Float32, Ints], Floats]

_FEWEST_SPOTS = 3
_DECODED_ROWS = 4096
_NO_GENES = np.empty(0, np.int64)


@dataclass(frozen=True)
class Network:
    """A trained SECE model. It has an encoder for counts, or a projection for given features."""

    settings: SeceSettings = stored("settings")
    encoder: Encoder | None = stored("encoder")
    projection: Projection | None = stored("projection")
    attention: Float32 = stored("attention")  # the layers up to the one that gives the embedding
    leak: float = stored("leak")  # the slope of the attention scores' ReLU below zero

    @property
    def genes(self) -> Strings:
        return np.empty(0, str) if self.encoder is None else self.encoder.genes


def require_torch() -> None:
    """Refuse before any work if PyTorch, which training needs, is not installed."""
    if find_spec("torch") is None:
        raise InputError(
            "Training SECE needs PyTorch, which is an extra. In your clone of Zonate, run: "
            'pip install ".[sece]"'
        )


def fit(
    tissue: Tissue,
    settings: SeceSettings,
    *,
    seed: int,
    device: str | None,
    features: Floats | None = None,
    correct: Correction | None = None,
) -> Network:
    """Train both stages. `features` (spots x any) stand in for the counts and the autoencoder.

    `correct(expression, rows)` may adjust the expression embedding before the attention sees it.
    """
    require_torch()
    from zonate.domains.sece.autoencoder import train_autoencoder
    from zonate.domains.sece.backend import pick_device, torch_session

    where, rng = pick_device(device), np.random.default_rng(seed)
    rows = _usable_rows(tissue, settings, features, _FEWEST_SPOTS)
    genes = filter_genes(tissue, settings) if features is None else _NO_GENES
    settings, sample = _plan(tissue, settings, rows, genes, rng)
    positions, slices = tissue.positions[sample], tissue.slices[sample]
    table = neighbor_table(positions, slices, settings)
    assert settings.n_genes and settings.kernel_quantile

    with torch_session():
        encoder = projection = None
        if features is None:
            data = training_set(tissue, sample, genes, settings.n_genes, _NO_GENES)
            encoder, _ = train_autoencoder(data, settings, rng, where)
            del data
        else:
            projection = fit_projection(features[sample], settings.latent_size, rng)
        # A correction depends on all the spots that it sees, so it sees the same as in `embed`.
        seen = sample if correct is None else rows
        expression = _expression(encoder, projection, tissue, seen, features)
        expression = _corrected(expression, seen, correct)[np.searchsorted(seen, sample)]
        kernels = gaussian_kernels(positions, slices, settings.kernel_quantile)
        layers = train_attention(expression, table, kernels, settings, rng)
    return Network(settings, encoder, projection, layers[: settings.embedding_layer], LEAK)


def embed(
    network: Network,
    tissue: Tissue,
    *,
    device: str | None,
    features: Floats | None = None,
    correct: Correction | None = None,
) -> tuple[Ints, Float32, Float32]:
    """The ascending rows that have counts, and their expression and spatial embeddings."""
    if (features is None) != (network.projection is None):
        raise InputError(
            "Give ", Option("use_rep", bare=True), " if, and only if, the model was fitted with it."
        )
    settings = network.settings
    if features is None:
        rows = tissue.occupied
        deep = deep_enough(
            tissue.summary.spot_totals[rows], tissue.slices[rows], settings.min_counts
        )
    else:
        rows = _usable_rows(tissue, settings, features, 1)
        deep = np.ones(len(rows), bool)
    expression = _expression(network.encoder, network.projection, tissue, rows, features)
    positions, slices = tissue.positions[rows], tissue.slices[rows]
    # As in training, only deep spots attend to each other: the rest would add more noise than news.
    corrected = _corrected(expression[deep], rows[deep], correct)
    table = neighbor_table(positions[deep], slices[deep], settings)
    spatial = apply_attention(corrected, table, network.attention, network.leak)
    if deep.all():
        return rows, corrected, spatial
    notify(
        f"{(~deep).sum():,} spots have under {settings.min_counts:,} counts, so SECE labels them "
        "from their neighbours; fit with a lower ",
        Option("min_counts", bare=True),
        " to use their own counts.",
    )
    shifts = corrected - expression[deep]
    spread = interpolate(np.hstack([shifts, spatial]), deep, positions, slices, table.shape[1])
    shifts, spatial = np.hsplit(spread, 2)
    return rows, expression + shifts, np.ascontiguousarray(spatial)


def denoise(
    tissue: Tissue, wanted: Ints, settings: SeceSettings, *, seed: int, device: str | None
) -> tuple[Ints, Float32, SeceSettings]:
    """The rows that pass the filter, their mean counts of the `wanted` genes, and the settings."""
    require_torch()
    from zonate.domains.sece.autoencoder import train_autoencoder
    from zonate.domains.sece.backend import pick_device, torch_session

    where, rng = pick_device(device), np.random.default_rng(seed)
    rows, genes = filter_spots(tissue, settings, _FEWEST_SPOTS), filter_genes(tissue, settings)
    settings, sample = _plan(tissue, settings, rows, genes, rng)
    assert settings.n_genes
    data = training_set(tissue, sample, genes, settings.n_genes, wanted)
    with torch_session():
        encoder, decoder = train_autoencoder(data, settings, rng, where)
    decoder = decoder.select(np.searchsorted(data.columns, wanted))
    latent, totals = encode(encoder, tissue.counts.select(rows), tissue.genes)
    means = np.empty((len(rows), len(wanted)), np.float32)
    for block in np.array_split(np.arange(len(rows)), -(-len(rows) // _DECODED_ROWS)):
        means[block] = decoder.mean_counts(latent[block], totals[block])
    return rows, means, settings


def _usable_rows(
    tissue: Tissue, settings: SeceSettings, features: Floats | None, fewest: int
) -> Ints:
    if features is None:
        return filter_spots(tissue, settings, fewest)
    rows = np.flatnonzero(np.isfinite(features).all(axis=1))
    if len(rows) < fewest:
        raise InputError(
            Option("use_rep", bare=True),
            f" is finite for {len(rows)} spots; give at least {fewest}.",
        )
    return rows


def _plan(
    tissue: Tissue,
    settings: SeceSettings,
    rows: Ints,
    genes: Ints,
    rng: np.random.Generator,
) -> tuple[SeceSettings, Ints]:
    """The settings with none left open, and the rows to train on."""
    positions, slices = tissue.positions[rows], tissue.slices[rows]
    zero_share = 1 - tissue.summary.gene_spots[genes].mean() / len(rows) if len(genes) else 0.0
    settings = advise(settings, positions, slices, zero_share)
    return settings, rows[sample_patches(positions, slices, settings.sample_size, rng)]


def _expression(
    encoder: Encoder | None,
    projection: Projection | None,
    tissue: Tissue,
    rows: Ints,
    features: Floats | None,
) -> Float32:
    if encoder is not None:
        return encode(encoder, tissue.counts.select(rows), tissue.genes)[0]
    assert projection is not None and features is not None
    return projection.apply(features, rows)


def _corrected(expression: Float32, rows: Ints, correct: Correction | None) -> Float32:
    return expression if correct is None else np.asarray(correct(expression, rows), np.float32)
