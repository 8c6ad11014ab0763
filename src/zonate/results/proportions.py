"""How much of each slice each domain takes up."""

import pandas as pd
from anndata import AnnData


def domain_proportions(adata: AnnData, key: str, library_key: str | None = None) -> pd.DataFrame:
    """A slices x domains table of shares of the labelled spots. Each row sums to 1."""
    library_key = library_key or adata.uns.get(key, {}).get("library_key")
    slices = (
        adata.obs[library_key].array
        if library_key
        else pd.Categorical(["tissue"]).repeat(adata.n_obs)
    )
    spots = pd.DataFrame({"slice": slices, "domain": adata.obs[key].array})
    table = spots.groupby(["slice", "domain"], observed=False).size().unstack()
    table = table[table.sum(axis=1) > 0]
    shares = table.div(table.sum(axis=1), axis=0).to_numpy()
    return pd.DataFrame(shares, table.index.astype(str), table.columns.astype(str).rename(None))
