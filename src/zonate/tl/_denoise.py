"""Denoised expression from SECE's count autoencoder."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.domains import sece
from zonate.errors import InputError, Option, check_choice
from zonate.inputs import read_tissue
from zonate.inputs.gene_names import find_genes, gene_names
from zonate.inputs.tissue import in_place_or_copy
from zonate.progress_bar import showing_progress
from zonate.results.ledger import write_result
from zonate.results.names import check_key
from zonate.runtime.memory import require_memory

_SETTINGS = (
    "min_counts",
    "min_spots",
    "n_genes",
    "likelihood",
    "hidden_size",
    "latent_size",
    "batch_size",
    "autoencoder_epochs",
    "autoencoder_learning_rate",
    "autoencoder_dropout",
    "sample_size",
)


@showing_progress()
def denoise(
    adata: AnnData,
    genes: str | Iterable[str],
    *,
    layer: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    key_added: str = "denoised",
    device: str | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
    **settings: Any,
) -> AnnData | None:
    """Estimate chosen genes' expected counts in each spot, with SECE's autoencoder.

    Each call trains the autoencoder on the most variable genes and the chosen ones, so ask for
    all genes at once. A spot's estimate comes from its own counts, at its own depth: neighbours
    play no part. Use the values for display, not for tests, since they share fitted parameters.
    They help where counts are sparse; on a deeply sampled panel they lose real detail.
    Needs the `sece` extra.

    Parameters
    ----------
    adata
        Raw counts and positions.
    genes
        A gene's name, or several.
    layer
        The layer of counts. By default they are looked for in `X`, the layers and `raw`.
    spatial_key, library_key
        Where the positions and slices are. They guide the default settings and, on large
        tissue, the training sample.
    key_added
        The name of the result in `obsm` and `uns`.
    device
        "cpu", "cuda" or "cuda:N". By default, a CUDA GPU if there is one.
    rng
        A seed or a generator.
    copy
        Return a changed copy.
    **settings
        SECE's filter and autoencoder settings, such as `likelihood` and `autoencoder_epochs`.

    Returns
    -------
    `obsm[key_added]`: a spots x genes DataFrame, missing for spots with under `min_counts`
    counts. `uns[key_added]`: `params`, where the counts came from, and the version.
    """
    sece.require_torch()
    check_key(key_added, spatial_key)
    for name in settings:
        check_choice("The setting", name, _SETTINGS)
    asked = sece.SeceSettings(**settings)
    tissue, origin = read_tissue(
        adata, layer=layer, spatial_key=spatial_key, library_key=library_key
    )
    if origin.kind != "counts":
        raise InputError(
            f"Denoising models raw counts, but {origin.source} holds other values "
            f"({origin.kind}). Name the counts with ",
            Option("layer"),
            ".",
        )
    columns = pd.unique(find_genes(adata, [genes] if isinstance(genes, str) else genes))
    if len(columns) == 0:
        raise InputError("genes is empty; name at least one gene.")
    require_memory(8 * adata.n_obs * len(columns), "Denoising", "Ask for fewer genes.")

    seed = int(np.random.default_rng(rng).integers(2**31))
    rows, means, used = sece.denoise(tissue, columns, asked, seed=seed, device=device)
    values = np.full((adata.n_obs, len(columns)), np.nan, np.float32)
    values[rows] = means
    adata = in_place_or_copy(adata, copy)
    names = gene_names(adata)[columns].rename(None)
    params = {name: getattr(used, name) for name in _SETTINGS}
    write_result(
        adata,
        key_added,
        "denoise",
        obsm={key_added: pd.DataFrame(values, adata.obs_names, names, copy=False)},
        uns={key_added: {"params": params, **origin.record()}},
    )
    return adata if copy else None
