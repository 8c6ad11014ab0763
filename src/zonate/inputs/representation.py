"""Let a user's own embedding stand in for the counts."""

import numpy as np
from anndata import AnnData

from zonate.arrays import Float32
from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.errors import InputError
from zonate.inputs.background import included_spots
from zonate.inputs.embedding import find_embedding
from zonate.inputs.positions import find_positions
from zonate.inputs.slices import find_slices
from zonate.inputs.tissue import Origin
from zonate.tissue import Tissue


def read_representation(
    adata: AnnData, use_rep: str, spatial_key: str, library_key: str | None
) -> tuple[Tissue, Origin, Float32]:
    """A tissue whose genes are the columns of `obsm[use_rep]`. Rows of NaN count as empty."""
    features = find_embedding(adata, use_rep)
    positions = find_positions(adata, spatial_key)
    slices, slice_names, library_key = find_slices(adata, positions, library_key)
    usable, absent = np.isfinite(features).all(axis=1), np.isnan(features).all(axis=1)
    if n_bad := int((~usable & ~absent).sum()):
        raise InputError(
            f"obsm[{use_rep!r}] has missing or infinite values in {n_bad:,} spots; "
            "fill them in or remove those spots."
        )
    usable &= included_spots(adata, spatial_key)
    if not usable.any() or (features == features[usable.argmax()])[usable].all():
        raise InputError(f"obsm[{use_rep!r}] is the same for every spot; give features that vary.")
    width = features.shape[1]
    per_spot = usable.astype(np.float64), usable * np.int32(width)
    summary = Summary(*per_spot, np.zeros(width), np.full(width, usable.sum()), -np.inf, np.inf, 1)
    columns = np.arange(width).astype(str)
    tissue = Tissue(Counts(features), summary, columns, positions, slices, slice_names)
    return tissue, Origin(f"obsm[{use_rep!r}]", "scaled", None, spatial_key, library_key), features
