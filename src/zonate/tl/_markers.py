"""Each domain's marker genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.errors import InputError
from zonate.inputs import find_expression
from zonate.inputs.gene_names import gene_names
from zonate.inputs.tissue import in_place_or_copy
from zonate.markers.wilcoxon import marker_statistics
from zonate.progress_bar import showing_progress
from zonate.results.domains import check_key
from zonate.results.labels import (
    Labels,
    Names,
    analyses,
    find_labels,
    fit_record,
    recorded_option,
    store_table,
)


@showing_progress()
def markers(
    adata: AnnData,
    *,
    key: str = "domain",
    groups: Names | None = None,
    reference: Names | None = None,
    tie_correct: bool = True,
    layer: str | None = None,
    key_added: str = "markers",
    copy: bool = False,
) -> AnnData | None:
    """Rank each domain's genes with the Wilcoxon test on log-normalised expression.

    The domains were found from these same genes, and neighbouring spots are not independent.
    So the p-values rank genes; they do not confirm the domains.

    Parameters
    ----------
    adata
        Counts, or normalised values, with labels in `obs[key]`. Unlabelled spots are ignored.
    key
        The `obs` column of domains.
    groups
        The domains to describe. By default, all.
    reference
        The domains to compare with, pooled. By default, all. A domain is never compared with
        itself, so the same list for `groups` and `reference` compares each with the others.
    tie_correct
        Allow for equal values, which are mostly zeros. scanpy's default is False.
    layer
        Where the counts are. By default, where `tl.domains` found them.
    key_added
        The table's name inside `uns[key]`. The report shows the one named "markers".
    copy
        Return a changed copy.

    Returns
    -------
    `uns[key][key_added]`: a row for each domain and gene, best first, with `domain`, `gene`,
    `rank`, `score`, `log2_fold_change`, `share_in`, `share_out`, `mean_in`, `mean_out`, `pval`
    and `qval`. It is empty when there is only one domain.
    """
    labels = find_labels(adata, key)
    described, compared = labels.choose(groups), labels.choose(reference)
    if reference is not None and compared.sum() == 1 and (described == compared).all():
        raise InputError("groups and reference name the same domain; choose different ones.")
    check_key(key_added)
    if key_added in {"analyses", *fit_record(adata, key)} - set(analyses(adata, key)):
        raise InputError(f"uns[{key!r}][{key_added!r}] holds something else; change key_added.")
    layer = recorded_option(adata, key, "layer", layer)
    counts, summary, _ = find_expression(adata, layer)
    genes = gene_names(adata)
    table = marker_table(genes, counts, summary, labels, described, compared, tie_correct)
    adata = in_place_or_copy(adata, copy)
    store_table(
        adata,
        labels,
        key_added,
        table,
        "markers",
        groups=None if groups is None else labels.named(described),
        reference=None if reference is None else labels.named(compared),
        tie_correct=bool(tie_correct),
        layer=layer,
        key_added=key_added,
    )
    return adata if copy else None


def marker_table(
    genes: pd.Index,
    counts: Counts,
    summary: Summary,
    labels: Labels,
    described: np.ndarray,
    compared: np.ndarray,
    tie_correct: bool = True,
) -> pd.DataFrame:
    """The tidy table, for masks over the domains."""
    codes = np.where((described | compared)[labels.codes], labels.codes, -1)
    statistics = marker_statistics(counts, summary, codes, compared, tie_correct)
    domains = np.flatnonzero(described & (compared.sum() > compared))
    order = np.argsort(-statistics["score"][:, domains].T, axis=1, kind="stable").ravel()
    domain = np.repeat(domains, len(genes))
    columns = {
        "domain": labels.column(domain),
        "gene": pd.Categorical.from_codes(order, genes),
        "rank": np.tile(np.arange(1, len(genes) + 1, dtype=np.int32), len(domains)),
    }
    for name, values in statistics.items():
        # p-values need the range of float64.
        columns[name] = values[order, domain].astype("f8" if name.endswith("val") else "f4")
    return pd.DataFrame(columns)
