"""What a model reads from an AnnData object."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from zonate.domains.labelling import MOST_DOMAINS, Study
from zonate.domains.methods import METHODS
from zonate.domains.training import Guide
from zonate.errors import InputError, Option, listing
from zonate.inputs import Origin, read_tissue
from zonate.inputs.batches import BatchKey, find_batches
from zonate.inputs.label_columns import clean_labels
from zonate.inputs.representation import read_representation
from zonate.tissue import Tissue


@dataclass(frozen=True)
class Data:
    study: Study
    origin: Origin
    batch_key: BatchKey
    labels_key: str | None
    guide: Guide | None


def read_data(
    adata: AnnData,
    method: str,
    use_rep: str | None,
    labels: str | None,
    layer: str | None,
    spatial_key: str,
    library_key: str | None,
    batch_key: BatchKey,
) -> Data:
    embedding = None
    if use_rep is None:
        tissue, origin = read_tissue(
            adata, layer=layer, spatial_key=spatial_key, library_key=library_key
        )
        if METHODS[method].needs_counts:
            origin.require_counts(method.upper(), "consensus")
    elif layer is None:
        tissue, origin, embedding = read_representation(adata, use_rep, spatial_key, library_key)
    else:
        rep = Option("use_rep", bare=True)
        raise InputError(
            rep,
            " replaces the counts; give ",
            rep,
            " or ",
            Option("layer", bare=True),
            ", not both.",
        )
    study = Study(tissue, find_batches(adata, tissue, batch_key), embedding)
    guide = None if labels is None else _read_guide(adata, tissue, labels)
    return Data(study, origin, batch_key, labels, guide)


def _read_guide(adata: AnnData, tissue: Tissue, key: str) -> Guide:
    if not isinstance(key, str) or key not in adata.obs:
        raise InputError(
            Option("labels", bare=True),
            f" must name a column of obs, which has {listing(adata.obs.columns)}. "
            "io.read_labels makes one from a file.",
        )
    column = clean_labels(adata.obs[key]).array
    named = column.categories
    column[tissue.summary.spot_genes == 0] = np.nan
    column = column.remove_unused_categories()
    if len(lost := named.difference(column.categories)):
        raise InputError(
            f"The labels {listing(lost)} in obs[{key!r}] are only on spots without expression; "
            "draw them on the tissue, or remove them."
        )
    if not 1 <= len(named) <= MOST_DOMAINS:
        raise InputError(
            f"obs[{key!r}] has {len(named):,} different labels; give a column with 1 to "
            f"{MOST_DOMAINS} names, missing wherever nothing was drawn."
        )
    return Guide(column.codes.astype(np.int32), [str(name) for name in named])
