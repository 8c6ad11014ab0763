"""Divide the tissue into domains."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from zonate.model import DomainModel


def domains(
    adata: AnnData,
    n_domains: int | Iterable[int] | None = None,
    *,
    labels: str | None = None,
    method: str = "consensus",
    use_rep: str | None = None,
    device: str | None = None,
    layer: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    batch_key: str | Literal[False] | None = None,
    key_added: str = "domain",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
    **settings: Any,
) -> AnnData | None:
    """Label each spot with its tissue domain.

    Parameters
    ----------
    adata
        Counts, with 2-D or 3-D positions. The default method also accepts intensities and
        normalised values.
    n_domains
        The number of domains (at most 200), a list of numbers for nested levels, or None to choose
        it and add one finer level.
    labels
        An `obs` column of your own names, missing wherever nothing was drawn. The domains get those
        names. If `n_domains` is larger than their number, the rest are found unguided.
    method
        `"consensus"` keeps what many quick fits agree on. `"sece"` is the published method.
    use_rep
        An `obsm` entry to use in place of the counts.
    device
        Where SECE trains, such as `"cpu"` or `"cuda"`. By default a GPU if there is one.
    layer, spatial_key, library_key
        Where to find the counts, the positions and each spot's slice. Neighbours never cross
        slices, and a domain has the same label in all of them.
    batch_key
        The `obs` column of batches, which are corrected as far as the data call for. By default,
        each slice is one. False corrects nothing.
    key_added
        The name of the labels. With another name than "domain", the embeddings' names end in it.
    rng
        A seed or a generator. The same seed gives the same result.
    copy
        Return a changed copy, and leave `adata` as it is.
    **settings
        The method's own settings, listed in the manual's pages on the methods.

    Returns
    -------
    The copy if `copy`, and otherwise `None`. Writes:

    - `obs["domain"]`: "1", "2", ... from the largest, and missing for empty spots. With several
      levels it is the first given, or the chosen one, and each is in `obs["domain_K"]`.
    - `obs["domain_confidence"]`: from 0 to 1. Low where fits disagree or molecules are few, and 0
      everywhere if the tissue has no spatial structure.
    - `obsm["X_expression"]`, `obsm["X_niche"]`: embeddings of each spot alone, and in its
      surroundings. NaN for spots without a label.
    - `uns["domain"]`: the settings, `structure_found` and each slice's `proportions`. Where they
      apply: the `evidence` for the number of domains, the `tree` of levels, `batches`,
      `single_batch_domains` and `label_agreement`.
    - `uns["domain_colors"]`.
    """
    model = DomainModel(
        n_domains, method=method, use_rep=use_rep, device=device, rng=rng, **settings
    )
    return model.fit_predict(
        adata,
        labels=labels,
        layer=layer,
        spatial_key=spatial_key,
        library_key=library_key,
        batch_key=batch_key,
        key_added=key_added,
        copy=copy,
    )
