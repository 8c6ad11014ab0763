"""SECE from counts to embeddings. PyTorch is imported only for training."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from zonate.domains.sece.attention import LEAK, apply_attention, train_attention
from zonate.domains.sece.encoder import Encoder, encode
from zonate.domains.sece.graph import neighbor_table
from zonate.domains.sece.projection import Projection, fit_projection
from zonate.domains.sece.selection import filter_genes, filter_spots, training_set
from zonate.domains.sece.settings import SeceSettings, advise
from zonate.errors import InputError, Option, notify
from zonate.spatial.kernels import gaussian_kernels
from zonate.spatial.sampling import sample_patches
from zonate.tissue import Tissue

Correction = Callable[[np.ndarray, np.ndarray], np.ndarray]

_FEWEST_SPOTS = 3
_DECODED_ROWS = 4096
_NO_GENES = np.empty(0, np.int64)


@dataclass(frozen=True)
class Network:
    """A trained SECE model. It has an encoder for counts, or a projection for given features."""

    settings: SeceSettings
    encoder: Encoder | None
    projection: Projection | None
    attention: np.ndarray  # the layers up to the one that gives the embedding

    @property
    def genes(self) -> np.ndarray:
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
    features: np.ndarray | None = None,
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
        expression = _expression(encoder, projection, tissue, seen, features, correct)
        expression = expression[np.searchsorted(seen, sample)]
        kernels = gaussian_kernels(positions, slices, settings.kernel_quantile)
        layers = train_attention(expression, table, kernels, settings, rng)
    return Network(settings, encoder, projection, layers[: settings.embedding_layer])


def embed(
    network: Network,
    tissue: Tissue,
    *,
    device: str | None,
    features: np.ndarray | None = None,
    correct: Correction | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ascending rows that pass the filter, and their expression and spatial embeddings."""
    if (features is None) != (network.projection is None):
        raise InputError(
            "Give ", Option("use_rep", bare=True), " if, and only if, the model was fitted with it."
        )
    rows = _usable_rows(tissue, network.settings, features, 1)
    if features is None and (n_left := int((tissue.summary.spot_totals > 0).sum()) - len(rows)):
        notify(
            f"SECE does not label spots with under {network.settings.min_counts:,} counts "
            f"({n_left:,} here); fit with a lower ",
            Option("min_counts", bare=True),
            " to keep them.",
        )
    expression = _expression(network.encoder, network.projection, tissue, rows, features, correct)
    table = neighbor_table(tissue.positions[rows], tissue.slices[rows], network.settings)
    return rows, expression, apply_attention(expression, table, network.attention, LEAK)


def denoise(
    tissue: Tissue, wanted: np.ndarray, settings: SeceSettings, *, seed: int, device: str | None
) -> tuple[np.ndarray, np.ndarray, SeceSettings]:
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
    tissue: Tissue, settings: SeceSettings, features: np.ndarray | None, fewest: int
) -> np.ndarray:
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
    rows: np.ndarray,
    genes: np.ndarray,
    rng: np.random.Generator,
) -> tuple[SeceSettings, np.ndarray]:
    """The settings with none left open, and the rows to train on."""
    positions, slices = tissue.positions[rows], tissue.slices[rows]
    zero_share = 1 - tissue.summary.gene_spots[genes].mean() / len(rows) if len(genes) else 0.0
    settings = advise(settings, positions, slices, zero_share)
    return settings, rows[sample_patches(positions, slices, settings.sample_size, rng)]


def _expression(
    encoder: Encoder | None,
    projection: Projection | None,
    tissue: Tissue,
    rows: np.ndarray,
    features: np.ndarray | None,
    correct: Correction | None,
) -> np.ndarray:
    if encoder is not None:
        expression, _ = encode(encoder, tissue.counts.select(rows), tissue.genes)
    else:
        assert projection is not None and features is not None
        expression = projection.apply(features, rows)
    return expression if correct is None else np.asarray(correct(expression, rows), np.float32)
