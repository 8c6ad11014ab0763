"""The make-up of domains, from each spot's cell type or its amounts of each type."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from zonate.arrays import Float64, Ints
from zonate.errors import InputError, Option, listing
from zonate.groups import membership
from zonate.inputs.embedding import find_embedding
from zonate.results.labels import Labels, analyses, current_table, find_labels
from zonate.results.ledger import is_current

SHARES = "cell_type_shares"


def types_shown(adata: AnnData, labels: Labels | None) -> str | None:
    """Those whose make-up of the domains was asked for, or else those of `tl.deconvolve`."""
    if labels and current_table(adata, labels, "composition") is not None:
        return analyses(adata, labels.key)["composition"]["params"]["types"]
    return SHARES if SHARES in adata.obsm and is_current(adata, "deconvolve") else None


def composition_table(adata: AnnData, labels: Labels, types: str) -> pd.DataFrame:
    amounts, names = type_amounts(adata, types)
    shares = make_up(labels.codes, len(labels.names), amounts)
    domain, cell_type = np.nonzero(np.isfinite(shares))
    return pd.DataFrame(
        {
            "domain": labels.column(domain),
            "cell_type": pd.Categorical(names, list(dict.fromkeys(names)))[cell_type],
            "share": shares[domain, cell_type],
        }
    )


def type_amounts(adata: AnnData, types: str) -> tuple[sparse.csr_matrix, list[str]]:
    """Spots x types, from an `obs` column or an `obsm` entry, and the types' names."""
    if types in adata.obs:
        found = find_labels(adata, types)
        return membership(found.codes, len(found.names)).T, found.names
    if types not in adata.obsm:
        raise InputError(
            f"Neither obs nor obsm has {types!r}; run tl.cell_types or tl.deconvolve, or name "
            "your own with ",
            Option("types"),
            f" (obs has {listing(adata.obs.columns)}; obsm has {listing(adata.obsm)}).",
        )
    amounts = sparse.csr_matrix(find_embedding(adata, types))
    amounts.data[np.isnan(amounts.data)] = 0
    if not ((amounts.data >= 0) & np.isfinite(amounts.data)).all():
        raise InputError(f"obsm[{types!r}] has negative or infinite values; give proportions.")
    names = getattr(adata.obsm[types], "columns", range(1, amounts.shape[1] + 1))
    return amounts, [str(name) for name in names]


def make_up(codes: Ints, n_groups: int, amounts: sparse.csr_matrix) -> Float64:
    """Groups x types shares, or NaN for a group with no types. Each spot has one vote in all."""
    totals = amounts @ np.ones(amounts.shape[1])
    votes = membership(codes, n_groups) @ sparse.diags(1 / np.where(totals > 0, totals, 1))
    table = (votes.tocsr() @ amounts).toarray()
    with np.errstate(invalid="ignore"):
        return table / table.sum(axis=1, keepdims=True)
