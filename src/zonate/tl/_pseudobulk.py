"""Each donor's summed counts in each domain."""

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from zonate.errors import InputError, Option
from zonate.inputs import find_expression
from zonate.inputs.gene_names import gene_names
from zonate.inputs.replicates import find_samples
from zonate.markers.group_sums import domain_sums
from zonate.progress_bar import showing_progress
from zonate.results.labels import analyses, find_labels, recorded_option


@showing_progress()
def pseudobulk(
    adata: AnnData,
    *,
    key: str = "domain",
    replicate_key: str | None = None,
    group_key: str | None = None,
    layer: str | None = None,
) -> AnnData:
    """Add up each donor's counts in each domain, for edgeR, DESeq2 or a model of your own.

    Parameters
    ----------
    adata
        Counts, with labels in `obs[key]`. Unlabelled spots are left out. It is not changed.
    key
        The `obs` column of domains.
    replicate_key
        The `obs` column of donors. By default, the one that `tl.compare` used, or else one with a
        name such as "donor" or "patient".
    group_key
        An `obs` column, such as the time point, whose values are kept apart within a donor. By
        default, the one that `tl.compare` used, if it has run.
    layer
        Where the counts are. By default, where `tl.domains` found them.

    Returns
    -------
    A new object with a row for each donor and domain that has spots, and the sums in `X`. Its
    `obs` has `key`, `n_spots`, and every column that has one value for each donor.
    """
    labels = find_labels(adata, key)
    compared = analyses(adata, key).get("abundance", {}).get("params", {})
    if group_key is None and compared.get("group_key") in adata.obs:
        group_key = compared["group_key"]
    counts, summary, source = find_expression(adata, recorded_option(adata, key, "layer", layer))
    if summary.kind in ("log", "scaled"):
        raise InputError(
            f"{source} holds {summary.kind} values, whose sums mean nothing. Name the counts with ",
            Option("layer"),
            ".",
        )
    kept = (labels.codes >= 0) & summary.included
    samples = find_samples(adata, kept, replicate_key or compared.get("replicate_key"), group_key)
    shape = len(samples), len(labels.names)
    sums, n_spots = domain_sums(counts, summary, samples.codes, labels.codes, shape)
    sample, domain = np.nonzero(n_spots)

    parts = [samples.replicate_key]
    if group_key is not None and adata.obs[parts[0]].iloc[samples.first].duplicated().any():
        parts.append(group_key)
    shared = [name for name, column in adata.obs.items() if samples.is_constant(column)]
    obs = adata.obs[list(dict.fromkeys([*parts, *shared]))].iloc[samples.first[sample]].copy()
    obs[key], obs["n_spots"] = labels.column(domain), n_spots[sample, domain]
    for name in obs.select_dtypes("category"):
        obs[name] = obs[name].cat.remove_unused_categories()
    names = ["_".join(map(str, row)) for row in obs[[*parts, key]].itertuples(index=False)]
    obs.index = make_index_unique(pd.Index(names))
    values = sums[sample, domain].astype(np.int64 if summary.kind == "counts" else np.float64)
    return AnnData(values, obs=obs, var=adata.var.set_index(gene_names(adata).rename(None)))
