"""Names that tell genes apart, in results and in requests for a gene."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from zonate.arrays import Ints
from zonate.errors import InputError, listing

ID_COLUMNS = ("gene_ids", "gene_id")
SYMBOL_COLUMNS = (
    *("feature_name", "gene_symbol", "gene_symbols", "symbol", "gene_name", "gene_names"),
    *("gene_short_name", "real_gene_name"),
)
_ID = r"ENS[A-Z]*\d|\d+$|[A-Za-z]+\d?[A-Za-z]?\d{5,}(\.\d+)?$"


def gene_names(adata: AnnData) -> pd.Index:
    """`var_names` or, where those are ids, the symbols beside them in `var`.

    Repeats gain "-1", "-2", ..., as `var_names_make_unique` would add.
    """
    names = adata.var_names.astype(str)
    columns = {str(name).lower(): name for name in adata.var}
    column = next((columns[name] for name in SYMBOL_COLUMNS if name in columns), None)
    if column is not None and np.mean(names[:: len(names) // 200 + 1].str.match(_ID)) > 0.5:
        symbols = adata.var[column].astype("string").fillna("").to_numpy(object)
        names = pd.Index(np.where(symbols == "", names, symbols))
    return make_index_unique(names)


def gene_columns(adata: AnnData, names: Iterable[str]) -> Ints:
    """The column of each gene, given by its name or its entry in `var_names`; or -1."""
    wanted = np.array(list(names), str)
    columns = gene_names(adata).get_indexer(wanted)
    own = make_index_unique(adata.var_names.astype(str)).get_indexer(wanted)
    return np.where(columns < 0, own, columns)


def find_genes(adata: AnnData, names: Iterable[str]) -> Ints:
    """The genes' column numbers."""
    wanted = np.array(list(names), str)
    columns = gene_columns(adata, wanted)
    if (columns < 0).any():
        raise InputError(
            f"There is no gene {listing(wanted[columns < 0])}; "
            f"the names look like {listing(gene_names(adata), 3)}."
        )
    return columns
