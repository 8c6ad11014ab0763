"""How much of each slice each domain takes up."""

import pandas as pd
from anndata import AnnData

from zonate.results.labels import fit_record


def domain_proportions(
    adata: AnnData, key: str, library_key: str | None = None, *, storable: bool = False
) -> pd.DataFrame:
    """A slices x domains table of shares of the labelled spots. Each row sums to 1."""
    library_key = library_key or fit_record(adata, key).get("library_key")
    return proportions_of(adata, adata.obs[key].array, library_key, storable=storable)


def proportions_of(
    adata: AnnData, domains: pd.Categorical, library_key: str | None, *, storable: bool = False
) -> pd.DataFrame:
    """`storable` spells "L2/3" as "L2|3", as an .h5ad file cannot hold a column of that name."""
    slices = (
        adata.obs[library_key].array
        if library_key
        else pd.Categorical(["tissue"]).repeat(adata.n_obs)
    )
    spots = pd.DataFrame({"slice": slices, "domain": domains})
    table = spots.groupby(["slice", "domain"], observed=False).size().unstack()
    table = table[table.sum(axis=1) > 0]
    shares = table.div(table.sum(axis=1), axis=0).to_numpy()
    names = [str(name).replace("/", "|") if storable else str(name) for name in table.columns]
    return pd.DataFrame(shares, table.index.astype(str), names)
