"""Names that tell genes apart, in results and in requests for a gene."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from zonate.errors import InputError, listing


def gene_names(adata: AnnData) -> pd.Index:
    """`var_names`, with "-1", "-2", ... after repeats, as `var_names_make_unique` would add."""
    return make_index_unique(adata.var_names.astype(str))


def find_genes(adata: AnnData, names: Iterable[str]) -> np.ndarray:
    """The genes' column numbers."""
    wanted = np.array(list(names), str)
    columns = gene_names(adata).get_indexer(wanted)
    if (columns < 0).any():
        raise InputError(
            f"There is no gene {listing(wanted[columns < 0])}; "
            f"the names look like {listing(adata.var_names, 3)}."
        )
    return columns
