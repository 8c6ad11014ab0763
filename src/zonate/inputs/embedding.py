"""Read an embedding from `obsm`."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from zonate.arrays import Float32
from zonate.errors import InputError, Option, listing
from zonate.inputs.tissue import check_anndata


def find_embedding(adata: AnnData, name: str) -> Float32:
    """`obsm[name]` as float32, spots x features. It may be the stored array: never write to it."""
    check_anndata(adata)
    if name not in adata.obsm:
        raise InputError(
            f"obsm has no {name!r} (it has {listing(adata.obsm)}); "
            "run tl.domains first, or name an embedding with ",
            Option("use_rep"),
            ".",
        )
    values = adata.obsm[name]
    try:
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"obsm[{name!r}] holds values that are not numbers; drop them.") from None
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(f"obsm[{name!r}] has shape {values.shape}; give spots x features.")
    return values
